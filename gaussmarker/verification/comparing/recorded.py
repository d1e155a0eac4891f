"""A record's thumbnail, as it would look on the ground that a picture shows."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from gaussmarker.ledger import fingerprint
from gaussmarker.verification.comparing.alignment import Array, smoothed

# A cell shows none of the ground above the first opacity, and little else below the second.
SOLID, CLEAR = 0.98, 0.1
# The ground under a cell is the mean of what shows within about this many cells.
GROUND_CELLS = 4
# A released record with less pure white than this share of its cells was opaque.
LEAST_WHITE = 0.01

_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Recorded:
    """A thumbnail (side, side, 3) over white, and its opacity (72, 72) from 0 to 1."""

    colours: Array
    opacity: Array

    @classmethod
    def of(cls, stored: bytes) -> Self:
        """One that does not say is taken to be opaque."""
        alpha = fingerprint.opacity(stored)
        opacity = np.full((fingerprint.SIDE,) * 2, 255) if alpha is None else np.asarray(alpha)
        colours = np.asarray(fingerprint.thumbnail(stored), np.float32)
        return cls(colours, (opacity / 255).astype(np.float32))

    @property
    def is_opaque(self) -> bool:
        return bool(self.opacity.min() > SOLID)

    @property
    def solid(self) -> Array:
        """1 for each cell that the ground cannot reach, else 0."""
        return np.asarray(cv2.erode((self.opacity > SOLID).astype(np.float32), _NEIGHBOURS))

    @property
    def drawn(self) -> Array:
        """1 for each cell in or beside what the picture draws, else 0."""
        return np.asarray(cv2.dilate((self.opacity > CLEAR).astype(np.float32), _NEIGHBOURS))

    def laid_on(self, seen: Array, known: Array) -> Array:
        """Over the ground that a picture's cells show where this one is clear."""
        if self.is_opaque:
            return self.colours
        # Where nothing clear is near, the faint cells must do, and then the picture's mean.
        weights = known * ((1 - self.drawn) + 0.01 * (1 - self.opacity) ** 4 + 1e-4)
        ground = smoothed(seen, GROUND_CELLS, weights.astype(np.float32))
        return (self.colours - (1 - self.opacity[..., None]) * (255 - ground)).clip(0, 255)


def perhaps_clear(stored: bytes) -> Array | None:
    """1 for each cell (72, 72) of pure white, if a fingerprint has some and does not say what is opaque."""
    is_white = np.asarray(fingerprint.brightness(stored)) == 255
    if fingerprint.opacity(stored) is not None or is_white.mean() < LEAST_WHITE:
        return None
    size = fingerprint.SIDE, fingerprint.SIDE
    return np.asarray(
        cv2.resize(is_white.astype(np.float32), size, interpolation=cv2.INTER_NEAREST)
    )
