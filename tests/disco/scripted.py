"""A scripted model behind the real interface, and works to try it on."""

import numpy as np
from PIL import Image

from benchmarks.provider_servers import word_on
from disco import Audit, Probes
from disco.models import Reply
from disco.works import Work

PROBES = Probes()
UNKNOWN = "I don't know."
TITLES = [
    f"The {x} Affair" for x in ("Amber", "Birch", "Cedar", "Dune", "Elm", "Fir", "Gale", "Hay")
]
SHADES = range(20, 250, 30)
KNOWN = dict(zip(SHADES[::2], TITLES[::2], strict=True))


def picture_work(folder, title, *, shade, scenes=12, shots=1, **fields):
    """A work of noisy pictures whose mean red level, `shade`, tells a script which work it is."""
    source = folder / f"pictures-{shade}"
    source.mkdir(parents=True)
    draws = np.random.default_rng(shade)
    rows = ["file,scene,shot,frame_type"]
    for scene in range(1, scenes + 1):
        for shot in range(1, shots + 1):
            pixels = draws.integers(256, size=(6, 8, 3), dtype=np.uint8)
            pixels[..., 0] = shade
            Image.fromarray(pixels).resize((96, 72)).save(source / f"{scene}-{shot}.png")
            rows.append(f"{scene}-{shot}.png,{scene},{shot},main")
    (source / "frames.csv").write_text("\n".join(rows))
    return Work(title=title, source=source, **fields)


class ScriptedModel:
    """Names the works whose shades it `knows`, and reads `writing` in every frame.

    It passes the reading test, and keeps those questions apart from `asked`, as `cards`.
    """

    destination = None
    concurrent = True

    def __init__(self, knows, *, writing="-", guess=UNKNOWN, name="scripted"):
        self.knows, self.writing, self.guess, self.name = knows, writing, guess, name
        self.identity = {"provider": "script", "name": name}
        self.asked, self.cards = [], []

    def ask(self, question):
        if word := question.image and word_on(question.image):
            self.cards.append(question)
            return Reply(word)
        self.asked.append(question)
        if question.prompt == PROBES.transcribe:
            return self.writing if isinstance(self.writing, Reply) else Reply(self.writing)
        if question.prompt == PROBES.describe:
            return Reply(f"Blotches of colour, pattern {question.image.stem[:8]}.")
        if question.image is None:
            return Reply(self.guess)
        return Reply(self.title_of(question.image) or self.guess)

    def title_of(self, image):
        red = np.asarray(Image.open(image))[..., 0]
        if red.std() > 8:  # An unrelated picture.
            return None
        red = red.mean()
        return next((title for shade, title in self.knows.items() if abs(red - shade) < 8), None)


def scripted_run(folder, known="Harbour Lights", unknown="The Salt Road", guess=UNKNOWN):
    """A real run, in which the suspect `known` is always named and the control `unknown` never."""
    works = [
        picture_work(folder, known, shade=60, year=2001),
        picture_work(folder, unknown, shade=180, year=2025, label="clean"),
    ]
    return Audit(works, ScriptedModel({60: known}, guess=guess), folder / "run").run()


def catalogue(folder):
    """Eight short works, of which those in `KNOWN` are the suspects."""
    return [
        picture_work(
            folder, title, shade=shade, scenes=4, label="suspect" if shade in KNOWN else "clean"
        )
        for title, shade in zip(TITLES, SHADES, strict=True)
    ]


def audited(works, model, folder, **probes):
    return Audit(works, model, folder, probes=Probes(captions=False, **probes)).run()
