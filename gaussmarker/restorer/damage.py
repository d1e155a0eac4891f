"""Random edits to train on. Pictures are (B, 3, h, w) in [-1, 1]; sizes are shares of their side."""

import io
import math
from collections.abc import Callable

import kornia
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from gaussmarker.images import encode_image


def _uniform(draws: Generator, low: float, high: float, *shape: int) -> Tensor:
    return torch.from_numpy(draws.uniform(low, high, shape)).float()


def _levels(pixels: Tensor) -> Tensor:
    return ((pixels + 1) * 127.5).round().clamp(0, 255)


def _blur(pixels: Tensor, draws: Generator) -> Tensor:
    sigma = _uniform(draws, 0.3, 1.5, len(pixels), 1).expand(-1, 2)
    return kornia.filters.gaussian_blur2d(pixels, 9, sigma)


def _brighten(pixels: Tensor, draws: Generator) -> Tensor:
    return ((pixels + 1) * _uniform(draws, -1.2, 2, len(pixels), 1, 1, 1).exp() - 1).clamp(max=1)


def _add_noise(pixels: Tensor, draws: Generator) -> Tensor:
    noise = torch.from_numpy(draws.standard_normal(pixels.shape, np.float32))
    return pixels + _uniform(draws, 0, 0.18, len(pixels), 1, 1, 1) * noise


def _speckle(pixels: Tensor, draws: Generator) -> Tensor:
    """Salt and pepper, in whole pixels or in each channel alone."""
    chance = _uniform(draws, 0, 1, len(pixels), int(draws.choice([1, 3])), *pixels.shape[2:])
    share = _uniform(draws, 0, 0.06, len(pixels), 1, 1, 1)
    return torch.where(chance < share, -1, torch.where(chance > 1 - share, 1, pixels))


def _cover(pixels: Tensor, draws: Generator) -> Tensor:
    covered = pixels.clone()
    for picture in covered:
        extent = np.array(picture.shape[1:])
        size = (extent * draws.uniform(0.2, 0.9, draws.choice([1, 2]))).astype(int)
        top, left = draws.integers(extent - size + 1)
        picture[:, top : top + size[0], left : left + size[1]] = draws.choice([-1, -1, 0, 1])
    return covered


def _compress(pixels: Tensor, draws: Generator) -> Tensor:
    decoded = []
    for picture in _levels(pixels).byte().permute(0, 2, 3, 1).numpy():
        codec = "WEBP" if draws.random() < 0.1 else "JPEG"
        quality = round(15 * 6.3 ** draws.random())  # From 15 to 95, mostly low.
        data = encode_image(Image.fromarray(picture), codec, quality=quality)
        decoded.append(np.array(Image.open(io.BytesIO(data))))
    return torch.from_numpy(np.stack(decoded)).permute(0, 3, 1, 2) / 127.5 - 1


# Each edit in the order that it is applied, with the share of pictures that get it.
_EDITS: tuple[tuple[Callable[[Tensor, Generator], Tensor], float], ...] = (
    (_blur, 0.1),
    (_brighten, 0.1),
    (_add_noise, 0.14),
    (_compress, 0.33),
    (_speckle, 0.05),
    (_cover, 0.07),
)


def _move(pixels: Tensor, noise: Tensor, draws: Generator) -> tuple[Tensor, Tensor]:
    """Rotate, zoom and shift the pictures, and their noise with them."""
    count, _, height, width = pixels.shape
    angle = _uniform(draws, -math.pi, math.pi, count) * (_uniform(draws, 0, 1, count) < 0.5)
    shrink = 1 / _uniform(draws, 0.8, 1.45, count)
    shift = _uniform(draws, -1, 1, count, 2) * (1 - shrink).abs()[:, None]
    cos, sin = shrink * angle.cos(), shrink * angle.sin()
    rows = [cos, -sin * height / width, shift[:, 0], sin * width / height, cos, shift[:, 1]]
    affine = torch.stack(rows, dim=1).view(count, 2, 3)

    def warp(values: Tensor, mode: str) -> Tensor:
        grid = F.affine_grid(affine, list(values.shape), align_corners=False)
        return F.grid_sample(values, grid, mode, align_corners=False)

    mode = str(draws.choice(["bilinear", "bilinear", "bicubic", "nearest"]))
    backdrop = float(draws.choice([-1, -1, -1, 1]))
    return warp(pixels - backdrop, mode) + backdrop, warp(noise, "bicubic")


def damage(pixels: Tensor, noise: Tensor, draws: Generator) -> tuple[Tensor, Tensor]:
    """Edit each picture at random, and move its noise (B, C, H, W) wherever the picture moves."""
    pixels, noise = pixels.clone(), noise.clone()

    def some(share: float) -> Tensor:
        return torch.from_numpy(np.flatnonzero(draws.random(len(pixels)) < share))

    if len(rows := some(0.25)):
        pixels[rows], noise[rows] = _move(pixels[rows], noise[rows], draws)
    for edit, share in _EDITS:
        if len(rows := some(share)):
            pixels[rows] = edit(pixels[rows], draws)
    return _levels(pixels) / 127.5 - 1, noise
