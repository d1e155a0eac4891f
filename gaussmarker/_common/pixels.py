"""Pictures as tensors, and back."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

# One step of 8 bits.
LEVEL = 1 / 127.5


def to_pixels(images: Sequence[Image.Image]) -> Tensor:
    """RGB images of one size as (B, 3, h, w) in [-1, 1]."""
    return torch.from_numpy(np.array(images)).permute(0, 3, 1, 2) / 127.5 - 1


def to_levels(changes: Tensor) -> NDArray[np.float32]:
    """Changes (B, 3, h, w) to such pixels as (B, h, w, 3), in 8-bit levels."""
    return (changes.detach() / LEVEL).permute(0, 2, 3, 1).contiguous().cpu().numpy()


def to_images(pixels: Tensor) -> list[Image.Image]:
    """The inverse of `to_pixels`, rounding to 8 bits."""
    levels = ((pixels + 1) * 127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1)
    return [Image.fromarray(picture) for picture in levels.cpu().numpy()]
