"""From pictures back to estimates of their initial noise. Nothing here sees a key."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from gaussmarker.diffusion import Family

# Two steps over the schedule's first fifth recover as much as a full inversion does: later steps
# mostly add the model's own error.
INVERSION_STEPS = 2
INVERSION_DEPTH = 0.2


def to_pixels(images: Sequence[Image.Image]) -> Tensor:
    """RGB images of one size as (B, 3, h, w) in [-1, 1]."""
    return torch.from_numpy(np.array(images)).permute(0, 3, 1, 2) / 127.5 - 1


def fit(image: Image.Image, height: int, width: int) -> Image.Image:
    """Scale a picture, keeping its aspect, until it just fits the model's size."""
    scale = min(height / image.height, width / image.width)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS)


def invert(
    family: Family,
    images: Sequence[Image.Image],
    steps: int = INVERSION_STEPS,
    depth: float = INVERSION_DEPTH,
) -> list[Tensor]:
    """Invert pictures that `fit` the model's size, in one batch. Each result is (C, h, w)."""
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
    inverted = family.invert(family.encode(torch.cat(padded)), steps, depth)
    return [
        noise[:, : -(-image.height // cell), : -(-image.width // cell)]
        for noise, image in zip(inverted, images, strict=True)
    ]
