"""Undo a pose: find the canvas that was marked, in an estimate of the noise or in the picture."""

import math

import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.pixels import to_pixels
from gaussmarker.types import Outline, Size


def unwarp(
    estimate: Tensor,
    extent: tuple[int, int],
    canvas: tuple[int, int],
    poses: Tensor,
    grid: tuple[int, int],
    offset: tuple[float, float] = (0.0, 0.0),
    mode: str = "bilinear",
) -> Tensor:
    """Sample the canvas under each pose, with 0 where the estimate does not cover it.

    The canvas's point u, measured in noise cells from its centre, lies at
    zoom * R(angle) * M * (u + offset) from the estimate's centre.

    Args:
        estimate: (C, h, w), at any resolution.
        extent: The estimate's height and width in noise cells.
        canvas: The marked noise's height and width.
        poses: (P, 3) rows of angle in radians, zoom, and -1 if mirrored or else 1.
        grid: The number of samples down and across the canvas.
        offset: Down and right, in noise cells.

    Returns:
        (P, C, *grid)
    """
    angle, zoom, mirror = poses[:, :, None, None].unbind(1)
    y, x = (
        ((torch.arange(count, device=poses.device) + 0.5) / count - 0.5) * size + shift
        for count, size, shift in zip(grid, canvas, offset, strict=True)
    )
    x, y, cos, sin = mirror * x, y[:, None], 2 * zoom * angle.cos(), 2 * zoom * angle.sin()
    across = cos / extent[1] * x + sin / extent[1] * y
    down = cos / extent[0] * y - sin / extent[0] * x
    points = torch.stack([across, down], dim=-1)
    sources = estimate.expand(len(poses), -1, -1, -1)
    return F.grid_sample(sources, points, mode=mode, align_corners=False)


def outline_of(
    picture: Size, canvas: Size, cell: int, pose: tuple[float, ...], offset: tuple[float, float]
) -> Outline:
    """The canvas's corners in a picture at its scale. `pose` and `offset` are as in `unwarp`."""
    angle, zoom, mirror = pose
    cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
    middle = [-(-side // cell) * cell / 2 for side in picture]
    corners = []
    for right, below in (-1, -1), (1, -1), (1, 1), (-1, 1):
        x = mirror * (right * canvas.width / 2 + offset[1] * cell)
        y = below * canvas.height / 2 + offset[0] * cell
        across, down = cos * x + sin * y + middle[0], cos * y - sin * x + middle[1]
        corners.append((across / picture.width, down / picture.height))
    return tuple(corners)


def rectified(picture: Image, outline: Outline, size: Size) -> tuple[Tensor, Tensor]:
    """The outlined pixels (3, h, w) in [-1, 1], and how far the picture covers each (1, h, w).

    What it does not cover takes the picture's mean colour.
    """
    pixels = to_pixels([picture])
    top_left, top_right, bottom_right, _ = torch.tensor(outline)
    affine = torch.stack(
        [top_right - top_left, bottom_right - top_right, top_left + bottom_right - 1], 1
    )
    grid = F.affine_grid(affine[None], [1, 1, size.height, size.width], align_corners=False)
    both = torch.cat([pixels, torch.ones_like(pixels[:, :1])], dim=1)
    layers = F.grid_sample(both, grid, "bicubic", align_corners=False)[0]
    return layers[:3] + (1 - layers[3:]) * pixels[0].mean((1, 2), keepdim=True), layers[3:]
