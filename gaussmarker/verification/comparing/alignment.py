"""Bring a picture into the frame of the image that it was made from."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from gaussmarker.ledger.fingerprint import OVERSAMPLING
from gaussmarker.types import Outline

Array = NDArray[np.floating]

CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# The furthest that refining may move a corner, as a share of the side.
MOST_CORRECTION = 0.08


def smoothed(values: Array, sigma: float, weights: Array | None = None) -> Array:
    """A Gaussian mean of (h, w) or (h, w, c), which leaves out cells as far as `weights` says."""
    if weights is None:
        return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma))
    total = smoothed(weights, sigma) + 1e-6
    if values.ndim == 3:
        weights, total = weights[..., None], total[..., None]
    return smoothed(values * weights, sigma) / total


def _relief(cells: Array, known: Array, sigma: float) -> Array:
    """Brightness at an even contrast, so that a caption's letters count no more than a cloud."""
    luma = smoothed(cells @ LUMA, sigma / 3, known)
    detail = luma - smoothed(luma, sigma, known)
    return known * detail / np.sqrt(smoothed(detail**2, sigma, known) + 2)


def _from_cells(side: int) -> Array:
    """The matrix from a square's pixels, as OpenCV counts them, to shares of its side."""
    return np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, side]], np.float32) / side


@dataclass(frozen=True, eq=False)
class Placed:
    """A picture (h, w, 3), and the homography from shares of the original to shares of it."""

    pixels: Array
    homography: Array

    @classmethod
    def of(cls, picture: Image, outline: Outline) -> Self:
        homography = cv2.getPerspectiveTransform(CORNERS, np.array(outline, np.float32))
        return cls(np.asarray(picture, np.float32), homography.astype(np.float32))

    def in_picture(self, points: Array) -> Outline:
        """Points (n, 2) in shares of the original, as shares of the picture."""
        moved = cv2.perspectiveTransform(points[None].astype(np.float32), self.homography)[0]
        return tuple((x, y) for x, y in moved.tolist())

    def cells(self, side: int) -> tuple[Array, Array]:
        """The picture as a thumbnail (side, side, 3), and 1 for each cell that it fills, else 0."""
        height, width, _ = self.pixels.shape
        fine = side * max(OVERSAMPLING, 256 // side)
        to_pixels = np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])
        matrix = to_pixels @ self.homography @ _from_cells(fine)
        flags, size = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, (fine, fine)
        colours = cv2.warpPerspective(self.pixels, matrix, size, None, flags, cv2.BORDER_REPLICATE)
        inside = cv2.warpPerspective(
            np.ones((height, width), np.float32), matrix, size, None, cv2.WARP_INVERSE_MAP
        )
        colours, inside = (
            cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA)
            for each in (colours, inside)
        )
        known: NDArray[Any] = (inside > 0.7).astype(np.float32)
        if rim := side // 36:  # What surrounds the picture may reach into its outer cells.
            known = cv2.erode(known, np.ones((2 * rim + 1,) * 2, np.uint8), borderValue=(0,))
        return colours.astype(np.float32), known

    def searched(self, recorded: Array) -> Self:
        """Moved roughly to a place nearby that fits a thumbnail, if there is one."""
        side = len(recorded)
        cells, known = self.cells(side)
        warp, mask = np.eye(2, 3, dtype=np.float32), known.astype(np.uint8)
        stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-3
        try:
            wanted, seen = (_relief(each, known, 3) for each in (recorded, cells))
            cv2.findTransformECC(wanted, seen, warp, cv2.MOTION_AFFINE, stop, mask, 1)
        except cv2.error:  # That is how it says that it did not converge.
            return self
        to_shares = _from_cells(side)
        return self._moved(to_shares @ np.vstack([warp, [0, 0, 1]]) @ np.linalg.inv(to_shares))

    def nudged(self, seen: Array, expected: Array, weights: Array) -> Self:
        """Moved by one step of Gauss and Newton, towards where its cells are as expected."""
        side = len(seen)
        y, x = (np.mgrid[:side, :side] + 0.5) / side
        down, across = np.gradient(side * (seen + expected) @ LUMA / 2)
        outwards = -x * across - y * down
        slopes = [each * term for each in (across, down, outwards) for term in (x, y, 1)]
        jacobian = np.stack(slopes[:8]).reshape(8, -1)
        weighted = jacobian * weights.ravel()
        normal, error = weighted @ jacobian.T, (expected - seen) @ LUMA
        damping = (1e-5 * np.trace(normal) + 1e4) * np.eye(8)
        step = np.linalg.solve(normal + damping, weighted @ error.ravel())
        return self._moved(np.eye(3) + np.append(step, 0).reshape(3, 3))

    def _moved(self, step: NDArray[np.floating]) -> Self:
        furthest = np.abs(cv2.perspectiveTransform(CORNERS[None], step) - CORNERS).max()
        if not furthest < MOST_CORRECTION:
            return self
        return type(self)(self.pixels, (self.homography @ step).astype(np.float32))
