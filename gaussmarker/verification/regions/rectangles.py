"""Propose the upright rectangles that hold pictures: between bars, in a page, or in a grid.

A picture's side is a straight step in brightness. Long ones are paired into rectangles, which are
ranked by how much of each side is a step, and set back if a step also runs right through them.
A cut-out has no such sides, so the box around whatever lies on a plain ground is proposed too.
"""

import math

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from gaussmarker.types import Box

Values = NDArray[np.int16]

# The file is shrunk to about this many pixels a side, where a picture has at least `LEAST_SIDE`.
SIDE, LEAST_SIDE = 600, 40
MOST_LINES, MOST_ASPECT = 32, 3.2
# Slopes are summed over this many pixels along a line, and a step's must then stand out by so much.
ALONG, LEAST_STEP = 5, 6
# The share of a line, or of a rectangle's sides, that is a step; and the same for its weakest side.
LEAST_SUPPORT, LEAST_OF_A_SIDE = 0.6, 0.25
# The file's own border counts as this much of a step.
BORDER = 0.9
# Detail is counted in blocks of this side. A picture has it in most, and bars and panels do not.
BLOCK, LEAST_DETAIL = 4, 0.35
# A file with no proposal of the first score is a plain picture. Further ones need only the second,
# after a cost for lying on a better one.
FIRST_SCORE, LEAST_SCORE, OVERLAP_COST = 2.05, 1.55, 0.5
# The search of poses covers what differs from a proposal by less than this.
SAME_BOX = 0.9
# A plain ground's levels differ by no more than this. A box that leaves a thinner margin is no help.
EVEN, WIDEST = 10, 0.8
# What fills more of its box has straight sides, perhaps in a perspective, which place it better.
MOST_FILLED = 0.85


