"""Local features (SIFT; Lowe, 2004), by which a small part of a picture is found in the whole."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gaussmarker.verification.comparing.alignment import Array

# A larger picture is reduced to this area first.
PIXELS = 500_000
# A tenth of the usual, since a crop may hold nothing but cloud or skin.
LEAST_CONTRAST = 0.004
# Each of this many tiles a side gives its best feature of each octave, then its second best, and so on.
TILES = 12


def _spread(points: Array, scales: Array, strengths: Array, most: int) -> NDArray[np.intp]:
    """The indices of features that leave no place out, and no scale. Points are in shares of the sides."""
    tiles = np.c_[points * TILES, np.log2(scales)].astype(int) @ [1, TILES, TILES**2]
    order = np.lexsort([-strengths, tiles])
    ranks = np.arange(len(order)) - np.searchsorted(tiles[order], tiles[order])
    return order[ranks.argsort(kind="stable")[:most]]


@cache
def _mirrored_bins() -> NDArray[np.intp]:
    """A descriptor is 4 × 4 histograms of 8 directions. A mirror swaps their rows and directions."""
    return np.arange(128).reshape(4, 4, 8)[::-1][..., -np.arange(8)].ravel()


@dataclass(frozen=True, eq=False)
class Features:
    """A picture's features, in the pixels of its reduced `size`.

    Attributes:
        points: (n, 2) across and down.
        scales, angles: (n,) each one's diameter, and its direction in radians, clockwise.
        descriptors: (n, 128) of length 1 (RootSIFT; Arandjelović and Zisserman, 2012).
    """

    size: tuple[int, int]
    points: Array
    scales: Array
    angles: Array
    descriptors: Array

    @classmethod
    def of(cls, picture: Image.Image, most: int) -> Self:
        scale = min(1, (PIXELS / (picture.width * picture.height)) ** 0.5)
        size = max(1, round(scale * picture.width)), max(1, round(scale * picture.height))
        grey = np.asarray(picture.convert("L").resize(size, Image.Resampling.LANCZOS))
        sift = cv2.SIFT.create(0, 3, LEAST_CONTRAST, 10, 1.6, True)
        found = sift.detect(grey)
        rows = np.array([(*x.pt, x.size, x.angle, x.response) for x in found], np.float32)
        rows = rows.reshape(-1, 5)
        kept = _spread(rows[:, :2] / size, rows[:, 2], rows[:, 4], most)
        counts: NDArray[Any] = np.zeros((0, 128), np.float32)
        if len(kept):
            _, counts = sift.compute(grey, [found[index] for index in kept])
        descriptors = np.sqrt(counts / counts.sum(1, keepdims=True).clip(1))
        return cls(size, rows[kept, :2], rows[kept, 2], np.radians(rows[kept, 3]), descriptors)

    def mirrored(self) -> Self:
        """Those of the same picture, mirrored left to right."""
        points = self.points.copy()
        points[:, 0] = self.size[0] - 1 - points[:, 0]
        descriptors = self.descriptors[:, _mirrored_bins()]
        return type(self)(self.size, points, self.scales, np.pi - self.angles, descriptors)
