"""From a picture to estimates of its field. Nothing here sees a key."""

import math
from functools import lru_cache

import torch
from PIL import Image
from torch import Tensor

from gaussmarker._common.pixels import LEVEL, to_pixels
from gaussmarker.schemes.detector import Scaling
from gaussmarker.schemes.pilot.v2.layout import GRID
from gaussmarker.schemes.whiten import cosines, whiten_keenly
from gaussmarker.types import Size

# The planes in terms of red, green and blue: brightness, and two differences of colour.
COLOURS = torch.nn.functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))
# A step of more than this between neighbouring cells is taken for an edge.
EDGE = 4 * LEVEL


def scaling_for(picture: Size) -> Scaling:
    """To twice the grid, so that rounding to 8 bits hides little of a sky's faint detail."""
    return Scaling(picture, Size(*(min(side, 2 * GRID) for side in picture)), reducing_gap=2)


@lru_cache(maxsize=64)
def _resizing(new: int, old: int, device: torch.device) -> Tensor:
    return (cosines(new)[:old].T @ cosines(old)[:new] * math.sqrt(new / old)).to(device)


def lowpass(values: Tensor, height: int, width: int) -> Tensor:
    """Resize (..., h, w) by keeping the cosines that both sizes have, which leaves no aliases."""
    rows, columns = values.shape[-2:]
    if (rows, columns) == (height, width):
        return values
    down, across = _resizing(height, rows, values.device), _resizing(width, columns, values.device)
    return down @ (values.contiguous() @ across.T)


def in_planes(pixels: Tensor) -> Tensor:
    return torch.einsum("pc,...chw->...phw", COLOURS.to(pixels), pixels)


def planes_of(pixels: Tensor, grid: int = GRID) -> Tensor:
    """Pixels (3, h, w) as planes on the grid. A side of fewer pixels has as many cells, no more."""
    return in_planes(lowpass(pixels, *(min(side, grid) for side in pixels.shape[1:])))


def _without_edges(planes: Tensor) -> Tensor:
    """The planes (3, h, w) whose slopes are nearest to these planes', once each is softly clipped.

    An edge holds little of the noise and most of the power, which a filter would smear over the
    quiet places around it. Clipping the slopes and solving Poisson's equation removes it first.
    """
    _, height, width = planes.shape
    divergence = torch.zeros_like(planes)
    for axis in 1, 2:
        slopes = planes.diff(dim=axis, append=planes.narrow(axis, -1, 1))
        slopes = slopes * (slopes.square().mean(0) + EDGE**2).rsqrt()
        divergence = divergence + slopes - slopes.roll(1, axis)
    down, across = cosines(height).to(planes), cosines(width).to(planes)
    rows, columns = (2 - 2 * (math.pi / n * torch.arange(n)).cos() for n in (height, width))
    curvature = (rows[:, None] + columns).clamp(min=1e-6).to(planes)
    return down.T @ (down @ -divergence @ across.T / curvature) @ across


def whitened(planes: Tensor) -> Tensor:
    """The estimate (3, h, w) of a picture's field that needs no training."""
    return whiten_keenly(_without_edges(planes))


def observed_in(pixels: Tensor) -> Tensor:
    """(6, h, w): the planes of scaled pixels, and then their whitening, which estimates the field."""
    planes = planes_of(pixels)
    return torch.cat([planes, whitened(planes)])


def observe(scaled: Image.Image) -> Tensor:
    return observed_in(to_pixels([scaled])[0])


def scaled_for_reading(picture: Image.Image) -> Image.Image:
    return scaling_for(Size(*picture.size)).fit(picture)
