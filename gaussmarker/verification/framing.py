"""A picture laid in the frame of the image that it was made from, where its mark has a known place."""

import cv2
import numpy as np
from PIL import Image

from gaussmarker.schemes.known import FRAME, Framed
from gaussmarker.types import Outline
from gaussmarker.verification.comparing.alignment import CORNERS


def framed(picture: Image.Image, outline: Outline, halvings: int = 0) -> Framed:
    """`outline` is the image's corners, in shares of the picture.

    With `halvings`, it is warped to a larger frame and smoothed down, so that two pictures of
    unlike sizes are left with like blurs.
    """
    side = FRAME << halvings
    corners = np.multiply(outline, picture.size)
    scale = side / np.linalg.norm(corners - np.roll(corners, 1, 0), axis=1).min()
    if scale < 0.7:
        size = [max(1, round(scale * each)) for each in picture.size]
        picture = picture.resize(size, Image.Resampling.LANCZOS)
    # Halving keeps the even pixels, so the first pixel of every level has the same centre.
    frame = CORNERS * side - 0.5 * 2**halvings
    corners = np.multiply(outline, picture.size) - 0.5
    matrix = cv2.getPerspectiveTransform(frame, corners.astype(np.float32))
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    pixels = np.asarray(picture, np.float32)
    levels = cv2.warpPerspective(pixels, matrix, (side, side), None, flags, cv2.BORDER_REPLICATE)
    inside = cv2.warpPerspective(
        np.ones(pixels.shape[:2], np.float32), matrix, (side, side), None, cv2.WARP_INVERSE_MAP
    )
    for _ in range(halvings):
        levels, inside = cv2.pyrDown(levels), cv2.pyrDown(inside)
    return Framed(np.asarray(levels, np.float32), (inside > 0.9).astype(np.float32))
