"""Bring a picture into the frame of the image that it was made from."""

from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from gaussmarker.ledger.fingerprint import OVERSAMPLING
from gaussmarker.types import Outline

Array = NDArray[np.floating]

CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# The furthest that a search may move a corner, as a share of the side.
MOST_CORRECTION = 0.15
# A nudge that would move its furthest place by a share outside these bounds is not made.
LEAST_NUDGE, MOST_NUDGE = 0.001, 0.04
# The powers of x and y in the polynomial by which a picture is bent, as paper is.
POWERS = np.array([(x, y) for x in range(4) for y in range(4 - x)])
# The side in cells of each step of a search, and the motion that it allows.
SEARCHES = (24, cv2.MOTION_AFFINE), (36, cv2.MOTION_HOMOGRAPHY), (72, cv2.MOTION_HOMOGRAPHY)


def smoothed(values: Array, sigma: float, weights: Array | None = None) -> Array:
    """A Gaussian mean of (h, w) or (h, w, c), which leaves out cells as far as `weights` says."""
    if weights is None:
        return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma))
    total = smoothed(weights, sigma) + 1e-6
    if values.ndim == 3:
        weights, total = weights[..., None], total[..., None]
    return smoothed(values * weights, sigma) / total


def resized(cells: Array, side: int) -> Array:
    method = cv2.INTER_AREA if side < len(cells) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(cells, (side, side), interpolation=method))


def relief(cells: Array, known: Array, sigma: float) -> Array:
    """Brightness at an even contrast, so that a caption's letters count no more than a cloud."""
    luma = smoothed(cells @ LUMA, sigma / 3, known)
    detail = luma - smoothed(luma, sigma, known)
    return known * detail / np.sqrt(smoothed(detail**2, sigma, known) + 2)


def _from_cells(side: int) -> Array:
    """The matrix from a square's pixels, as OpenCV counts them, to shares of its side."""
    return np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, side]], np.float32) / side


def _terms(points: Array) -> Array:
    """The bend's terms (..., 10) at points (..., 2) in shares of the original."""
    powers = np.polynomial.polynomial.polyvander(2 * points.clip(0, 1) - 1, 3)
    return powers[..., 0, POWERS[:, 0]] * powers[..., 1, POWERS[:, 1]]


def _grid(steps: Array) -> Array:
    return np.dstack(np.meshgrid(steps, steps)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Placed:
    """A picture (h, w, 3), and the way from shares of the original to shares of it.

    A point is first moved by the polynomial `bend` (10, 2), and then by the homography.
    """

    pixels: Array
    homography: Array
    bend: Array = field(default_factory=lambda: np.zeros((len(POWERS), 2)))

    @classmethod
    def of(cls, picture: Image, outline: Outline) -> Self:
        homography = cv2.getPerspectiveTransform(CORNERS, np.array(outline, np.float32))
        return cls(np.asarray(picture, np.float32), homography.astype(np.float32))

    def _mapped(self, points: Array) -> Array:
        bent = (points + _terms(points) @ self.bend).astype(np.float32)
        return np.asarray(cv2.perspectiveTransform(bent, self.homography))

    def in_picture(self, points: Array) -> Outline:
        """Points (n, 2) in shares of the original, as shares of the picture."""
        return tuple((x, y) for x, y in self._mapped(points[None])[0].tolist())

    def cells(self, side: int) -> tuple[Array, Array]:
        """The picture as a thumbnail (side, side, 3), and 1 for each cell that it alone fills, else 0.

        What surrounds the original may reach into its outermost cells, so those never count.
        """
        height, width, _ = self.pixels.shape
        # There is a further ring of places, so that those between them need no extrapolation.
        ringed = self._mapped(_grid((np.arange(side + 2) - 0.5) / side))
        fine = max(OVERSAMPLING, 256 // side)
        places = cv2.resize(
            ringed * np.array([width, height], np.float32) - 0.5, None, fx=fine, fy=fine
        )
        places = np.ascontiguousarray(places[fine:-fine, fine:-fine])
        colours = cv2.remap(self.pixels, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        is_shown = np.asarray(((ringed > 0) & (ringed < 1)).all(2), np.float32)[1:-1, 1:-1]
        known = cv2.erode(is_shown, np.ones((3, 3), np.uint8), borderValue=(0,))
        return resized(np.asarray(colours), side), np.asarray(known, np.float32)

    def searched(self, recorded: Array, weights: Array | float = 1) -> Self:
        """Moved roughly to a place nearby that fits a thumbnail, from coarse to fine, if there is one.

        Args:
            weights: 1 for each of the thumbnail's cells that counts, else 0.
        """
        cells, known = self.cells(len(recorded))
        step = np.eye(3, dtype=np.float32)
        stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3
        for side, motion in SEARCHES:
            wanted, seen, shown, counted = (
                resized(each, side) for each in (recorded, cells, known, known * weights)
            )
            to_shares, mask = _from_cells(side), (counted > 0.5).astype(np.uint8)
            warp = (np.linalg.inv(to_shares) @ step @ to_shares).astype(np.float32)
            wanted, seen = (relief(each, shown, 3) for each in (wanted, seen))
            free = warp if motion == cv2.MOTION_HOMOGRAPHY else warp[:2]
            try:
                cv2.findTransformECC(wanted, seen, free, motion, stop, mask, 1)
            except cv2.error:  # That is how it says that it did not converge.
                continue
            found = to_shares @ warp @ np.linalg.inv(to_shares)
            moves = cv2.perspectiveTransform(CORNERS[None], found) - CORNERS
            if np.abs(moves).max() < MOST_CORRECTION:
                step = found
        return replace(self, homography=(self.homography @ step).astype(np.float32))

    def nudged(self, seen: Array, expected: Array, weights: Array) -> Self:
        """Bent by one step of Gauss and Newton, towards where its cells are as expected, or itself."""
        side = len(seen)
        terms = _terms(_grid((np.arange(side) + 0.5) / side)).reshape(side**2, -1)
        down, across = np.gradient(side * (seen + expected) @ LUMA / 2)
        jacobian = np.concatenate([each.ravel() * terms.T for each in (across, down)])
        weighted = jacobian * weights.ravel()
        normal, error = weighted @ jacobian.T, (expected - seen) @ LUMA
        stiffness = np.tile(10.0 ** (POWERS.sum(1) - 1).clip(0), 2)  # Curves give less than lines.
        damping = (1e-5 * np.trace(normal) + 1e4) * np.diag(stiffness)
        step = np.linalg.solve(normal + damping, weighted @ error.ravel()).reshape(2, -1).T
        if not LEAST_NUDGE < np.abs(terms @ step).max() < MOST_NUDGE:
            return self
        return replace(self, bend=self.bend + step)
