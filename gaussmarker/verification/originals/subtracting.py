"""Take an original away from its copy, with what was done to its tones, sharpness and shape."""

import cv2
import numpy as np

from gaussmarker.schemes.known import Framed
from gaussmarker.verification.comparing.alignment import Array, relief, smoothed
from gaussmarker.verification.comparing.changes import explained

# In the frame's pixels: the blur of each step that straightens the copy, and how far around it looks.
STEPS, BEND_REACH = (6, 3, 3), 14
# How far around the light on a print is taken to be even, and the least detail that can show it.
LIGHT_REACH, LEAST_POWER = 8, 10
# Fewer of the frame's pixels could hold no payload.
LEAST_KNOWN = 200


def _straightened(copy: Framed, original: Array) -> Framed:
    """Undo a smooth bend, as of a lens or a curled print, by Lucas and Kanade's method."""
    places = np.mgrid[: len(original), : len(original)][::-1].transpose(1, 2, 0).astype(np.float32)
    moved = copy
    for blur in STEPS:
        ours, theirs = (relief(each, moved.known, blur) for each in (moved.levels, original))
        down, across = np.gradient((ours + theirs) / 2) * cv2.erode(moved.known, np.ones((3, 3)))
        error = theirs - ours
        products = across**2, across * down, down**2, across * error, down * error
        xx, xy, yy, x, y = (_spread(each, BEND_REACH) for each in products)
        damping = 0.05 * (xx + yy).max() + 1e-6
        xx, yy = xx + damping, yy + damping
        places += np.stack([yy * x - xy * y, xx * y - xy * x], 2) / (xx * yy - xy**2)[..., None]
        levels = cv2.remap(copy.levels, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        known = cv2.remap(copy.known, places, None, cv2.INTER_NEAREST)
        moved = Framed(np.asarray(levels, np.float32), np.asarray(known, np.float32))
    return moved


def _spread(values: Array, sigma: float) -> Array:
    """A wide Gaussian mean, worked out at a quarter of the size."""
    small = cv2.resize(values, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(small, (0, 0), sigma / 4)
    return np.asarray(cv2.resize(blurred, values.shape[::-1]), np.float32)


def difference(copy: Framed, original: Array) -> tuple[Framed, float]:
    """What the copy holds that its original does not explain, and the correlation of their detail."""
    if copy.known.sum() < LEAST_KNOWN:
        return Framed(0 * original, 0 * copy.known, is_difference=True), 0
    copy = _straightened(copy, original)
    expected, _ = explained(copy.levels, copy.known, original)
    rest, detail = (
        (each - smoothed(each, LIGHT_REACH, copy.known)) * copy.known[..., None]
        for each in (copy.levels - expected, expected)
    )
    # Light that falls unevenly on a print scales its detail.
    shared, power = (_spread((each * detail).sum(2), LIGHT_REACH) for each in (rest, detail))
    rest -= (shared / (power + LEAST_POWER))[..., None] * detail
    ours, theirs = (relief(each, copy.known, 6).ravel() for each in (copy.levels, original))
    likeness = ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-6)
    return Framed(rest, copy.known, is_difference=True), float(likeness)
