"""The blind baseline: how often each title is given for the frames of the other works."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

import pandas as pd

from disco.works import KINDS, Work
from disco.works.titles import people
from disco.works.titles.names import ARTICLES, split_year
from disco.works.titles.replies import unwrapped
from disco.works.titles.words import simplified, words_of


class Catalogue:
    """Finds the works that an answer names, without trying it against each.

    An answer that gives a name holds all of its words but the articles, so each name is filed under
    its rarest word. One with no such word is tried against every answer. Of a person's name, only
    the surname is needed.
    """

    def __init__(self, works: Sequence[Work]) -> None:
        names = [
            (work, words_of(people.parts(bare)[1] if KINDS[work.kind].is_person else bare))
            for work in works
            for name in (work.title, *work.aliases)
            for bare in [split_year(simplified(name))[0]]
        ]
        uses = Counter(word.key for _, words in names for word in words)
        self._filed: dict[str, set[Work]] = defaultdict(set)
        self._unfiled: set[Work] = set()
        for work, words in names:
            if needed := [word for word in words if word.key not in ARTICLES]:
                rarest = min(needed, key=lambda word: uses[word.key])
                for spelling in rarest.key, rarest.letters, f"{rarest.key}s":  # As in "Voss's".
                    self._filed[spelling].add(work)
            else:
                self._unfiled.add(work)

    def named_by(self, answer: str) -> set[str]:
        """The works' ids."""
        words = words_of(simplified(unwrapped(answer)))
        spellings = {spelling for word in words for spelling in (word.key, word.letters)}
        likely = self._unfiled.union(*(self._filed.get(each, ()) for each in spellings))
        return {work.id for work in likely if work.is_named_by(answer)}


def blind_guesses(images: pd.DataFrame, works: Sequence[Work]) -> pd.DataFrame:
    """Counts of `named` and `answered` among the others' frames, from graded image answers."""
    named_by, rows = cache(Catalogue(works).named_by), []
    said = images["guess"].where(images["guess"] != "", images["answer"])
    for (model, frame_type), asked in images.assign(said=said).groupby(["model", "frame_type"]):
        given = Counter[str]()
        wordings = asked.groupby(["work", "said", "full_name"]).size()
        for (work, answer, full_name), times in wordings.items():
            named = named_by(full_name) or named_by(answer)
            given.update(dict.fromkeys(named - {work}, times))
        rows += [
            (model, work, frame_type, given[work], len(asked) - frames)
            for work, frames in asked.groupby("work").size().items()
            if frames < len(asked)
        ]
    return pd.DataFrame(rows, columns=["model", "work", "frame_type", "named", "answered"])
