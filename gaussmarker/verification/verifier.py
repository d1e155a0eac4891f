"""The front door to verifying: keys joined to their detectors."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from PIL.Image import Image

from gaussmarker._common.images import ImageSource
from gaussmarker._common.progress import Track, untracked
from gaussmarker._common.video.clip import Clip
from gaussmarker.errors import ImageError, UserError
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes import registry
from gaussmarker.schemes.detector import Detector, FrameReader, RestorerChoice
from gaussmarker.schemes.dispatch import schemes_for
from gaussmarker.schemes.keys import Key
from gaussmarker.types import Box
from gaussmarker.verification.decide import false_positive_rate
from gaussmarker.verification.gathering import gathered
from gaussmarker.verification.results import FileResult, ImageReading, Setup, stamp_of
from gaussmarker.verification.search import Search
from gaussmarker.verification.video.search import ClipSearch

if TYPE_CHECKING:
    from gaussmarker.credentials import Trust
    from gaussmarker.ledger import Ledger
    from gaussmarker.verification.record_search import RecordSearch

GLANCE_RATE = 1e-6

VerifyAll = Callable[[Iterable[ImageSource]], Iterator[ImageReading | ImageError]]


def _detectors(
    keys: Sequence[Key],
    pipeline: LazyPipeline | None,
    restorer: RestorerChoice,
    own_restorers: Mapping[Key, RestorerChoice],
) -> list[Detector]:
    """Every version of each key's scheme.

    The restorer is for the first key, and for the rest of its scheme if one can serve them all.
    """
    found = []
    for key in keys:
        if registry.scheme(key.scheme).key_free_restorer:
            choice = restorer if key.scheme == keys[0].scheme else None
        elif restorer is False or (restorer and key == keys[0]):
            choice = restorer
        else:
            choice = own_restorers.get(key)
        own = [
            each for scheme in schemes_for(key) for each in scheme.detectors(pipeline, key, choice)
        ]
        if not own:
            raise UserError(
                f"Key {key.id} can only be verified through its model; name the model too."
            )
        found += own
    return found


class Verifier:
    """Look for keys' marks in images. It needs no model, download or GPU, and threads may share one.

    Args:
        other_keys: Retired keys, which are tried too.
        ledger: Names a marked image's record, and helps to read a faint payload.
        originals: The unmarked pictures, as files or folders. A small crop or a photograph of a print
            is aligned with its original, and each of that picture's records is tested. It needs the
            ledger. New files are indexed now, which `track` may show.
        trust: The roots whose credentials count as trusted.
        restorer: A file made by `train`. By default those that ship are used. False uses none.
        own_restorers: The file that `train` made for each `paper` key, where there are several keys.
        model: The pipeline, Hub name or folder that made the images. A `paper` key needs it, and so
            does version 1 of the `pilot` mark unless the model is the DDPM. It gives version 2 a
            second look, which helps small pictures.
    """

    def __init__(
        self,
        key: Key,
        *,
        other_keys: Sequence[Key] = (),
        ledger: "Ledger | None" = None,
        originals: Sequence[str | os.PathLike[str]] = (),
        trust: "Trust | None" = None,
        restorer: RestorerChoice = None,
        own_restorers: Mapping[Key, RestorerChoice] | None = None,
        model: Any = None,
        track: Track = untracked,
    ) -> None:
        if isinstance(ledger, str | os.PathLike):
            raise TypeError("The ledger must be a Ledger; open one with Ledger(path, create=True).")
        if not all(isinstance(each, Key) for each in (key, *other_keys)):
            raise TypeError("A key must be a Key; read a key file with Key.load(path).")
        if isinstance(originals, str | os.PathLike):
            raise TypeError("The originals are several files or folders; pass a list.")
        if originals and ledger is None:
            raise UserError("Originals are tested for their records' marks; name the ledger too.")
        self._pipeline = None if model is None else LazyPipeline.of(model)
        self._keys = list(dict.fromkeys([key, *other_keys]))
        self._detectors = _detectors(self._keys, self._pipeline, restorer, own_restorers or {})
        self._ledger, self._trust, self._restorer, self._originals = ledger, trust, restorer, None
        if originals:
            from gaussmarker.verification.originals.collection import Originals

            self._originals = Originals(originals, track)

    @cached_property
    def _records(self) -> "RecordSearch | None":
        if self._ledger is None:
            return None
        from gaussmarker.verification.record_search import RecordSearch  # OpenCV is slow to import.

        # A restorer that is bound to a key is of no use for version 2.
        restorer = (
            self._restorer if registry.scheme(self._keys[0].scheme).key_free_restorer else None
        )
        return RecordSearch(self._ledger, self._keys, restorer, self._originals)

    def setup(self, fpr: float | None = None) -> Setup:
        """What it verifies with, for a report."""
        return Setup(
            model=self._pipeline.name if self._pipeline else None,
            key_ids=tuple(key.id for key in self._keys),
            methods=tuple(dict.fromkeys(each.method for each in self._detectors)),
            fpr=min(false_positive_rate(fpr, key) for key in self._keys),
            with_ledger=self._ledger is not None,
        )

    def verify(
        self,
        image: ImageSource,
        *,
        fpr: float | None = None,
        sizes: Sequence[tuple[int, int]] = (),
        only_sizes: bool = False,
        region: Box | None = None,
        thorough: bool = False,
    ) -> ImageReading:
        """Look for the key's mark in a path, a file's bytes, an open binary file or a PIL image.

        The file may be a picture, a PDF, a video or an animation.

        An image unrelated to the key is called marked with a chance of at most `fpr` (by default
        1e-6, or 0.01 for a paper key). Raises `ImageError` for a file that cannot be read.

        Args:
            sizes: For version 1 and a model, (width, height) that it may have been generated at, besides
                its own size and the model's usual ones.
            only_sizes: Try no others, which is faster.
            region: Search only this box: left, top, right and bottom, in the file's pixels.
            thorough: Also search crops down to a quarter of the area, and a slight perspective.
        """
        [result] = self.verify_all(
            [image], fpr=fpr, sizes=sizes, only_sizes=only_sizes, region=region, thorough=thorough
        )
        if isinstance(result, ImageError):
            raise result
        return result

    def verify_all(
        self,
        images: Iterable[ImageSource],
        *,
        fpr: float | None = None,
        sizes: Sequence[tuple[int, int]] = (),
        only_sizes: bool = False,
        region: Box | None = None,
        thorough: bool = False,
    ) -> Iterator[ImageReading | ImageError]:
        """Verify images in batches, yielding in order each one's reading or the reason it has none."""
        if isinstance(images, str | bytes | os.PathLike | Image | io.IOBase):
            raise TypeError("verify_all takes several images; pass a list, or use verify.")
        return self._search(fpr, sizes, only_sizes, region, thorough)(images)

    def verify_version(
        self, picture: Image, version: int, key: Key | None = None
    ) -> ImageReading | None:
        """Look for one version of the mark, of one key or any, with no model. None if nothing can."""
        chosen = [x for x in self._detectors if x.version == version and not x.needs_model]
        chosen = [each for each in chosen if key in (None, each.key)]
        if not chosen:
            return None
        [result] = Search(chosen, self.setup().fpr, ledger=self._ledger, with_model=False)(
            [picture]
        )
        return None if isinstance(result, ImageError) else result

    def frame_readers(self) -> list[FrameReader]:
        """One for each key that can mark a video, in the keys' order."""
        return list(filter(None, (each.for_frames() for each in self._detectors)))

    def glance_at(self, clip: Clip) -> ImageReading:
        """A cheap look for any key's mark in a clip's whole frames."""
        search = ClipSearch(self.frame_readers(), GLANCE_RATE, ledger=self._ledger, is_glance=True)
        return gathered(search(clip))

    def _search(
        self,
        fpr: float | None,
        sizes: Sequence[tuple[int, int]],
        only: bool,
        region: Box | None,
        thorough: bool,
    ) -> Search:
        if (sizes or only) and not self._pipeline:
            raise UserError(
                "Sizes matter only when verifying through a model; leave them out, or name it."
            )
        return Search(
            self._detectors,
            self.setup(fpr).fpr,
            sizes,
            only,
            self._ledger,
            self._trust,
            region=region,
            thorough=thorough,
            with_model=bool(self._pipeline),
            records=self._records,
        )

    def _weights_hashes(self, version: int) -> list[str]:
        """Of the trained parts that each key's first detector of that version reads with."""
        chosen = (each for each in self._detectors if each.version == version)
        return [each.weights_hash for each in chosen if not each.is_second_look]


def verify_files(search: VerifyAll, paths: Iterable[str], base: str = "") -> Iterator[FileResult]:
    """Verify files in order. One that cannot be read does not stop the rest.

    Args:
        search: Such as a marker's `verify_all`.
        base: The folder that relative paths start from, if it is not this process's own.
    """
    begun: deque[tuple[str, str | None]] = deque()

    def located() -> Iterator[str]:
        for path in paths:
            whole = os.path.join(base, path)
            begun.append((path, stamp_of(whole)))  # A later change then shows.
            yield whole

    for outcome in search(located()):
        path, stamp = begun.popleft()
        if isinstance(outcome, ImageError):
            yield FileResult(path, error=str(outcome.of(path)), stamp=stamp)
        else:
            yield FileResult(path, outcome, stamp=stamp)
