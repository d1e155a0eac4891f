"""Add a mark's change to a page's stored values, whatever their depth and colour space."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from PIL import Image

from gaussmarker._common.colours import in_srgb
from gaussmarker._common.pictures import Page, Values, in_depth, strips_of, turned_back, white_of
from gaussmarker.schemes.change import DITHER, added

# A colour's slopes are measured over this many levels each way.
REACH = 8
# It keeps a stored value from moving far where that would hardly show, as outside sRGB's gamut.
DAMPING = 0.03


@lru_cache(maxsize=8)
def _is_srgb(profile: bytes | None, mode: str) -> bool:
    """Whether stored values show as they would with no profile."""
    if mode == "CMYK" or not profile:
        return mode != "CMYK"
    trial = Image.frombytes(mode, (32, 32), np.random.default_rng(0).bytes(1024 * len(mode)))
    shown, plain = (np.asarray(in_srgb(trial, each), int) for each in (profile, None))
    return bool(np.abs(shown - plain).max() <= 4)


def _in_stored_levels(page: Page, change: Values) -> Values:
    """The least change of the stored values that shows as this one, by each place's own slopes."""
    import cv2

    bands = len(page.mode)
    if _is_srgb(page.profile, page.mode):
        return change[..., :bands]
    height, width, _ = change.shape
    step = max(1, min(page.values.shape[0] // height, page.values.shape[1] // width) // 2)
    sample = np.ascontiguousarray(in_depth(page.values[::step, ::step], np.uint8))
    small = cv2.resize(sample[..., :bands], (width, height), interpolation=cv2.INTER_AREA)
    small = small.reshape(height, width, bands).clip(REACH, 255 - REACH).astype(np.int16)
    opaque = Page(small, page.mode, False, page.profile)

    def shown(offset: Values) -> Values:
        return np.asarray(opaque.in_srgb((small + offset).astype(np.uint8)), np.float32)

    offsets = REACH * np.eye(bands, dtype=np.int16)
    slopes = np.stack([shown(each) - shown(-each) for each in offsets], axis=-2) / (2 * REACH)
    normal = slopes @ slopes.swapaxes(-1, -2) + DAMPING * np.eye(bands, dtype=np.float32)
    return (1 + DAMPING) * np.linalg.solve(normal, slopes @ change[..., None])[..., 0]


def changed_strips(page: Page, change: Values) -> Iterator[Values]:
    """The page's values from the top, with an upright change (h, w, 3) in sRGB's 8-bit levels."""
    import cv2  # It is slow to import.

    height, width, _ = page.values.shape
    scale = np.float32(white_of(page.values.dtype) / 255)
    levels = scale * _in_stored_levels(page, turned_back(change, page.orientation))
    # It is enlarged across once, and down for each strip, by the weights of the nearest rows.
    rows = len(levels)
    wide = cv2.resize(np.ascontiguousarray(levels), (width, rows), interpolation=cv2.INTER_CUBIC)
    wide = wide.reshape(rows, -1)
    weights = cv2.resize(
        np.eye(rows, dtype=np.float32), (rows, height), interpolation=cv2.INTER_CUBIC
    )
    top = 0
    for strip in strips_of(page.values, len(DITHER), pixels=2**17):
        own, top = weights[top : top + len(strip)], top + len(strip)
        first, *_, last = np.flatnonzero(own.any(axis=0)).repeat(2)
        steps = own[:, first : last + 1] @ wide[first : last + 1]
        yield added(strip, steps.reshape(len(strip), width, -1), page.has_alpha)
