"""Find where an original lies in a copy, by the features that they share."""

from typing import NamedTuple

import cv2
import numpy as np

from gaussmarker.types import Outline
from gaussmarker.verification.comparing.alignment import CORNERS, Array
from gaussmarker.verification.originals.features import Features

# A match counts if its descriptors are this much nearer than the next best (Lowe's ratio test).
# A copy of few features can spare none, and its wrong matches are few enough to be sorted out.
RATIO, FEW_FEATURES = 0.85, 150
# A pose explains a match if it is off by no more than this many of the original's reduced pixels.
TOLERANCE = 3.0
LEAST_MATCHES = 4
# A perspective is taken only if it explains this many matches more than a turn and a zoom do.
PERSPECTIVE_GAIN, PERSPECTIVE_MATCHES = 1.1, 6
# No corner is nearer to the camera than this share of the furthest's distance, and no side is shorter.
LEAST_DEPTH, LEAST_SIDE = 0.1, 32


class Alignment(NamedTuple):
    """The original's corners, and the features whose matches agree on them, in shares of the copy."""

    outline: Outline
    matched: Outline


def _matched(copy: Features, original: Features) -> tuple[Array, Array]:
    """Points (n, 2) in each. No place of the original is taken twice."""
    squares = 2 - 2 * copy.descriptors @ original.descriptors.T
    rows, nearest = np.arange(len(squares)), squares.argmin(1)
    least = squares[rows, nearest]
    squares[rows, nearest] = np.inf
    ratio = RATIO if len(rows) > FEW_FEATURES else 1
    sure = np.flatnonzero(least <= ratio**2 * squares.min(1))
    sure = sure[least[sure].argsort()]
    _, first = np.unique(original.points[nearest[sure]].round(), axis=0, return_index=True)
    return copy.points[sure[first]], original.points[nearest[sure[first]]]


def _poses(ours: Array, theirs: Array) -> list[tuple[Array, Array]]:
    """Matrices from the copy's points to the original's, each with the points that it explains."""
    if len(ours) < LEAST_MATCHES:
        return []
    matrix, agree = cv2.estimateAffinePartial2D(ours, theirs, None, cv2.RANSAC, TOLERANCE, 5000)
    poses = [] if matrix is None else [(np.vstack([matrix, [0, 0, 1]]), ours[agree[:, 0] > 0])]
    needed = PERSPECTIVE_GAIN * np.count_nonzero(agree) + PERSPECTIVE_MATCHES
    if len(ours) >= needed:
        matrix, agree = cv2.findHomography(ours, theirs, cv2.USAC_DEFAULT, TOLERANCE)
        if matrix is not None and np.count_nonzero(agree) >= needed:
            poses.append((matrix, ours[agree[:, 0] > 0]))
    return poses


def _corners(matrix: Array, original: Features) -> Array | None:
    """The original's, among the copy's points. None for a pose that no photograph could have."""
    corners = np.c_[CORNERS * original.size - 0.5, np.ones(4)] @ np.linalg.pinv(matrix).T
    depths = corners[:, 2] * np.sign(corners[0, 2])
    if depths.min() <= LEAST_DEPTH * depths.max():
        return None
    corners = corners[:, :2] / corners[:, 2:]
    sides = np.linalg.norm(corners - np.roll(corners, 1, 0), axis=1)
    return corners if sides.min() >= LEAST_SIDE else None


def aligned(copy: Features, original: Features) -> Alignment | None:
    """The pose, mirrored or not, that the most matches agree on."""
    if min(len(copy.points), len(original.points)) < LEAST_MATCHES:
        return None

    def in_shares(points: Array, is_mirrored: bool) -> Outline:
        shares = ((points + 0.5) / copy.size).tolist()
        return tuple((1 - x if is_mirrored else x, y) for x, y in shares)

    found = []
    for is_mirrored, seen in (False, copy), (True, copy.mirrored()):
        for matrix, points in _poses(*_matched(seen, original)):
            corners = _corners(matrix, original)
            if corners is not None and len(points) >= LEAST_MATCHES:
                found.append(Alignment(*(in_shares(x, is_mirrored) for x in (corners, points))))
    return max(found, key=lambda each: len(each.matched), default=None)
