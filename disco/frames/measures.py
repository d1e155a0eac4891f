"""What a picture is like, in a few numbers."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # RGB, of shape (height, width, 3)
Vector = NDArray[np.float32]

SAME_PICTURE = 0.8  # the product of two layouts from which they are near-duplicates
LAYOUT_SIZE = 20, 12
COLOUR_BINS = 6, 15, 15  # of luma and the two chromas
BAR = 10  # the brightest level of a black bar


def _resized(pixels: Pixels, width: int, height: int) -> Pixels:
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def thumbnail(pixels: Pixels) -> Pixels:
    """The size at which the other measures are taken."""
    height, width = pixels.shape[:2]
    zoom = 320 / max(height, width)
    return _resized(pixels, max(1, round(width * zoom)), max(1, round(height * zoom)))


def layout(pixels: Pixels) -> Vector:
    """Where the shapes are, as a unit vector that ignores exposure and broad gradients."""
    small = _resized(pixels, *LAYOUT_SIZE).astype(np.float32)
    shapes = (small - cv2.GaussianBlur(small, (0, 0), 2.5)).ravel()
    return (shapes / max(float(np.linalg.norm(shapes)), 1)).astype(np.float32)


def colours(pixels: Pixels) -> Vector:
    """The root of a colour histogram: the product of two is their Bhattacharyya coefficient."""
    ycc = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    counts = cv2.calcHist([ycc], [0, 1, 2], None, COLOUR_BINS, [0, 256] * 3).ravel()
    return np.sqrt(counts / counts.sum()).astype(np.float32)


def sharpness(pixels: Pixels) -> float:
    """The deviation of the Laplacian. Blur lowers it, and so does a fade."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item())


def is_blank(pixels: Pixels) -> bool:
    """Black, nearly black, or all of one colour."""
    return bool(cv2.meanStdDev(pixels)[1].max() < 5)


def is_card(pixels: Pixels) -> bool:
    """Strokes or a small emblem on a plain ground: credits, titles and studio logos."""
    ground = np.median(pixels[::4, ::4], axis=(0, 1))
    ink = 255 - cv2.inRange(pixels, ground - 8, ground + 8)
    solid = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones((13, 13), np.uint8))
    inked, filled = (np.count_nonzero(marks) / ink.size for marks in (ink, solid))
    return bool(inked < 0.1 or (inked < 0.45 and filled < 0.25 * inked))


def lit_lines(pixels: Pixels) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which rows and columns hold picture. A subtitle or a logo in a bar lights too little of it."""
    lit = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)) > BAR
    return lit.mean(axis=1) > 0.25, lit.mean(axis=0) > 0.25


def inside_bars(lit: Sequence[NDArray[np.bool_]]) -> slice:
    """The lines between black bars, from `lit_lines` of several frames."""
    if not lit:
        return slice(None)
    lines = np.flatnonzero(np.mean(lit, axis=0) > 0.2)
    if lines.size < len(lit[0]) / 4:
        return slice(None)
    start, stop = int(lines[0]), int(lines[-1]) + 1
    # Darkness on one side alone is a night sky or a shadow.
    return slice(start, stop) if start and stop < len(lit[0]) else slice(None)
