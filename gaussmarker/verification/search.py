"""From users' images to readings: every region, detector and scale is tried in turn, and counted.

Regions are proposed without the key, so the false-positive rate can be divided among them before
any is searched. The thorough search's share is set aside even when it is not asked for.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

from PIL.Image import Image

from gaussmarker._common import threads
from gaussmarker._common.decoding import HeldSource, PictureFile
from gaussmarker._common.images import ImageSource, held, shown
from gaussmarker.credentials import Binding, Credentials, Trust, read_credentials
from gaussmarker.errors import ImageError, UserError
from gaussmarker.ledger.fingerprint import file_sha256, pixels_sha256
from gaussmarker.schemes.detector import Detector
from gaussmarker.types import Box, Size
from gaussmarker.verification.decide import FUSION_GATE, decide
from gaussmarker.verification.region_search import RegionSearch, ScaledImage, search_together
from gaussmarker.verification.regions.rectangles import rectangles
from gaussmarker.verification.regions.region import SAME_PLACE, WHOLE, Region, checked_box, shared
from gaussmarker.verification.results import ImageReading
from gaussmarker.verification.surroundings import Surroundings, overview_of
from gaussmarker.verification.tracing import Trace

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger

READING_THREADS = 4
# Of the false-positive rate. The whole file gets the rest, and the regions' too if there are none.
REGIONS_SHARE, THOROUGH_SHARE = 0.4, 0.2
TRY_THOROUGH = "For a small crop or a photograph of a screen, add --thorough."
OTHER_KEY = "Its credentials name the mark of another key; verify with that one, if it is yours."


@dataclass(frozen=True)
class OpenFile:
    """What is kept of a file once it is decoded. Its first region is all that was pointed at."""

    size: Size
    regions: list[RegionSearch]
    credentials: Credentials | None
    pixels_sha256: str
    file_sha256: str | None
    overview: Image | None

    def is_due(self, index: int) -> bool:
        if index >= len(self.regions):
            return False
        return not any(each.has_read(self.regions[index].region.box) for each in self.regions)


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
    ) -> None:
        self._fpr, self._ledger, self._trust = fpr, ledger, trust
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
        count, gate = self.batch_size, max(self._fpr, FUSION_GATE) if self._ledger else self._fpr
        opened = threads.ahead(self._open, images, count, READING_THREADS)
        while batch := list(islice(opened, count)):
            files = [each for each in batch if isinstance(each, OpenFile)]
            for index in range(max((len(each.regions) for each in files), default=0)):
                search_together([each.regions[index] for each in files if each.is_due(index)], gate)
            for each in batch:
                yield self._conclude(each) if isinstance(each, OpenFile) else each

    def _open(self, given: ImageSource) -> OpenFile | ImageError:
        try:
            source = held(given)
            file = PictureFile(source)
            with threads.room_for(file.pixels):
                return self._scanned(source, shown(file))
        except ImageError as error:
            return error

    def _scanned(self, source: HeldSource, picture: Image) -> OpenFile:
        regions = self._regions(picture)
        credentials = None if isinstance(source, Image) else read_credentials(source, self._trust)
        hashes = (pixels_sha256(picture), file_sha256(source)) if self._ledger else ("", None)
        has_parts = any(each.region != Region.of((0, 0, *picture.size)) for each in regions)
        overview = overview_of(picture) if self._ledger and has_parts else None
        return OpenFile(Size(*picture.size), regions, credentials, *hashes, overview)

    def _regions(self, file: Image) -> list[RegionSearch]:
        """In the order of their search."""
        whole, most = (
            Region.within(file, self._box),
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
                common = type(detector), scaling.fitted
                if common not in scaled:
                    scaled[common] = ScaledImage(scaling.fit(picture), [])
                scaled[common].searches.append((detector, scaling.canvas))
        return list(scaled.values())

    def _reading(self, file: OpenFile, searched: RegionSearch) -> ImageReading:
        (evidence, picture), region, trace = searched.best, searched.region, None
        if self._ledger and self._codes:
            is_whole = region == Region.of((0, 0, *file.size))
            hashes = (file.pixels_sha256, file.file_sha256) if is_whole else ("", None)
            overview = None if is_whole else file.overview
            around = Surroundings(region, overview, file.size) if overview else None
            trace = Trace(self._ledger, self._codes, picture, *hashes, region.box_around, around)
        reading = decide(evidence, self._fpr, searched.searches, trace)
        if not reading.marked:
            return reading
        outline = reading.outline and region.in_shares_of(reading.outline, file.size)
        return replace(reading, region=region.box_around(reading.outline or WHOLE), outline=outline)

    def _conclude(self, file: OpenFile) -> ImageReading:
        readings = [self._reading(file, each) for each in file.regions if each.found]
        readings.sort(
            key=lambda each: (not each.marked, not each.payload, each.p_value, -each.score)
        )
        reading = replace(readings[0], others=tuple(_distinct(readings)[1:]))
        if not reading.marked:
            caveats = (each.caveat(file.regions[0].region.size) for each in self._detectors)
            further = TRY_THOROUGH if self._for_small_crops and not self._thorough else None
            advice = " ".join(filter(None, [next(filter(None, caveats), None), further]))
            reading = replace(reading, caveat=advice or None)
        if file.credentials is None:
            return reading
        found = (
            Binding(reading.key_id, reading.payload or b"", reading.serial, reading.code)
            if reading.key_id
            else None
        )
        tried, named = [each.key.id for each in self._detectors], file.credentials.binding
        if not reading.marked and named and named.key_id not in tried:
            reading = replace(reading, caveat=OTHER_KEY)
        conflict = file.credentials.disagreement(found, tried)
        return replace(reading, credentials=file.credentials, conflict=conflict)


def _distinct(readings: Sequence[ImageReading]) -> list[ImageReading]:
    """The first marked reading of each picture in a file."""
    kept: dict[Box, ImageReading] = {}
    for each in readings:
        if each.region and all(shared(each.region, box) <= SAME_PLACE for box in kept):
            kept[each.region] = each
    return list(kept.values())
