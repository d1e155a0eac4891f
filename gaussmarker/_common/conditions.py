"""The edits that a mark is measured under, and their strengths."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gaussmarker._common import edits
from gaussmarker._common.edits import Edit


@dataclass(frozen=True)
class Distortion:
    """A kind of edit at its `standard` strength, which is the paper's setting, and at `others`."""

    name: str
    unit: str
    make: Callable[[float], Edit]
    standard: float
    others: tuple[float, ...]


def distortions(side: int) -> list[Distortion]:
    """The eight, for images of this shorter side. Only the blur has a size in pixels."""
    sigma = max(side / 128, 0.5)
    return [
        Distortion("rotate", "degrees", edits.rotate, 75, (10, 135)),
        Distortion("JPEG", "quality", partial(edits.compress, "JPEG"), 25, (10, 75)),
        Distortion("crop", "area kept", edits.crop, 0.75, (0.5, 0.35)),
        Distortion("drop", "share of the side", edits.drop, 0.8, (0.5, 0.9)),
        Distortion("blur", "σ in pixels", edits.blur, sigma, (2 * sigma, 4 * sigma)),
        Distortion("salt and pepper", "share of pixels", edits.salt_and_pepper, 0.05, (0.15, 0.3)),
        Distortion("noise", "σ", edits.noise, 0.05, (0.1, 0.2)),
        Distortion("brightness", "largest factor", edits.brighten, 6, (2, 12)),
    ]


EVERYDAY = {
    "mirror": edits.mirror(),
    "off-centre crop to 75%": edits.crop(0.75, corner=True),
    "WebP 75": edits.compress("WEBP", 75),
    "caption bar": edits.caption_bar(),
    "screenshot with a border": edits.screenshot(),
    "resize to 75%, then JPEG 75": edits.chain(edits.resize(0.75), edits.compress("JPEG", 75)),
}
