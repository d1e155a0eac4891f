"""The poses that are searched. They depend on a picture's aspect alone.

A pose is a matrix A (2, 2). The picture's point u shows the generated image's point A u + t, both
as (down, right) from the centre, in shares of the sides. So the field's wave k has the frequency
Aᵀ k in the picture.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import torch
from torch import Tensor

from gaussmarker.types import Outline, Pose, Size

# Being half a step off, in both of a pose's parameters, costs a third of the inner band's z.
STEP = 0.04
# The share of the generated image that a crop keeps, at the least.
LEAST_AREA = 0.5
# The same in a thorough search, whose steps are shorter since so small a part has little to spare.
SMALLEST_AREA, FINE_STEP = 0.24, 0.025
# The step among such crops in the usual search of a mark in the pixels.
SMALL_STEP = 0.033
# How much longer than the image a side may be, by bars or a border.
MOST_BORDER = 1.3
# Longer pictures are searched with their sides upright, since the angles grow with the aspect.
MOST_ASPECT = 3.0
# As it is, after a half turn, and mirrored each way. They multiply a pose from the left.
FLIPS = torch.tensor([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]).diag_embed()
# Every way to lay a whole picture on the grid, the upright one first.
WHOLE = torch.cat([FLIPS, FLIPS.flip(2)])


@dataclass(frozen=True)
class PoseGrid:
    """Poses of two parameters, at `points` (P, 2) that lie `steps` (P, 2) apart. Each has 4 flips."""

    matrices: Callable[[Tensor], Tensor]
    points: Tensor
    steps: Tensor


def _rotations(angles: Tensor) -> Tensor:
    """What undoes each counter-clockwise turn."""
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([cos, sin, -sin, cos], dim=-1).unflatten(-1, (2, 2))


def _sides(log_aspect: Tensor) -> Tensor:
    """The height and width (..., 2) of a rectangle of area 1."""
    return (log_aspect[..., None] * torch.tensor([-0.5, 0.5])).exp()


def _on_its_side(sides: Tensor) -> Tensor:
    return sides.diag_embed().flip(-2)


def _turned(log_aspect: Tensor, points: Tensor) -> Tensor:
    """Turned by an angle within its own bounds, and cropped to a share of each side."""
    angle, share = points.unbind(-1)
    sides = _sides(log_aspect)
    return share[..., None, None] * _rotations(angle) * sides / sides[:, None]


def _bounds(points: Tensor) -> Tensor:
    """The height and width of the box around an image of some log aspect, turned by some angle."""
    return (_rotations(points[..., 0]).abs() @ _sides(points[..., 1])[..., None])[..., 0]


def _expanded(log_aspect: Tensor, points: Tensor) -> Tensor:
    """Turned on a picture that has grown to hold its corners, which changes the aspect."""
    sides = _sides(log_aspect) * _bounds(points).prod(-1, keepdim=True).sqrt()
    return _rotations(points[..., 0]) * sides[..., None, :] / _sides(points[..., 1])[..., None]


def _evenly(step: float, points: Tensor) -> tuple[Tensor, Tensor]:
    return points, torch.full_like(points, step)


@cache
def _crops() -> list[PoseGrid]:
    """Each side's share of the image's, upright or after a quarter turn."""
    step = 1.2 * STEP
    shares = 1 + step * torch.arange(-round(0.5 / step), round((MOST_BORDER - 1) / step) + 1)
    points = torch.cartesian_prod(shares, shares)
    low, high = points.aminmax(dim=1)
    cropped = (high <= 1) & (low * high >= LEAST_AREA - step)
    bordered = (low >= 1) & ((low == 1) | (high - low < 1.5 * step))
    grid = _evenly(step, points[cropped | bordered])
    return [PoseGrid(torch.diag_embed, *grid), PoseGrid(_on_its_side, *grid)]


def _angles(step: float) -> Tensor:
    count = math.ceil(math.pi / step)
    return torch.arange(count) * math.pi / count


def _turned_crops(log_aspect: float, largest: float, least: float, step: float) -> PoseGrid:
    """Any angle, for crops that keep these shares of the area."""
    turn = step / math.sqrt(math.cosh(2 * log_aspect))  # A long picture's ends move further.
    shares = torch.arange(math.sqrt(largest), math.sqrt(least) - step / 2, -step).tolist()
    rows = [torch.cartesian_prod(_angles(turn / each), torch.tensor([each])) for each in shares]
    points = torch.cat(rows)
    steps = torch.stack([turn / points[:, 1], torch.full([len(points)], step)], dim=1)
    return PoseGrid(partial(_turned, torch.tensor(log_aspect)), points, steps)


@lru_cache(maxsize=32)
def _turns(log_aspect: float) -> list[PoseGrid]:
    own, turned = torch.tensor(log_aspect), _turned_crops(log_aspect, 1, LEAST_AREA, STEP)

    # The picture's aspect allows one aspect of the image at each angle, and near 45° a range of them.
    reach = math.ceil(math.log(MOST_ASPECT) / STEP)
    points = torch.cartesian_prod(_angles(0.8 * STEP), STEP * torch.arange(-reach, reach + 1))
    steps = torch.tensor([0.8 * STEP, STEP]).expand_as(points)
    corners = points[:, None] + steps[:, None] * torch.cartesian_prod(
        *[torch.tensor([-0.5, 0.5])] * 2
    )
    low, high = _bounds(corners).log().diff()[..., 0].aminmax(dim=1)
    fits = (low <= log_aspect + 0.002) & (high >= log_aspect - 0.002)
    return [turned, PoseGrid(partial(_expanded, own), points[fits], steps[fits])]


def grids_for(picture: Size) -> list[PoseGrid]:
    log_aspect = round(math.log(picture.width / picture.height), 3)
    return _crops() + (_turns(log_aspect) if abs(log_aspect) <= math.log(MOST_ASPECT) else [])


@cache
def _small_crops(step: float) -> PoseGrid:
    """Upright crops under `LEAST_AREA`, at any aspect."""
    shares = torch.arange(1, SMALLEST_AREA, -step)
    points = torch.cartesian_prod(shares, shares)
    areas = points.prod(1)
    kept = points[(areas >= SMALLEST_AREA - FINE_STEP) & (areas <= LEAST_AREA)]
    return PoseGrid(torch.diag_embed, *_evenly(step, kept))


def with_small_crops(picture: Size) -> list[PoseGrid]:
    """For a mark in the pixels, whose restorer sees enough of it in a small crop or a trimmed logo."""
    return [*grids_for(picture), _small_crops(SMALL_STEP)]


def small_crops_for(picture: Size) -> list[PoseGrid]:
    """Crops under `LEAST_AREA`: upright at any aspect, or turned."""
    log_aspect = math.log(picture.width / picture.height)
    grids = [_small_crops(FINE_STEP)]
    if abs(log_aspect) <= math.log(MOST_ASPECT):
        grids.append(_turned_crops(log_aspect, LEAST_AREA, SMALLEST_AREA, FINE_STEP))
    return grids


def described(matrix: Tensor, picture: Size) -> Pose:
    down, right = (matrix.inverse()[:, 0] * torch.tensor(picture[::-1])).tolist()
    degrees, area = round(math.degrees(math.atan2(right, down)), 1), float(matrix.det())
    return Pose(round(180 - (180 - degrees) % 360, 1), round(abs(area) ** -0.5, 3), area < 0)


def outline_of(matrix: Tensor, offset: Tensor) -> Outline:
    """The generated image's corners in the picture, for the pose A u + offset."""
    corners = torch.tensor([[-0.5, -0.5], [-0.5, 0.5], [0.5, 0.5], [0.5, -0.5]])
    return tuple((x, y) for y, x in ((corners - offset) @ matrix.inverse().T + 0.5).tolist())
