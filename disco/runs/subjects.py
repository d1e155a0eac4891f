"""Each frame's place among the others of a run. None of it depends on a label or an answer."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from disco.probes.settings import MOST_FRAMES
from disco.probes.subjects import Others, Subject
from disco.runs.manifest import Shown
from disco.works import Work

Scene = list[Shown]


def image_path(folder: Path, sha256: str) -> Path:
    return folder / "shown" / f"{sha256}.jpg"


def _lot(*words: str) -> bytes:
    return hashlib.sha256("\n".join(words).encode()).digest()


def shuffled_scenes(frames: Iterable[Shown]) -> dict[str, list[Scene]]:
    """Each work's scenes, in an order drawn from their pictures' hashes."""
    scenes: dict[tuple[str, str, int], Scene] = defaultdict(list)
    for frame in sorted(frames, key=lambda frame: frame.shot):
        scenes[frame.work, frame.frame_type, frame.scene].append(frame)
    works = defaultdict(list)
    for scene in sorted(scenes.values(), key=lambda scene: _lot("scene", scene[0].sha256)):
        works[scene[0].work].append(scene)
    return dict(works)


def subjects(folder: Path, works: Sequence[Work], frames: Sequence[Shown]) -> dict[Shown, Subject]:
    circle, scenes = sorted(works, key=lambda work: _lot(work.id)), shuffled_scenes(frames)
    found = {}
    for place, work in enumerate(circle):
        others, own = Others(circle, place), scenes.get(work.id, [])
        pictures = [[image_path(folder, frame.sha256) for frame in scene] for scene in own]
        shots = ((at, shot) for at, scene in enumerate(own) for shot in range(len(scene)))
        for number, (at, shot) in enumerate(shots):
            later = (pictures[(at + on) % len(own)] for on in range(1, min(MOST_FRAMES, len(own))))
            companions = [scene[shot % len(scene)] for scene in later]
            frame = own[at][shot]
            found[frame] = Subject(
                work, pictures[at][shot], frame.caption, number, companions, others
            )
    return found
