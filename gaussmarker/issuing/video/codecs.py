"""The encoder for each codec that a video keeps, and its settings for a quality."""

import math
import os
from typing import NamedTuple

import numpy as np

# x264's constant rate factor at these qualities. The other encoders' follow from it.
FACTORS = {1: 45, 90: 18, 100: 8}
USUAL_FACTOR, FINEST_FACTOR = 18, 10
# A source with more bits for each pixel than this is finer than the usual factor would keep it.
USUAL_BITS = 0.25

os.environ.setdefault("SVT_LOG", "1")  # Else SVT-AV1 prints its settings.


class Encoding(NamedTuple):
    """An encoder, and its options that take the rate factor, times `scale`."""

    encoder: str
    factor_options: tuple[str, ...] = ("crf",)
    scale: float = 1
    options: tuple[tuple[str, str], ...] = ()

    def settings(self, factor: float) -> dict[str, str]:
        value = str(max(1, round(self.scale * factor)))
        return dict(self.options) | dict.fromkeys(self.factor_options, value)


ENCODINGS = {
    "h264": Encoding("libx264"),
    "hevc": Encoding(
        "libx265", scale=0.85, options=(("preset", "fast"), ("x265-params", "log-level=error"))
    ),
    "vp9": Encoding("libvpx-vp9", scale=0.85, options=(("cpu-used", "4"), ("row-mt", "1"))),
    "vp8": Encoding("libvpx", ("crf", "qmax"), 0.5, (("b", "100M"), ("qmin", "0"))),
    "av1": Encoding("libsvtav1", scale=0.85, options=(("preset", "8"),)),
    "mpeg4": Encoding("mpeg4", ("qmin", "qmax"), 0.11),
    "mjpeg": Encoding("mjpeg", ("qmin", "qmax"), 0.11),
    "prores": Encoding("prores", ()),
    "ffv1": Encoding("ffv1", ()),
}
# The encoder's profile for each of ProRes's tags.
PRORES_PROFILES = {"apco": "0", "apcs": "1", "apcn": "2", "apch": "3", "ap4h": "4", "ap4x": "5"}


def rate_factor(quality: int | None, bits_per_pixel: float) -> float:
    """For the user's quality, or else one that keeps about the source's. Six less doubles the size."""
    if quality:
        return float(np.interp(quality, [*FACTORS], [*FACTORS.values()]))
    return max(FINEST_FACTOR, USUAL_FACTOR - 6 * math.log2(max(1, bits_per_pixel / USUAL_BITS)))
