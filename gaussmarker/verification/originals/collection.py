"""The owner's unmarked originals, and the search for those that a picture shows."""

import os
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from PIL.Image import Image

from gaussmarker._common import threads
from gaussmarker._common.decoding import PictureFile, causes_named
from gaussmarker._common.discovery import find_images
from gaussmarker._common.progress import Track, untracked
from gaussmarker.errors import ImageError, MarkWarning, UserError
from gaussmarker.verification.originals import index
from gaussmarker.verification.originals.aligning import Alignment, aligned
from gaussmarker.verification.originals.cache import Cache, opened_cache
from gaussmarker.verification.originals.features import Features
from gaussmarker.verification.results import stamp_of
from gaussmarker.verification.surroundings import overview_of

MAX_ORIGINALS = 30_000
# So many are aligned with a picture. Each needs this much agreement, and this share of the best's.
MOST_TRIED, LEAST_AGREEMENT, SHARE_OF_BEST = 4, 0.3, 0.1
COPY_FEATURES, ORIGINAL_FEATURES = 1500, 5000
# A large JPEG is decoded at a fraction of its size, down to this side.
DECODED_SIDE = 1024


class Shown(NamedTuple):
    """An original, at a reduced size, and where it lies in a picture."""

    original: Image
    alignment: Alignment


def _decoded(file: PictureFile) -> Image:
    with causes_named(file.name):
        return overview_of(file.decode(least_side=DECODED_SIDE).pages[0].shown())


def _indexed(cache: Cache, paths: Sequence[str], track: Track) -> dict[str, bytes | ImageError]:
    """Each original's entries, or why it has none."""

    def entries(path: str) -> bytes | ImageError:
        try:
            file = PictureFile(path)
            with threads.room_for(file.pixels):
                features = Features.of(_decoded(file), index.FEATURES)
        except ImageError as error:
            return error
        return index.entries_of(features, cache.basis).tobytes()

    stamps = {path: stamp_of(path) for path in paths}
    found: dict[str, bytes | ImageError] = {}
    for path in paths:
        if (kept := cache.get(path, stamps[path])) is not None:
            found[path] = kept
    new = [path for path in paths if path not in found]
    made = threads.ahead(entries, new, threads.cores(), threads.cores())
    for path, outcome in zip(
        new, track(made, "Indexing originals", len(new)) if new else [], strict=True
    ):
        found[path] = outcome
        if isinstance(outcome, bytes):
            cache.put(path, stamps[path], outcome)
    return {path: found[path] for path in paths}


class Originals:
    """Files and folders of originals, indexed. Threads may share it."""

    def __init__(self, given: Sequence[str | os.PathLike[str]], track: Track = untracked) -> None:
        tops = [os.path.abspath(each) for each in given]
        paths = list(dict.fromkeys(find_images(tops)))
        if not paths:
            raise UserError(f"There are no images in {given[0]}; name the originals' own folder.")
        if len(paths) > MAX_ORIGINALS:
            raise UserError(
                f"There are {len(paths):,} originals, and {MAX_ORIGINALS:,} can be searched; name "
                "the folders that a copy may come from."
            )
        with opened_cache() as cache:
            outcomes = _indexed(cache, paths, track)
            for folder in filter(os.path.isdir, tops):
                cache.keep_only(folder, outcomes)
        entries = {path: each for path, each in outcomes.items() if isinstance(each, bytes)}
        errors = [each for each in outcomes.values() if isinstance(each, ImageError)]
        for error in errors:
            if error.source in tops or not entries:
                raise error
        if errors:
            more = f" {len(errors) - 1:,} more were left out too." * (len(errors) > 1)
            warnings.warn(f"An original was left out. {errors[0]}{more}", MarkWarning, stacklevel=3)
        self._paths = list(entries)
        self._index = index.Index(cache.basis, list(entries.values()))
        self._opened = lru_cache(MOST_TRIED)(self._open)

    def _open(self, path: str) -> tuple[Image, Features]:
        picture = _decoded(PictureFile(path))
        return picture, Features.of(picture, ORIGINAL_FEATURES)

    def _shortlist(self, features: Features) -> list[str]:
        if len(self._paths) <= MOST_TRIED:
            return self._paths
        scores = self._index.ranked(features)
        for number, score in self._index.ranked(features.mirrored()).items():
            scores[number] = max(score, scores.get(number, 0))
        least = max([LEAST_AGREEMENT, *(SHARE_OF_BEST * each for each in scores.values())])
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:MOST_TRIED]
        return [self._paths[number] for number in best if scores[number] >= least]

    def shown_in(self, picture: Image) -> Iterator[Shown]:
        """Those that a picture seems to show some part of. Neither keys nor records are asked."""
        features = Features.of(picture, COPY_FEATURES)
        for path in self._shortlist(features):
            try:
                original, own = self._opened(path)
            except ImageError as error:
                warnings.warn(f"An original was left out. {error}", MarkWarning, stacklevel=2)
                continue
            if alignment := aligned(features, own):
                yield Shown(original, alignment)
