"""What a mark would survive on a user's own model, from pictures that it has already made."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gaussmarker._common import edits
from gaussmarker._common.discovery import find_images
from gaussmarker._common.images import ImageSource
from gaussmarker._common.progress import Track, untracked
from gaussmarker.errors import UserError
from gaussmarker.pipelines.comfyui import NoNoiseError
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dry_run import Original, read_original
from gaussmarker.types import Outcome, Size, Trial
from gaussmarker.verification.results import FileResult, ImageReading
from gaussmarker.verification.search import Search
from gaussmarker.verification.verifier import verify_files

FPR = 1e-6
# Every copy is searched for every original, so their number is limited.
MOST_ORIGINALS = 100
EDITS = {
    "none": edits.clean(),
    "mirrored": edits.mirror(),
    "stretched to 16:9": edits.stretch(16 / 9),
    "JPEG 50": edits.compress("JPEG", 50),
    "halved, then JPEG 50": edits.chain(edits.resize(0.5), edits.compress("JPEG", 50)),
    "256 pixels, JPEG 75": edits.chain(edits.shrink_to(256), edits.compress("JPEG", 75)),
    "rotated by any angle": edits.rotate_at_random(),
    "grey": edits.grey(),
    "off-centre crop to 50%": edits.corner(0.5),
}

Paths = Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class TriedImage:
    """One picture under each edit. `space` is the latent space whose noise shows in it, if any."""

    path: str
    size: Size
    space: str | None
    outcomes: dict[str, Outcome]


@dataclass(frozen=True)
class DryRun:
    """`passed_over` gives the reason for each file whose noise could not be rebuilt."""

    fpr: float
    images: list[TriedImage]
    passed_over: dict[str, str]

    @property
    def trials(self) -> list[Trial]:
        """Counts under each edit, beginning with the untouched pictures."""
        names = self.images[0].outcomes if self.images else ()
        return [
            Trial.of(edit, [each.outcomes[edit] for each in self.images], self.fpr)
            for edit in names
        ]

    @property
    def works(self) -> bool:
        """Whether there were pictures to try, and each untouched one gave its payload."""
        return bool(self.images) and self.trials[0].payloads == len(self.images)

    def as_json(self) -> dict[str, Any]:
        images = [asdict(each) | {"size": str(each.size)} for each in self.images]
        passed_over = [
            {"path": path, "reason": reason} for path, reason in self.passed_over.items()
        ]
        return {
            "dry_run": True,
            "fpr": self.fpr,
            "works": self.works,
            "trials": [asdict(each) for each in self.trials],
            "images": images,
            "passed_over": passed_over,
        }


def search_for(originals: Sequence[Original], thorough: bool = False) -> Search:
    """What `verify` runs, with each original in the place of a key."""
    return Search([each.detector for each in originals], FPR, thorough=thorough)


def try_edits(
    path: str, original: Original, chosen: Mapping[str, Callable[..., ImageSource]] = EDITS
) -> TriedImage:
    """Each edit's random choices follow from the picture's own payload, so a dry run repeats."""
    search, outcomes = search_for([original]), {}
    for name, edit in chosen.items():
        [reading] = search([edit(original.picture, np.random.default_rng(list(original.payload)))])
        assert isinstance(reading, ImageReading)
        outcomes[name] = Outcome(
            reading.marked, reading.payload == original.payload, reading.p_value
        )
    return TriedImage(path, Size(*original.picture.size), original.space, outcomes)


def _originals(
    paths: Iterable[str],
    space: str | None,
    restorer: RestorerChoice,
    pass_over: Callable[[str, str], object],
) -> Iterator[tuple[str, Original]]:
    """Each has a key of its own, though the pictures of one batch share their seed."""
    taken = set[str]()
    for path in paths:
        try:
            original = read_original(Path(path), space, restorer)
            if original.detector.key.id in taken:
                original = read_original(Path(path), space, restorer, variant=len(taken))
        except NoNoiseError as error:
            pass_over(path, error.reason)
            continue
        taken.add(original.detector.key.id)
        yield path, original


def dry_run(
    images: Paths,
    *,
    space: str | None = None,
    restorer: RestorerChoice = None,
    track: Track = untracked,
) -> DryRun:
    """Edit unmarked pictures, and read from each what would be read had it been marked.

    Args:
        images: PNG files as ComfyUI saved them, or folders of them.
        space: Their model's latent space. By default each is tried, and counted in the p-value.
    """
    paths, passed_over = list(find_images(images)), dict[str, str]()
    originals = _originals(
        track(paths, "Editing and verifying", len(paths)), space, restorer, passed_over.__setitem__
    )
    return DryRun(FPR, [try_edits(*each) for each in originals], passed_over)


def try_copies(
    images: Paths,
    copies: Paths,
    *,
    space: str | None = None,
    restorer: RestorerChoice = None,
    thorough: bool = False,
    passed_over: Callable[[str, str], object] = lambda *_: None,
) -> Iterator[tuple[FileResult, str | None]]:
    """A dry run on your own copies. Yields each one's result, and the image that it is a copy of.

    Args:
        passed_over: Told the path and the reason of each image whose noise cannot be rebuilt.
    """
    paths = list(find_images(images))
    if len(paths) > MOST_ORIGINALS:
        raise UserError(
            f"There are {len(paths):,} originals; try the copies of up to {MOST_ORIGINALS} at once."
        )
    originals = dict(_originals(paths, space, restorer, passed_over))
    if not originals:
        raise UserError(
            "No original's noise could be rebuilt; give PNG files as ComfyUI saved them."
        )
    named = {each.detector.key.id: path for path, each in originals.items()}
    search = search_for(list(originals.values()), thorough)
    for result in verify_files(search, find_images(copies)):
        yield result, named.get(result.reading.key_id or "") if result.reading else None
