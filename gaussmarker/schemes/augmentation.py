"""Random edits to train on. Pictures are (B, 3, h, w) in [-1, 1]; sizes are shares of their side."""

import io
import math
from collections.abc import Callable, Iterator

import kornia
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from gaussmarker._common.images import encode_image
from gaussmarker._common.pixels import to_images, to_pixels

_RESAMPLINGS = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS


def _uniform(draws: Generator, low: float, high: float, *shape: int) -> Tensor:
    return torch.from_numpy(draws.uniform(low, high, shape)).float()


def _blur(pixels: Tensor, draws: Generator) -> Tensor:
    scale = max(1, min(pixels.shape[2:]) // 160)
    sigma = scale * _uniform(draws, 0.3, 1.5, len(pixels), 1).expand(-1, 2)
    return kornia.filters.gaussian_blur2d(pixels, 8 * scale + 1, sigma)


def _brighten(pixels: Tensor, draws: Generator) -> Tensor:
    return ((pixels + 1) * _uniform(draws, -1.2, 2, len(pixels), 1, 1, 1).exp() - 1).clamp(max=1)


def _add_noise(pixels: Tensor, draws: Generator) -> Tensor:
    noise = torch.from_numpy(draws.standard_normal(pixels.shape, np.float32))
    return pixels + _uniform(draws, 0, 0.26, len(pixels), 1, 1, 1) * noise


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
    """A real codec, often on a smaller copy as sites make, which is enlarged as the detector would."""
    decoded = []
    for picture in to_images(pixels):
        scale = draws.uniform(0.55, 1) if draws.random() < 0.35 else 1
        size = round(picture.width * scale), round(picture.height * scale)
        small = picture.resize(size, _RESAMPLINGS[draws.integers(len(_RESAMPLINGS))])
        lowest = 8 if scale == 1 else 40
        quality = round(lowest * (95 / lowest) ** draws.random())
        data = encode_image(small, "WEBP" if draws.random() < 0.1 else "JPEG", quality=quality)
        decoded.append(Image.open(io.BytesIO(data)).resize(picture.size, Image.Resampling.LANCZOS))
    return to_pixels(decoded)


# Each edit in the order that it is applied, with the share of pictures that get it.
_EDITS: tuple[tuple[Callable[[Tensor, Generator], Tensor], float], ...] = (
    (_blur, 0.1),
    (_brighten, 0.1),
    (_add_noise, 0.18),
    (_compress, 0.42),
    (_speckle, 0.05),
    (_cover, 0.07),
)


def move(
    pixels: Tensor, noise: Tensor, draws: Generator, most_zoom: float = 1.45
) -> tuple[Tensor, Tensor]:
    """Rotate, zoom and shift the pictures, and their noise with them."""
    count, _, height, width = pixels.shape
    angle = _uniform(draws, -math.pi, math.pi, count) * (_uniform(draws, 0, 1, count) < 0.5)
    shrink = 1 / _uniform(draws, 0.8, most_zoom, count)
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
        pixels[rows], noise[rows] = move(pixels[rows], noise[rows], draws)
    for edit, share in _EDITS:
        if len(rows := some(share)):
            pixels[rows] = edit(pixels[rows], draws)
    return to_pixels(to_images(pixels)), noise


def each_edit(pixels: Tensor, noise: Tensor, draws: Generator) -> Iterator[tuple[Tensor, Tensor]]:
    """All the pictures and their noise under `damage`, and then under each kind of edit alone."""
    yield damage(pixels, noise, draws)
    moved, moved_noise = move(pixels, noise, draws)
    yield to_pixels(to_images(moved)), moved_noise
    for edit, _ in _EDITS:
        yield to_pixels(to_images(edit(pixels, draws))), noise
