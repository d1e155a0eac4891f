"""From pictures back to estimates of their initial noise. Nothing here sees a key."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from gaussmarker.diffusion import Family
from gaussmarker.errors import ModelError

# Two steps over the schedule's first fifth recover as much as a full inversion does: later steps
# mostly add the model's own error.
INVERSION_STEPS = 2
INVERSION_DEPTH = 0.2
# The paper scheme reads the noise at its true scale, so its steps cover the whole schedule.
FULL_INVERSION_STEPS = 4


def to_pixels(images: Sequence[Image.Image]) -> Tensor:
    """RGB images of one size as (B, 3, h, w) in [-1, 1]."""
    return torch.from_numpy(np.array(images)).permute(0, 3, 1, 2) / 127.5 - 1


def to_images(pixels: Tensor) -> list[Image.Image]:
    """The inverse of `to_pixels`, rounding to 8 bits."""
    levels = ((pixels + 1) * 127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1)
    return [Image.fromarray(picture) for picture in levels.cpu().numpy()]


def fit(image: Image.Image, height: int, width: int) -> Image.Image:
    """Scale a picture, keeping its aspect, until it just fits the model's size."""
    scale = min(height / image.height, width / image.width)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS)


def observe(family: Family, pixels: Tensor, *, inversion: bool) -> Tensor:
    """Encode pictures (B, 3, h, w). With `inversion`, their inverted noise follows as more channels."""
    clean = family.encode(pixels)
    if not inversion:
        return clean
    return torch.cat([clean, invert(family, clean, INVERSION_STEPS, INVERSION_DEPTH)], dim=1)


def invert(family: Family, clean: Tensor, steps: int, depth: float) -> Tensor:
    inverted = family.invert(clean, steps, depth)
    if not inverted.isfinite().all():
        raise ModelError(f"{family.name} gave NaN or infinity; load it in float32.")
    return inverted


def observe_fitted(
    family: Family, images: Sequence[Image.Image], *, inversion: bool
) -> list[Tensor]:
    """`observe` pictures that `fit` the model's size, in one batch. Each keeps its own aspect."""
    _, rows, columns = family.noise_shape()
    cell = family.cell_pixels
    padded = [
        F.pad(
            to_pixels([image]),
            (0, columns * cell - image.width, 0, rows * cell - image.height),
            mode="replicate",
        )
        for image in images
    ]
    return [
        seen[:, : -(-image.height // cell), : -(-image.width // cell)]
        for seen, image in zip(
            observe(family, torch.cat(padded), inversion=inversion), images, strict=True
        )
    ]
