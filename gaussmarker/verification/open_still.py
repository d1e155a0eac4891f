"""What is kept of a still once it is decoded, and the way from its regions back to it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from PIL.Image import Image

from gaussmarker.types import Size
from gaussmarker.verification.region_search import RegionSearch
from gaussmarker.verification.regions.region import WHOLE, Region
from gaussmarker.verification.results import FILLED, ImageReading
from gaussmarker.verification.stills import Place
from gaussmarker.verification.surroundings import Surroundings
from gaussmarker.verification.tracing import Trace

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger


@dataclass(frozen=True)
class OpenStill:
    """A still, ready to be searched. Its first region is all that was pointed at."""

    size: Size
    place: Place
    regions: list[RegionSearch]
    pixels_sha256: str
    file_sha256: str | None
    overview: Image | None

    def trace(self, ledger: "Ledger", region: Region, picture: Image) -> Trace:
        """For one of its regions, which `picture` shows."""
        around = Surroundings(region, self.overview, self.size) if self.overview else None
        if region == Region.of((0, 0, *self.size)):
            hashes = self.pixels_sha256, self.file_sha256
            return Trace(ledger, picture, *hashes, region.box_around, around)
        return Trace(ledger, picture, "", None, region.box_around, around)

    def located(self, reading: ImageReading, region: Region) -> ImageReading:
        """A reading of one of its regions, as one of the still."""
        if not reading.marked:
            return reading
        outline = reading.outline and region.in_shares_of(reading.outline, self.size)
        box = region.box_around(reading.outline or WHOLE)
        is_part = any(x < FILLED * whole for x, whole in zip(region.size, self.size, strict=True))
        return replace(reading, region=box, outline=outline, is_part=is_part)
