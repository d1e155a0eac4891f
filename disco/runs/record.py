"""One run's folder: its manifest, its log, and the order of its frames."""

import hashlib
from collections import defaultdict
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Self

from disco.probes.samples import Others, Sample
from disco.probes.settings import MOST_FRAMES
from disco.runs.log import NAME as LOG, QueryLog
from disco.runs.manifest import NAME, RunManifest, Seal, StagedFrame
from gaussmarker._common.jsonl import sole_writer

Scene = list[StagedFrame]


def image_path(folder: Path, sha256: str) -> Path:
    return folder / "shown" / f"{sha256}.jpg"


def locked(folder: Path) -> AbstractContextManager[None]:
    return sole_writer(folder / ".lock", f"Another audit is running in {folder}; wait for it.")


def run_folders(folder: Path) -> list[Path]:
    """The folder itself if it is a run, and otherwise the runs directly inside it, if any."""

    def is_run(each: Path) -> bool:
        return (each / NAME).exists() or (each / LOG).exists()

    if is_run(folder):
        return [folder]
    return sorted(filter(is_run, folder.glob("*/")))


def _lot(*words: str) -> bytes:
    return hashlib.sha256("\n".join(words).encode()).digest()


class RunRecord:
    """What an audit has stored in one folder, finished or not."""

    def __init__(self, folder: Path, manifest: RunManifest) -> None:
        self.folder, self.manifest, self.log = folder, manifest, QueryLog(folder)

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(folder, RunManifest.load(folder))

    def seal(self) -> None:
        """Save the manifest, with a note of how the log stands."""
        seal = Seal(lines=self.log.chain.lines, chain=self.log.chain.heads[-1])
        if seal not in self.manifest.seals:
            self.manifest.seals.append(seal)
        self.manifest.save(self.folder)

    @cached_property
    def scenes(self) -> dict[str, list[Scene]]:
        """Each work's scenes, in an order drawn from their pictures' hashes."""
        scenes: dict[tuple[str, str, int], Scene] = defaultdict(list)
        for frame in sorted(self.manifest.frames, key=lambda frame: frame.shot):
            scenes[frame.work, frame.frame_type, frame.scene].append(frame)
        works = defaultdict(list)
        for scene in sorted(scenes.values(), key=lambda scene: _lot("scene", scene[0].sha256)):
            works[scene[0].work].append(scene)
        return dict(works)

    @cached_property
    def samples(self) -> dict[StagedFrame, Sample]:
        """Each frame's place among the others. None of it depends on a label or an answer."""
        circle, found = sorted(self.manifest.works, key=lambda work: _lot(work.id)), {}
        for place, work in enumerate(circle):
            others, own = Others(circle, place), self.scenes.get(work.id, [])
            pictures = [[image_path(self.folder, frame.sha256) for frame in each] for each in own]
            shots = ((at, shot) for at, scene in enumerate(own) for shot in range(len(scene)))
            for number, (at, shot) in enumerate(shots):
                steps = range(1, min(MOST_FRAMES, len(own)))
                later = (pictures[(at + step) % len(own)] for step in steps)
                companions = [scene[shot % len(scene)] for scene in later]
                frame = own[at][shot]
                found[frame] = Sample(
                    work, pictures[at][shot], frame.caption, number, companions, others
                )
        return found