def _steps(grey: Values) -> NDArray[np.bool_]:
    """(h, w + 1): where there is a step between the pixel to the left and this one.

    A step is well above the slopes on both sides of it, or far above those on its quieter side.
    """
    height, width = grey.shape
    slopes = np.pad(np.diff(grey), ((ALONG // 2, ALONG // 2), (4, 4)))
    slopes = np.abs(sum(slopes[row : row + height] for row in range(ALONG)))
    beside = [slopes[:, at : at + width + 1] for at in range(7)]
    left, right = beside[0] + beside[1], beside[5] + beside[6]
    quiet = np.minimum(left + beside[2], right + beside[4])
    return beside[3] > np.minimum((left + right) * 3 // 7, 2 * quiet + ALONG) + LEAST_STEP


def _lines(grey: Values) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The columns (K,) with the longest steps, and how much step lies above each row (K, h + 1)."""
    above = np.pad(_steps(grey), ((1, 0), (0, 0))).cumsum(0, dtype=np.int16)
    runs = above[LEAST_SIDE::4] - above[:-LEAST_SIDE:4]
    lengths = ((runs - LEAST_SIDE // 2).clip(0) ** 3).sum(0)
    lengths *= runs.max(0, initial=0) >= LEAST_SUPPORT * LEAST_SIDE
    lengths[:2] = lengths[-2:] = 0
    beside = np.pad(lengths, 1)
    lengths *= (lengths > beside[:-2]) & (lengths >= beside[2:])
    best = np.argsort(-lengths)[:MOST_LINES]
    columns = np.sort([0, *best[lengths[best] > 0], grey.shape[1]])
    support = above[:, columns].T.astype(np.float32)
    support[[0, -1]] = BORDER * np.arange(len(above))
    return columns, support


def _spans(places: NDArray[np.intp]) -> tuple[NDArray[np.intp], ...]:
    return np.nonzero(places - places[:, None] >= LEAST_SIDE)


def _detail(grey: Values, boxes: NDArray[np.intp]) -> NDArray[np.float64]:
    height, width = (side // BLOCK for side in grey.shape)
    blocks = grey[: height * BLOCK, : width * BLOCK].reshape(height, BLOCK, width, BLOCK)
    varied = (
        np.abs(blocks[:, 0, :, 0] - blocks[:, -1, :, -1])
        + np.abs(blocks[:, 0, :, -1] - blocks[:, -1, :, 0])
        > 0
    )
    sums = np.pad(varied, ((1, 0), (1, 0))).cumsum(0).cumsum(1)
    left, top, right, bottom = boxes.T // BLOCK
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return inside / ((right - left) * (bottom - top))


def _scored(grey: Values) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Boxes (N, 4) and their scores."""
    (columns, down), (rows, across) = _lines(grey), _lines(np.ascontiguousarray(grey.T))
    (left, right), (top, bottom) = _spans(columns), _spans(rows)
    widths, heights = columns[right] - columns[left], rows[bottom] - rows[top]
    upright = (down[:, rows[bottom]] - down[:, rows[top]]) / heights
    level = (across[:, columns[right]] - across[:, columns[left]]) / widths
    weakest = np.minimum(
        np.minimum(upright[left], upright[right]), np.minimum(level[top], level[bottom]).T
    )
    fits = np.abs(np.log(widths[:, None] / heights)) <= math.log(MOST_ASPECT)
    x, y = np.nonzero(fits & (weakest >= LEAST_OF_A_SIDE))
    sides = np.stack(
        [upright[left[x], y], upright[right[x], y], level[top[y], x], level[bottom[y], x]]
    )
    boxes = np.stack([columns[left[x]], rows[top[y]], columns[right[x]], rows[bottom[y]]], 1)
    inner_columns = (columns[:, None] > boxes[:, 0]) & (columns[:, None] < boxes[:, 2])
    inner_rows = (rows[:, None] > boxes[:, 1]) & (rows[:, None] < boxes[:, 3])
    through = np.maximum((upright[:, y] * inner_columns).max(0), (level[:, x] * inner_rows).max(0))
    inner = boxes.T[[0, 2, 1, 3]] != [[0], [grey.shape[1]], [0], [grey.shape[0]]]
    support = (sides * inner).sum(0) / inner.sum(0).clip(1)
    detail = _detail(grey, boxes)
    scores = (
        support
        + sides.min(0)
        + detail.clip(max=0.85)
        - 2.5 * (through - 0.75).clip(0)
        + np.log(widths[x] * heights[y] / grey.size) / 12
    )
    kept = (support >= LEAST_SUPPORT) & (detail >= LEAST_DETAIL) & (scores >= LEAST_SCORE)
    return boxes[kept], scores[kept]


def _on_plain_ground(grey: Values) -> NDArray[np.intp] | None:
    """The box around all that is drawn, if a wide ground of one shade lies on three sides of it."""
    is_drawn = np.abs(grey - np.median(grey[[0, 0, -1, -1], [0, -1, 0, -1]])) > EVEN
    columns, rows = np.flatnonzero(is_drawn.any(0)), np.flatnonzero(is_drawn.any(1))
    if not len(rows):
        return None
    box = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])
    size, whole = box[2:] - box[:2], grey.shape[::-1]
    margins = np.count_nonzero(box != [0, 0, *whole])
    if margins < 3 or size.min() < LEAST_SIDE or (size / whole).min() > WIDEST:
        return None
    spans = whole[0] - is_drawn[rows].argmax(1) - is_drawn[rows, ::-1].argmax(1)
    return box if spans.sum() <= MOST_FILLED * size.prod() else None


def _common_areas(boxes: NDArray[np.intp], box: NDArray[np.intp]) -> NDArray[np.intp]:
    return (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(1)


def _refined(file: Image, box: Box, reach: int) -> Box:
    """Move each side to the innermost step within `reach`, which leaves out frames and gutters."""
    sides = list(box)
    for index, place in enumerate(box):
        axis, strip = index % 2, list(box)
        if not reach + 4 <= place <= file.size[axis] - reach - 4:
            continue
        strip[axis], strip[axis + 2] = place - reach - 4, place + reach + 4
        grey = np.asarray(
            file.crop((strip[0], strip[1], strip[2], strip[3])).convert("L"), np.int16
        )
        support = _steps(grey.T if axis else grey).mean(0)[4:-4]
        near = np.nonzero(support >= 0.85 * support.max())[0] - reach
        sides[index] += int(near[-1] if index < 2 else near[0])
    return sides[0], sides[1], sides[2], sides[3]


def rectangles(file: Image, most: int) -> list[Box]:
    """The likeliest first. A plain photograph seldom has any."""
    factor = max(1, round(math.sqrt(file.width * file.height) / SIDE))
    if not most or min(file.size) <= factor * LEAST_SIDE:
        return []
    grey = np.asarray(file.reduce(factor).convert("L"), np.int16)
    (found, scores), chosen = _scored(grey), list[NDArray[np.intp]]()
    areas = (found[:, 2:] - found[:, :2]).prod(1)
    while len(chosen) < most and scores.max(initial=0) >= (LEAST_SCORE if chosen else FIRST_SCORE):
        chosen.append(box := found[best := scores.argmax()])
        common = _common_areas(found, box)
        scores -= OVERLAP_COST * common / np.minimum(areas, areas[best])
        scores[common > SAME_BOX * np.maximum(areas, areas[best])] = 0
    drawn = _on_plain_ground(grey)
    if drawn is not None and len(chosen) < most:
        # Every proposal lies within it, so one that covers most of it is the same.
        covered = _common_areas(np.array(chosen, np.intp).reshape(-1, 4), drawn).max(initial=0)
        if covered <= SAME_BOX * (drawn[2:] - drawn[:2]).prod():
            chosen.append(drawn)
    boxes = (np.minimum(each * factor, file.size * 2).tolist() for each in chosen)
    return [_refined(file, box, factor + 1) for box in boxes]
