"""From users' images to readings: every region, detector and scale is tried in turn, and counted.

Stills are counted and regions are proposed without the key, so a file's false-positive rate can be
divided among them before any is searched. The thorough search's share is set aside even when it is
not asked for.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

from PIL.Image import Image

from gaussmarker._common import threads
from gaussmarker._common.decoding import HeldSource, causes_named
from gaussmarker._common.images import ImageSource, held
from gaussmarker._common.pictures import laid_over
from gaussmarker._common.video.opening import is_clip, open_clip
from gaussmarker.credentials import Binding, Credentials, Trust, read_credentials
from gaussmarker.errors import ImageError, UserError
from gaussmarker.ledger.fingerprint import file_sha256, pixels_sha256
from gaussmarker.schemes import registry
from gaussmarker.schemes.detector import Detector
from gaussmarker.schemes.keys import Key
from gaussmarker.types import Box, Size
from gaussmarker.verification.decide import FUSION_GATE, decide
from gaussmarker.verification.gathering import gathered
from gaussmarker.verification.open_still import OpenStill
from gaussmarker.verification.region_search import RegionSearch, ScaledImage, search_in_order
from gaussmarker.verification.regions.rectangles import rectangles
from gaussmarker.verification.regions.region import Region, checked_box
from gaussmarker.verification.results import ImageReading
from gaussmarker.verification.stills import Contents, Place
from gaussmarker.verification.surroundings import overview_of
from gaussmarker.verification.video.search import ClipSearch

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger
    from gaussmarker.verification.record_search import RecordSearch

READING_THREADS = 4
# Of the false-positive rate. The whole file gets the rest, and the regions' too if there are none.
REGIONS_SHARE, THOROUGH_SHARE = 0.4, 0.2
# Of a clip's rate, for the frame that is searched as a picture where its frames together show nothing.
FRAME_SHARE = 0.1
TRY_REGION = "For a clip that fills only a part of the frame, add --region."
TRY_THOROUGH = "For a small crop or a photograph of a screen, add --thorough."
OTHER_KEY = "Its credentials name the mark of another key; verify with that one, if it is yours."


@dataclass(frozen=True)
class OpenFile:
    """What is kept of a file's bytes, and its stills. Those of a series are decoded in their turn."""

    credentials: Credentials | None
    sha256: str | None
    stills: Iterable[OpenStill]


@dataclass(frozen=True)
class Series:
    """A file of several stills. It is opened only in its turn, so that memory holds few of them."""

    source: HeldSource


