"""Read a run's folder back into answers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, astuple
from datetime import date
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

from filelock import FileLock, Timeout

from disco import probes
from disco.models import Question, Reply
from disco.probes import Answer, Ask, Measure, Subject
from disco.runs.log import QueryLog
from disco.runs.manifest import Manifest, Settings, Shown
from disco.runs.subjects import shuffled_scenes, subjects
from disco.verdicts.rules import FDR, TOLERANCE
from gaussmarker.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from disco.verdicts import Scores

_SKIPPED = {"image": Answer("skipped", note="the verdict did not need it")}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", blocking=False):
            yield
    except Timeout:
        raise UserError(f"Another audit is running in {folder}; wait for it.") from None


class Run:
    """An audit's record, finished or not.

    Attributes:
        settings: For each model by name, how it was questioned.
        cutoff: The end of the models' training data, if the user gave it.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.log = folder, QueryLog(folder)
        self.works, self.frames = manifest.works, manifest.frames
        self.settings, self.cutoff = manifest.models, manifest.cutoff

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        return cls(Path(folder), Manifest.load(Path(folder)))

    @cached_property
    def subjects(self) -> dict[Shown, Subject]:
        return subjects(self.folder, self.works, self.frames)

    def examine(self, settings: Settings, frame: Shown, ask: Ask) -> None:
        """Put every question about a frame."""
        probes.name(settings.probes, ask, self.subjects[frame])
        self._measure(settings, frame, ask)

    def rounds(self, settings: Settings) -> Iterator[list[Shown]]:
        """The frames to examine. With early stopping, a round follows from the logged replies."""
        if not settings.probes.early_stop:
            yield self.frames
            return
        from disco.verdicts.stopping import Stopper

        stopper = Stopper(shuffled_scenes(self.frames))
        while frames := list(stopper.next_round().values()):
            yield frames
            for frame in frames:
                answer = self._named(settings, frame)["image"]
                named = self.subjects[frame].work.is_named_by(answer.answer)
                stopper.record(frame.work, answer.status, named)

    def answers(self) -> "pd.DataFrame":
        """A row for each model, frame and input. What was not asked yet is missing."""
        import pandas as pd

        turns = {
            frame: {"turn": turn, "turns": len(scenes)}
            for scenes in shuffled_scenes(self.frames).values()
            for turn, scene in enumerate(scenes, 1)
            for frame in scene
        }
        rows = []
        for model, settings in self.settings.items():
            needed = {frame for frames in self.rounds(settings) for frame in frames}
            for frame in self.frames:
                answers = self._named(settings, frame) if frame in needed else _SKIPPED
                about = frame.model_dump() | {
                    "model": model,
                    "image": self.subjects[frame].image,
                    "video": frame.video or "",
                    **(
                        turns[frame]
                        if settings.probes.early_stop
                        else {"turn": None, "turns": None}
                    ),
                }
                rows += [about | {"input": kind} | asdict(each) for kind, each in answers.items()]
        return pd.DataFrame(rows).astype({"timestamp": float, "turn": "Int64", "turns": "Int64"})

    def measures(self) -> "pd.DataFrame":
        """A row for each figure of the extra probes and the knobs. NaN if its reply is missing."""
        import pandas as pd

        rows = []
        for model, settings in self.settings.items():
            for frame in self.frames:
                found = self._measure(settings, frame, partial(self._recall, settings))
                if "statistics" in settings.probes.extra:
                    found.append(Measure("statistics", "", frame.work, self._blind_scores[frame]))
                rows += [(model, frame.work, frame.scene, frame.shot, *astuple(m)) for m in found]
        columns = ["model", "work", "scene", "shot", *Measure.__annotations__]
        return pd.DataFrame(rows, columns=columns).astype({"value": float})

    def score(
        self, *, cutoff: date | None = None, tolerance: float = TOLERANCE, fdr: float = FDR
    ) -> "Scores":
        from disco.verdicts import score

        scores = score(
            self.answers(),
            self.works,
            measures=self.measures(),
            cutoff=cutoff or self.cutoff,
            tolerance=tolerance,
            fdr=fdr,
        )
        return scores.model_copy(update={"warnings": [*self._withdrawn(), *scores.warnings]})

    def _withdrawn(self) -> Iterator[str]:
        present = {frame.sha256 for frame in self.frames}
        for model, settings in self.settings.items():
            asked = self.log.pictures(settings.identity, settings.probes.name_from_image)
            if gone := {name.partition("-")[0] for name in asked} - present:
                yield (
                    f"Frames were removed or changed after {model} had answered about them "
                    f"({len(gone)} in all). If its answers guided that, the error rates do not hold."
                )

    @cached_property
    def _blind_scores(self) -> dict[Shown, float]:
        from disco.probes.statistics import blind_scores

        frames = [list(chain(*scenes)) for scenes in shuffled_scenes(self.frames).values()]
        scores = blind_scores(
            [[self.subjects[frame].image for frame in own] for own in frames],
            [self.subjects[own[0]].work.label == "suspect" for own in frames],
        )
        return dict(zip(chain(*frames), chain(*scores), strict=True))

    def _recall(self, settings: Settings, question: Question) -> Reply:
        return self.log.find(settings.identity, question) or Reply("", "failed", "not asked yet")

    def _named(self, settings: Settings, frame: Shown) -> dict[str, Answer]:
        return probes.name(settings.probes, partial(self._recall, settings), self.subjects[frame])

    def _measure(self, settings: Settings, frame: Shown, ask: Ask) -> list[Measure]:
        given = settings.probes, ask, self.subjects[frame]
        return [*probes.try_rivals(*given), *probes.turn_knobs(*given)]
