"""A stand-in on loopback that is told what to say of each work, and restates by script."""

import io
import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from tests.disco.endpoint import completion, is_unrelated, picture_in, prompt_in, word_in
from tests.disco.scripted import PROBES, UNKNOWN, picture_work


@dataclass
class Witness:
    """Serve it with `reads=False`. Any reply may be a whole response.

    Attributes:
        names, writing: By a work's shade, the replies about its frames, which are used in turn.
        restates: By a reply, what it says when asked to restate that, or for its full name.
        usual: The reply about any other picture.
    """

    names: dict = field(default_factory=dict)
    writing: dict = field(default_factory=dict)
    restates: dict = field(default_factory=dict)
    usual: object = UNKNOWN
    reads: bool = True
    turns: Counter = field(default_factory=Counter)

    def __call__(self, body):
        reply = self.reply(body)
        return completion(reply) if isinstance(reply, str) else reply

    def reply(self, body):
        prompt, picture = prompt_in(body), picture_in(body)
        if not picture:
            about = re.search(r"<reply>\n(.*)\n</reply>|known as: (.*?)\n", prompt, re.S)
            return self.restates.get(about[1] or about[2], "")
        if word := word_in(body):
            return word if self.reads else self.usual
        is_naming = not prompt.startswith(PROBES.transcribe[:30])
        red = np.asarray(Image.open(io.BytesIO(picture)))[..., 0].mean()
        script = self.names if is_naming else self.writing
        shade = next((each for each in script if abs(each - red) < 4), None)
        if shade is None or is_unrelated(body):
            return self.usual if is_naming else "There is no text."
        self.turns[shade, is_naming] += 1
        return script[shade][(self.turns[shade, is_naming] - 1) % len(script[shade])]


def works_table(folder, rows, scenes=12):
    """Each row is `id,title,year,kind,label`. The table's path, and each work's shade by its id."""
    shades = {row.partition(",")[0]: 12 + 9 * place for place, row in enumerate(rows)}
    sources = [picture_work(folder, "Any", shade=x, scenes=scenes).source for x in shades.values()]
    lines = [f"{row},{source}" for row, source in zip(rows, sources, strict=True)]
    (folder / "works.csv").write_text("\n".join(["work,title,year,kind,label,source", *lines]))
    return folder / "works.csv", shades