class Search:
    """It checks the settings and reads the ledger's lists once, for any number of runs of images."""

    def __init__(
        self,
        detectors: Sequence[Detector],
        fpr: float,
        sizes: Sequence[tuple[int, int]] = (),
        only_sizes: bool = False,
        ledger: "Ledger | None" = None,
        trust: Trust | None = None,
        *,
        region: Box | None = None,
        thorough: bool = False,
        with_model: bool = True,
        records: "RecordSearch | None" = None,
    ) -> None:
        self._fpr, self._ledger, self._trust, self._records = fpr, ledger, trust, records
        self._gate = max(fpr, FUSION_GATE) if ledger else fpr
        self._box, self._thorough = None if region is None else checked_box(region), thorough
        self._codes = cache(ledger.codes) if ledger else None
        # Only a model has a use for them, and a server would list them anew for every picture.
        recorded = {
            id: ledger.sizes(id) if ledger and with_model else []
            for id in {each.key.id for each in detectors}
        }
        if only_sizes and not (sizes or any(recorded.values())):
            raise UserError("There are no sizes to keep to; name at least one.")
        self._detectors = [
            each.for_sizes(sizes, recorded[each.key.id], only_sizes) for each in detectors
        ]
        for_small_crops = (each.for_small_crops() for each in self._detectors)
        self._for_small_crops = list(filter(None, for_small_crops))

    @property
    def batch_size(self) -> int:
        return min(each.batch_size for each in self._detectors)

    def __call__(self, images: Iterable[ImageSource]) -> Iterator[ImageReading | ImageError]:
        opened = threads.ahead(self._open_ahead, images, self.batch_size, READING_THREADS)
        while batch := list(islice(opened, self.batch_size)):
            files = (each for each in batch if isinstance(each, OpenFile))
            search_in_order([still.regions for each in files for still in each.stills], self._gate)
            for each in batch:
                if isinstance(each, Series):
                    yield self._read_series(each)
                else:
                    yield each if isinstance(each, ImageError) else self._conclude(each)

    def _open_ahead(self, given: ImageSource) -> OpenFile | Series | ImageError:
        try:
            source = held(given)
            if is_clip(source):
                return Series(source)
            contents = Contents(source)
            if contents.is_series:
                return Series(source)
            file = self._open(contents)
            return replace(file, stills=list(file.stills))
        except ImageError as error:
            return error

    def _read_series(self, series: Series) -> ImageReading | ImageError:
        def searched(still: OpenStill) -> OpenStill:
            search_in_order([still.regions], self._gate)
            return still

        try:
            if is_clip(series.source):
                return self._read_clip(series.source)
            file = self._open(Contents(series.source))
            return self._conclude(replace(file, stills=map(searched, file.stills)))
        except ImageError as error:
            return error

    def _read_clip(self, source: HeldSource) -> ImageReading:
        """Its middle frame is left to the detectors that read only pictures, and to their regions."""
        clip = open_clip(source)
        readers = list(filter(None, (each.for_frames() for each in self._detectors)))
        readings, share = [], FRAME_SHARE if readers else 1
        with causes_named(clip.name):
            if readers:
                settings = self._ledger, self._codes, self._box, self._thorough
                readings = ClipSearch(readers, self._fpr, 1 - share, *settings)(clip)
            if not any(readings):
                frame = clip.at(clip.seconds / 2)
                still = self._opened(laid_over(clip.view(frame)), Place(share), None)
                search_in_order([still.regions], self._gate)
                span = round(frame.start, 3), round(frame.end, 3)
                readings += [replace(x, span=span if x else None) for x in self._readings(still)]
            file = OpenFile(read_credentials(clip.source, self._trust), clip.sha256, ())
        return self._gathered(file, readings, TRY_REGION if readers and not self._box else None)

    def _open(self, contents: Contents) -> OpenFile:
        if contents.data is None:
            return OpenFile(None, None, self._stills(contents, None))
        sha256 = file_sha256(contents.data)
        credentials = read_credentials(contents.data, self._trust)
        return OpenFile(credentials, sha256, self._stills(contents, sha256))

    def _stills(self, contents: Contents, sha256: str | None) -> Iterator[OpenStill]:
        """Those that can be searched. If there is none, it raises why the first cannot."""
        refusals, count = [], 0
        with closing(contents.stills()) as stills:
            for picture, place in stills:
                if self._box and place.corners:  # The box is in the pixels of the drawn page.
                    continue
                count += 1
                try:
                    yield self._opened(picture, place, sha256)
                except ImageError as error:
                    refusals.append(error)
        if len(refusals) == count:
            raise refusals[0]

    def _opened(self, picture: Image, place: Place, sha256: str | None) -> OpenStill:
        share = place.share * (1 - self._records.share) if self._records else place.share
        regions = [replace(each, still_share=share) for each in self._regions(picture)]
        if not self._ledger:
            return OpenStill(Size(*picture.size), place, regions, "", None, None)
        has_parts = any(each.region != Region.of((0, 0, *picture.size)) for each in regions)
        has_originals = self._records is not None and self._records.originals is not None
        overview = overview_of(picture) if has_parts or has_originals else None
        return OpenStill(
            Size(*picture.size), place, regions, pixels_sha256(picture), sha256, overview
        )

    def _regions(self, file: Image) -> list[RegionSearch]:
        """In the order of their search."""
        whole, most = (
            Region.within(Size(*file.size), self._box),
            max(each.most_regions for each in self._detectors),
        )
        picture = whole.cut(file)

        def searches(
            tries: list[tuple[Region, Sequence[Detector]]], share: float
        ) -> list[RegionSearch]:
            scaled = [(region, self._scaled(region.cut(file), chosen)) for region, chosen in tries]
            scaled = [each for each in scaled if each[1]]
            return [RegionSearch(*each, self._fpr, share / len(scaled)) for each in scaled]

        def ranked(parts: Iterable[Region]) -> list[tuple[Region, Sequence[Detector]]]:
            return [
                (whole.part(part), [each for each in self._detectors if rank < each.most_regions])
                for rank, part in enumerate(parts)
            ]

        inside = searches(ranked(map(Region.of, rectangles(picture, most))), REGIONS_SHARE)
        rest = 1 - REGIONS_SHARE * bool(inside) - THOROUGH_SHARE * bool(most)
        if not (first := searches([(whole, self._detectors)], rest)):
            raise ImageError(f"at {whole.size} it is too small to hold a mark", action="search")
        if not (self._thorough and most):
            return first + inside
        from gaussmarker.verification.regions.quadrilaterals import in_perspective

        further = [(each.region, self._for_small_crops) for each in first + inside[:1]]
        return (
            first + inside + searches([*further, *ranked(in_perspective(picture))], THOROUGH_SHARE)
        )

    def _scaled(self, picture: Image, detectors: Sequence[Detector]) -> list[ScaledImage]:
        scaled: dict[tuple[object, ...], ScaledImage] = {}
        for detector in detectors:
            for scaling in detector.scalings(Size(*picture.size)):
                common = detector.estimate_kind, scaling.fitted
                if common not in scaled:
                    scaled[common] = ScaledImage(scaling.fit(picture), [])
                scaled[common].searches.append((detector, scaling.canvas))
        return list(scaled.values())

    def _readings(self, still: OpenStill) -> list[ImageReading]:
        """Those of each key in each region that it was searched in, and those that the ledger adds."""
        found = [
            [each for key in searched.found for each in self._decided(still, searched, key)]
            for searched in still.regions
        ]
        readings = [
            still.located(each, searched.region)
            for searched, own in zip(still.regions, found, strict=True)
            for each in own
        ]
        if self._records:
            further, resembles = self._records(still, found, self._fpr)
            readings = [replace(readings[0], resembles=resembles), *readings[1:], *further]
        return [still.place.of(each, still.size) if each.marked else each for each in readings]

    def _decided(self, still: OpenStill, searched: RegionSearch, key: Key) -> list[ImageReading]:
        """A key's best reading in a region, and the further payloads of a blend."""
        best, picture = searched.best(key)
        scheme = registry.scheme(key.scheme, best.version)
        found = [best, *scheme.beside(best)] if best.payload else [best]
        trace = still.trace(self._ledger, searched.region, picture) if self._ledger else None
        return [decide(each, self._fpr, searched.searches, trace, self._codes) for each in found]

    def _conclude(self, file: OpenFile) -> ImageReading:
        readings, sizes, left_out = [], [], None
        for still in file.stills:
            readings += self._readings(still)
            sizes.append(still.regions[0].region.size)
            left_out = still.place.left_out
        reading = self._gathered(file, readings, self._advice(sizes[0]))
        return replace(reading, caveat=left_out or reading.caveat)

    def _gathered(
        self, file: OpenFile, readings: Sequence[ImageReading], advice: str | None
    ) -> ImageReading:
        reading = gathered(readings)
        credentials, tried = file.credentials, [each.key.id for each in self._detectors]
        named = credentials.binding if credentials else None
        caveat = None
        if not reading.marked:
            caveat = OTHER_KEY if named and named.key_id not in tried else advice
        return replace(
            reading,
            file_sha256=file.sha256,
            caveat=caveat,
            credentials=credentials,
            conflict=_conflict(credentials, reading, tried) if credentials else None,
        )

    def _advice(self, size: Size) -> str | None:
        caveats = (each.caveat(size) for each in self._detectors)
        further = TRY_THOROUGH if self._for_small_crops and not self._thorough else None
        return " ".join(filter(None, [next(filter(None, caveats), None), further])) or None


def _conflict(credentials: Credentials, reading: ImageReading, tried: Sequence[str]) -> str | None:
    """How the credentials disagree with the first mark, unless they agree with any."""
    bindings = [
        Binding(each.key_id, each.payload or b"", each.serial, each.code) if each.key_id else None
        for each in reading.marks
    ]
    conflicts = [credentials.disagreement(each, tried) for each in bindings]
    return conflicts[0] if all(conflicts) else None
