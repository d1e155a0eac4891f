"""Read a run's folder back into answers."""

import os
from dataclasses import asdict
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from disco.models import Question, Reply
from disco.probes import Answer, Ask, examine
from disco.runs.log import QueryLog
from disco.runs.manifest import Manifest, Settings, Shown

if TYPE_CHECKING:
    import pandas as pd

    from disco.verdicts import Scores


def image_path(folder: Path, sha256: str) -> Path:
    return folder / "shown" / f"{sha256}.jpg"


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
        self._works = {work.id: work for work in self.works}

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        return cls(Path(folder), Manifest.load(Path(folder)))

    def examine(self, settings: Settings, frame: Shown, ask: Ask) -> dict[str, Answer]:
        image = image_path(self.folder, frame.sha256)
        return examine(settings.probes, ask, self._works[frame.work], image, frame.caption)

    def answers(self) -> "pd.DataFrame":
        """A row for each model, frame and input. What was not asked yet is missing."""
        import pandas as pd

        def recall(settings: Settings, question: Question) -> Reply:
            return self.log.find(settings.identity, question) or Reply(
                "", "failed", "not asked yet"
            )

        rows = [
            {
                **frame.model_dump(),
                "model": model,
                "input": kind,
                "image": image_path(self.folder, frame.sha256),
                "video": frame.video or "",
                **asdict(answer),
            }
            for model, settings in self.settings.items()
            for frame in self.frames
            for kind, answer in self.examine(settings, frame, partial(recall, settings)).items()
        ]
        return pd.DataFrame(rows).astype({"timestamp": float})

    def score(self, *, cutoff: date | None = None) -> "Scores":
        from disco.verdicts import score

        return score(self.answers(), self.works, cutoff=cutoff or self.cutoff)
