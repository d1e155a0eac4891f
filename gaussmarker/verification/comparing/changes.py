"""Where a picture differs from a thumbnail, beyond what was done to all of it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from gaussmarker.verification.comparing.alignment import LUMA, Array, smoothed

# A cell is changed if it is this many of 255 levels off, plus this many times the usual error.
LEAST_DIFFERENCE, USUAL_ERRORS = 2.0, 4.0
# The usual error counts up to this, or a picture that differs everywhere would show no change.
MOST_USUAL = 4.0
# It must be this many more off in a corner, where the light is fitted from one side alone.
IN_A_CORNER = 8
# So much of a cell's width is put down to alignment.
SLACK = 0.25
# So much of the contrast around a cell is put down to what scaling does to fine lines.
SOFTENING = 0.1
# A part of fewer cells is not shown.
LEAST_CELLS = 8
# With fewer cells to compare, a filter cannot be told from a change.
LEAST_KNOWN = 100
FITS = 4
# Glare and shade vary over about this many cells, and by up to this many levels.
GLARE_CELLS, MOST_GLARE = 4, 24


def _glare(rest: Array, known: Array) -> Array:
    """The part of a difference that is soft and faint. A change has an edge or detail of its own."""
    detail = smoothed(np.abs(rest - smoothed(rest, 1.5, known)).mean(2), 1.5, known)
    is_soft = 1 / (1 + (detail / (2 * np.median(detail[known > 0]) + 0.3)) ** 4)
    weights = known * is_soft * (np.abs(rest).max(2) < MOST_GLARE)
    return smoothed(rest, GLARE_CELLS, weights.astype(np.float32))


def explained(
    seen: Array, known: Array, recorded: Array, *, with_glare: bool = False
) -> tuple[Array, Array]:
    """The thumbnail under the colour filter, lighting and blur that suit most of the picture.

    With it comes a weight for each cell, from 0 to 1, by how well it is explained.
    """
    side = len(recorded)
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].astype(np.float32)[..., None]
    colours, far = recorded / 128 - 1, x**2 + y**2
    luma = colours @ LUMA[:, None]
    tones = [np.ones_like(x), colours, colours**2, colours * np.roll(colours, 1, 2), colours**3]
    blur = colours - smoothed(colours, 1), luma - smoothed(luma[..., 0], 2)[..., None]
    vignette = far, far**2, far * colours, far**2 * luma
    light = x, y, x * y, x**2, x * luma, y * luma
    terms = np.concatenate([*tones, *blur, *vignette, *light], 2).reshape(side**2, -1).astype(float)
    # Every fit trusts the places that the last one explained. The first trusts like slopes.
    ours, theirs = (np.concatenate(np.gradient(each, axis=(0, 1)), 2) for each in (seen, recorded))
    power = smoothed((ours**2).sum(2), 2) * smoothed((theirs**2).sum(2), 2)
    weights = (smoothed((ours * theirs).sum(2), 2) / np.sqrt(power + 1e-3)).clip(0.1) ** 4
    glare = np.zeros_like(seen)
    for _ in range(FITS):
        weighted = terms.T * (weights * known).ravel()
        ridge = 1e-6 * weighted[0].sum() * np.eye(len(weighted))
        fit = np.linalg.solve(weighted @ terms + ridge, weighted @ (seen - glare).reshape(-1, 3))
        filtered = (terms @ fit).reshape(seen.shape).astype(np.float32)
        if with_glare:
            glare = _glare(seen - filtered.clip(0, 255), known)
        expected = (filtered + glare).clip(0, 255)
        error = smoothed(np.abs(seen - expected).mean(2), 1.5, known)
        weights = 1 / (1 + (error / (2 * np.median(error[known > 0]) + 0.5)) ** 2) ** 2
    return expected, weights * known


def changed_cells(seen: Array, known: Array, expected: Array) -> NDArray[np.bool_]:
    """Of two thumbnails (side, side, 3) that are lined up."""
    contrast = cv2.morphologyEx(expected, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    seen, expected = (smoothed(each, 0.7, known) for each in (seen, expected))
    slope = np.hypot(*np.gradient(expected, axis=(0, 1)))
    error = np.abs(seen - expected)
    usual = min(np.median(error.mean(2)[known > 0]), MOST_USUAL)
    excused = np.maximum(SLACK * slope, SOFTENING * contrast)
    outwards = np.linspace(-1, 1, len(seen)) ** 2
    least = LEAST_DIFFERENCE + USUAL_ERRORS * usual + IN_A_CORNER * np.outer(outwards, outwards)
    off = (error - excused).mean(2) > least
    return off & (known > 0)


def parts(changed: NDArray[np.bool_]) -> list[Array]:
    """The corners (n, 2) of each group of changed cells, in shares of the side, largest first."""
    # The outermost cells are not compared, and are taken to be as those beside them are.
    changed = np.pad(changed[1:-1, 1:-1], 1, "edge")
    solid = cv2.morphologyEx(changed.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    count, labels = cv2.connectedComponents(cv2.dilate(solid, np.ones((5, 5), np.uint8)))
    groups = [np.argwhere((labels == label) & changed)[:, ::-1] for label in range(1, count)]
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    return [
        ((cells[:, None] + corners).reshape(-1, 2) / len(changed)).astype(np.float32)
        for cells in sorted(groups, key=len, reverse=True)
        if len(cells) >= LEAST_CELLS
    ]
