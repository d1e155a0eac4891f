"""The change that writes a mark into a picture's pixels."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gaussmarker._common.pictures import Values, white_of
from gaussmarker.errors import UserError

LEAST_STRENGTH, MOST_STRENGTH = 0.25, 4


def _bayer(doublings: int) -> NDArray[np.float32]:
    order = np.zeros((1, 1), np.float32)
    for _ in range(doublings):
        order = np.block([[4 * order, 4 * order + 2], [4 * order + 3, 4 * order + 1]])
    return (order + 0.5) / order.size


# Thresholds for rounding. They keep parts of a level in each block's mean, and compress well.
DITHER = _bayer(3)


class Mark(Protocol):
    """What one image is to carry, and whether its noise already does."""

    @property
    def payload(self) -> bytes: ...
    @property
    def serial(self) -> bytes | None: ...
    @property
    def in_noise(self) -> bool: ...


def checked_strength(strength: float) -> float:
    if not LEAST_STRENGTH <= strength <= MOST_STRENGTH:
        raise UserError(
            f"The strength is {strength}; give one from {LEAST_STRENGTH} to {MOST_STRENGTH}."
        )
    return strength


def added(values: Values, steps: NDArray[np.float32], has_alpha: bool) -> Values:
    """Stored values (h, w, bands) with a change (h, w, colours) in their own levels, which is used up.

    Whole levels are dithered, and what is transparent stays as it is.
    """
    (height, width, colours), white = steps.shape, white_of(values.dtype)
    if white > 1:
        rows = steps.reshape(height, width * colours)
        stripe = np.tile(DITHER.repeat(colours, axis=1), math.ceil(width / len(DITHER)))
        for row, thresholds in enumerate(stripe[:, : width * colours]):
            rows[row :: len(stripe)] += thresholds
    if has_alpha:
        steps *= values[..., colours : colours + 1] > 0
    steps += values[..., :colours]
    changed = np.empty(values.shape, values.dtype)
    changed[..., :colours] = steps.clip(0, white, out=steps) if white > 1 else steps
    changed[..., colours:] = values[..., colours:]
    return changed


def applied(picture: Image.Image, levels: NDArray[np.float32]) -> Image.Image:
    """Enlarge a change (h, w, 3), and add it to an 8-bit picture in L, LA, RGB or RGBA."""
    import cv2  # It is slow to import.

    shape, colours = (picture.height, picture.width, -1), 1 if picture.mode.startswith("L") else 3
    steps = cv2.resize(levels[..., :colours], picture.size, interpolation=cv2.INTER_CUBIC)
    values = np.asarray(picture).reshape(shape)
    values = added(values, np.asarray(steps, np.float32).reshape(shape), picture.mode.endswith("A"))
    changed = Image.frombytes(picture.mode, picture.size, values.tobytes())
    changed.info = dict(picture.info)
    return changed


@dataclass(frozen=True)
class Change:
    """A change that cannot be seen.

    Attributes:
        levels: (h, w, 3) in sRGB's 8-bit levels. It is small, and is stretched over the picture.
        meets_margin: Whether it does so with room to spare. If not, measure the file to be sure.
    """

    levels: NDArray[np.float32]
    meets_margin: bool

    def applied(self, picture: Image.Image) -> Image.Image:
        return applied(picture, self.levels)
