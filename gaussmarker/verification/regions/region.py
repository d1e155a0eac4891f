"""A part of a file, and the way back from its points to the file's pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gaussmarker.errors import ImageError, UserError
from gaussmarker.types import Box, Outline, Size

WHOLE: Outline = (0, 0), (1, 0), (1, 1), (0, 1)
# Boxes that share this much hold the same picture.
SAME_PLACE = 0.6


def shared(one: Box, other: Box) -> float:
    """How much of the smaller box the two have in common."""
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    return max(0, width) * max(0, height) / max(1, min(area(one), area(other)))


def area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def checked_box(box: Sequence[int]) -> Box:
    if len(box) != 4 or not (0 <= box[0] < box[2] and 0 <= box[1] < box[3]):
        raise UserError(
            f"{tuple(box)} is not a region; give its left, top, right and bottom, in pixels."
        )
    return round(box[0]), round(box[1]), round(box[2]), round(box[3])


@dataclass(frozen=True)
class Region:
    """A rectangle, perhaps in perspective. Its corners are in pixels, clockwise from the top left."""

    corners: Outline

    @classmethod
    def of(cls, box: Box) -> Self:
        left, top, right, bottom = box
        return cls(((left, top), (right, top), (right, bottom), (left, bottom)))

    @classmethod
    def within(cls, file: Size, box: Box | None) -> Self:
        """The part of a box that lies in the file, or all of the file."""
        left, top, right, bottom = box or (0, 0, *file)
        if left >= file.width or top >= file.height:
            raise ImageError(
                f"the region starts at {left},{top}, outside a picture of {file}; "
                "give it in the file's own pixels",
                action="search",
            )
        return cls.of((left, top, min(right, file.width), min(bottom, file.height)))

    @cached_property
    def box(self) -> Box:
        return self.box_around(WHOLE)

    @property
    def size(self) -> Size:
        sides = np.linalg.norm(self.corners - np.roll(self.corners, -1, 0), axis=1)
        return Size(round(sides[::2].mean()), round(sides[1::2].mean()))

    @cached_property
    def _homography(self) -> NDArray[np.float64]:
        """(3, 3), from shares of the sides to pixels."""
        first, *others = np.c_[self.corners, np.ones(4)]
        across, far, down = np.linalg.solve(np.transpose(others), first)[:, None] * others
        return np.stack([-far - down, -far - across, first], axis=1)

    def _in_pixels(self, points: Outline) -> NDArray[np.float64]:
        moved = np.c_[points, np.ones(len(points))] @ self._homography.T
        return moved[:, :2] / moved[:, 2:]

    def box_around(self, points: Outline) -> Box:
        """For points in shares of its sides. What lies outside it is left out."""
        pixels = self._in_pixels(tuple(np.clip(points, 0, 1))).round().astype(int)
        (left, top), (right, bottom) = pixels.min(0).tolist(), pixels.max(0).tolist()
        return left, top, right, bottom

    def in_shares_of(self, points: Outline, file: Size) -> Outline:
        return tuple((x, y) for x, y in (self._in_pixels(points) / file).round(6).tolist())

    def part(self, inner: "Region") -> "Region":
        """A region of its cut-out, as one of the file."""
        pixels = self._in_pixels(tuple(np.divide(inner.corners, self.size)))
        return Region(tuple((x, y) for x, y in pixels.round(3).tolist()))

    def cut(self, file: Image.Image) -> Image.Image:
        if self == Region.of(box := self.box):
            return file if box == (0, 0, *file.size) else file.crop(box)
        matrix = self._homography / [*self.size, 1]
        return file.transform(
            self.size,
            Image.Transform.PERSPECTIVE,
            matrix.flatten()[:8].tolist(),
            Image.Resampling.BICUBIC,
        )
