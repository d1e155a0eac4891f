"""Nudge a picture's pixels towards its field until it meets the margin, where the eye misses it."""

import math
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from gaussmarker._common.images import read_image
from gaussmarker._common.pixels import to_pixels
from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES
from gaussmarker.schemes.pilot.v2.pixels.margin import (
    Margin,
    compressed_sizes,
    measured_copy,
    observed_planes,
)
from gaussmarker.schemes.pilot.v2.reading.views import (
    COLOURS,
    lowpass,
    planes_of,
    scaled_for_reading,
)
from gaussmarker.types import Size

LEVEL = 1 / 127.5
# The most that a flat place may change, in 8-bit levels, and how much more for each level of texture.
FLAT_LIMIT, MASKING, MOST_LIMIT = 1.3, 1.0, 12
# Blotches of colour show sooner than those of brightness, and green and magenta soonest.
PLANE_USE = torch.tensor([1.0, 0.6, 0.4])[:, None, None]
# Aims beyond the margin are given up once the change uses this much of its limits.
FURTHER_USE = 0.5
# No top-up goes below this PSNR. A picture that would need more is reported instead.
LEAST_PSNR = 38
# A file's own codec or size may take a part, so each further round aims this much higher.
ROUNDS, RAISE, LOOSEN = 3, 1.06, 1.3
# A step aims this far past each margin, in z, or the steps would shrink without reaching it.
STEPS, AIM = 10, 0.4
MOST_STEP = 0.6 * LEVEL


def _smooth(values: Tensor, size: int) -> Tensor:
    return F.avg_pool2d(values, size, 1, size // 2, count_include_pad=False)


def limits_of(pixels: Tensor) -> Tensor:
    """How far each place (1, h, w) of pixels (3, h, w) can change unseen.

    Texture hides a change, but an edge does not hide one beside it. So a place counts as textured
    only as far as its quietest neighbour is.
    """
    grey = pixels.mean(0, keepdim=True) / LEVEL
    texture = _smooth((grey - _smooth(grey, 5)).square(), 3).sqrt()
    quietest = -F.max_pool2d(-texture, 5, 1, 2)
    return LEVEL * (FLAT_LIMIT + MASKING * _smooth(quietest, 3)).clamp(max=MOST_LIMIT)


def _applied(picture: Image.Image, change: Tensor, dither: NDArray[np.float32]) -> Image.Image:
    """Add a change (3, h, w) to the stored values. Rounding at random keeps parts of a level."""
    bands = list(picture.split())
    for index, plane in enumerate(change[:1] if picture.mode.startswith("L") else change):
        enlarged = Image.fromarray(plane.numpy() / LEVEL).resize(
            picture.size, Image.Resampling.BICUBIC
        )
        levels = np.floor(np.asarray(enlarged) + dither) + bands[index]
        bands[index] = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
    changed = Image.merge(picture.mode, bands)
    changed.info = dict(picture.info)
    return changed


def _dither(picture: Image.Image) -> NDArray[np.float32]:
    return np.random.default_rng(0).random(picture.size[::-1], np.float32)


def _through_jpeg(planes: Tensor, picture: Size) -> Tensor:
    """Roughly what is left of a faint change: of its colour, only the mean of each 16 pixels."""
    _, height, width = planes.shape
    blocks = lowpass(planes[1:], min(height, picture.height // 16), min(width, picture.width // 16))
    return torch.cat([planes[:1], lowpass(blocks, height, width)])


def top_ups(picture: Image.Image, margin: Margin) -> Iterator[Image.Image]:
    """Ever stronger copies of a picture in RGB or grey, which keep its alpha and its profile.

    The change is a pattern on the field's grid, softly clipped to each place's limit. It follows
    the gradient of what the margin lacks, in steps that would just close the gap, so it stops there.
    What is lacking is measured on real pixels and a real JPEG; only the gradient is modelled.
    """
    copy = measured_copy(picture)
    size, dither = Size(*copy.size), _dither(copy)
    pixels = to_pixels([scaled_for_reading(read_image(copy))])[0]
    _, height, width = pixels.shape
    limits, opacity = limits_of(pixels), torch.ones(1, 1, 1)
    if copy.mode.endswith("A"):
        opacity = torch.tensor(np.array(copy.getchannel("A").resize((width, height))))[None] / 255
    use = (
        PLANE_USE * (torch.arange(PLANES) == 0)[:, None, None] if copy.mode[0] == "L" else PLANE_USE
    )
    pattern = torch.zeros(PLANES, min(height, GRID), min(width, GRID))

    def change_of(pattern: Tensor) -> Tensor:
        free = torch.einsum("pc,phw->chw", COLOURS, lowpass(use * pattern, height, width))
        return limits * (free / limits).tanh() * (opacity > 0)

    @torch.enable_grad()
    def next_step(scale: float) -> Tensor | None:
        change = change_of(trial := pattern.clone().requires_grad_())
        planes = planes_of((pixels + opacity * change).clamp(-1, 1))
        jpegs = (_through_jpeg(planes, each) for each in compressed_sizes(size).values())
        modelled = torch.stack([planes, *jpegs])
        real = observed_planes(read_image(_applied(copy, change.detach(), dither)))
        observed = real + (modelled - modelled.detach())
        surpluses = margin.surpluses(observed, size, scale)
        if scale == 1 and (change / limits).square().mean() < FURTHER_USE**2:
            surpluses = torch.cat([surpluses, margin.further_surpluses(observed, size)])
        lacking = (AIM - surpluses).relu().square().sum()
        if surpluses.min() >= 0:
            return None
        [slope] = torch.autograd.grad(lacking, trial)
        step = -2 * lacking.detach() / (slope.square().sum() + 1e-12) * slope
        return step * min(1, MOST_STEP / (float(step.square().mean().sqrt()) + 1e-12))

    for turn in range(ROUNDS):
        for _ in range(STEPS):
            if (step := next_step(RAISE**turn)) is None:
                break
            if _psnr(change_of(pattern + step)) < LEAST_PSNR:
                yield _applied(picture, change_of(pattern), _dither(picture))
                return
            pattern += step
        yield _applied(picture, change_of(pattern), _dither(picture))
        if step is not None:  # The limits held it back.
            limits = LOOSEN * limits


def _psnr(change: Tensor) -> float:
    return 10 * math.log10(4 / (float(change.square().mean()) + 1e-12))
