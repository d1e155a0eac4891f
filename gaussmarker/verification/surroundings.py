"""What lies around a region. A banner over a picture is often left out of the picture's region."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gaussmarker.types import Box, Outline, Size
from gaussmarker.verification.regions.region import SAME_PLACE, Region, area, shared

OVERVIEW_PIXELS = 10**6
# The original's longer side is scaled down to this, so that sampling it leaves no aliases.
COMPARED_SIDE = 384
# An original that is less than this much larger than its region is taken to fill it.
LEAST_BEYOND = 0.04
# A pixel within this many levels of the page's colour is the page's.
SAME_COLOUR = 10
# As a share of the side. A crop's outermost cells are never compared, so no part quite reaches one.
NEAR_A_SIDE = 0.05


def _scaled(picture: Image.Image, scale: float) -> Image.Image:
    size = [max(1, round(min(scale, 1) * side)) for side in picture.size]
    return picture.resize(size, reducing_gap=2)


def overview_of(file: Image.Image) -> Image.Image:
    """Small enough to keep for each file of a batch."""
    return _scaled(file, (OVERVIEW_PIXELS / (file.width * file.height)) ** 0.5)


def scaled_to_compare(picture: Image.Image, outline: Outline) -> Image.Image:
    """`outline` is the original's corners, in shares of the picture's sides."""
    return _scaled(picture, COMPARED_SIDE / (np.ptp(outline, axis=0) * picture.size).max())


def _is_at_a_side(box: Box, around: Box) -> bool:
    sides = np.tile(np.subtract(around[2:], around[:2]), 2)
    return bool((np.abs(np.subtract(box, around)) < NEAR_A_SIDE * sides).any())


@dataclass(frozen=True)
class Surroundings:
    """A region, and an overview of the file of `size` that it is a part of."""

    region: Region
    overview: Image.Image
    size: Size

    def changed(self, outline: Outline, fingerprint: bytes, within: Sequence[Box]) -> list[Box]:
        """The changed parts `within` the region and those outside it, less what a crop has left out.

        Args:
            outline: The original's corners, in shares of the region's sides.
        """
        file, corners = Region.of((0, 0, *self.size)), self.region.in_shares_of(outline, self.size)
        inner, original = self.region.box_around(outline), file.box_around(corners)
        kept = [
            box
            for box in within
            if not (_is_at_a_side(box, inner) and self._is_page(self._mask(box), original))
        ]
        if area(original) < (1 + LEAST_BEYOND) * area(inner):
            return kept
        from gaussmarker.verification.comparing.alignment import Placed
        from gaussmarker.verification.comparing.comparison import compare

        placed = Placed.of(scaled_to_compare(self.overview, corners), corners)
        return kept + [
            box
            for box in map(file.box_around, compare(placed, fingerprint).parts or ())
            if shared(box, inner) < SAME_PLACE
            and not self._is_page(self._mask(box) & ~self._mask(inner), original)
        ]

    def _is_page(self, part: NDArray[np.bool_], original: Box) -> bool:
        """Whether a part only shows what lies around the original too. It was cropped, not covered."""
        pixels, outside = np.asarray(self.overview, np.int16), ~self._mask(original)
        if outside.mean() < LEAST_BEYOND or not part.any():
            return False
        off = np.abs(pixels[part] - np.median(pixels[outside], axis=0)).max(1)
        return bool(np.median(off) <= SAME_COLOUR)

    def _mask(self, box: Box) -> NDArray[np.bool_]:
        left, top, right, bottom = (round(x * self.overview.width / self.size.width) for x in box)
        mask = np.zeros(self.overview.size[::-1], bool)
        mask[top:bottom, left:right] = True
        return mask
