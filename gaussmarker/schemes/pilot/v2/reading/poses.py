"""The poses that are searched. They depend on a picture's aspect alone.

A pose is a matrix A (2, 2). The picture's point u shows the generated image's point A u + t, both
as (down, right) from the centre, in shares of the sides. So the field's wave k has the frequency
Aᵀ k in the picture.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import torch
from torch import Tensor

from gaussmarker.types import Outline, Pose, Size

# Being half a step off, in both of a grid's parameters, costs a third of the inner band's z.
STEP = 0.04
# The share of the generated image that a crop keeps, at the least, if it is turned by any angle.
LEAST_AREA = 0.5
# The same in a thorough search, whose steps are shorter since so small a part has little to spare.
SMALLEST_AREA, FINE_STEP = 0.24, 0.025
# The step among such crops in the usual search of a mark in the pixels.
SMALL_STEP = 0.033
# A crop of any shape may be tilted by this many degrees, and keep this share of the area.
MOST_TILT, LEAST_TILTED_AREA = 15, 0.35
# How far such a crop may reach past the image, so that it shows some of the empty corners.
OVERHANG = 1.15
# Tilted crops have three parameters, so they are first tried at long steps.
ROUGH_STEP = 0.072
# A crop that keeps one side whole may keep this share of the other, as 3:1 does of a 2:3 image.
NARROWEST_STRIP = 0.2
# How much longer than the image a side may be, by bars or a border.
MOST_BORDER = 1.3
# Longer pictures are searched with their sides upright, since the angles grow with the aspect.
MOST_ASPECT = 3.0
# As it is, after a half turn, and mirrored each way. They multiply a pose from the left.
FLIPS = torch.tensor([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]).diag_embed()
# Every way to lay a whole picture on the grid, the upright one first.
WHOLE = torch.cat([FLIPS, FLIPS.flip(2)])
# Four of a cube's corners, in rough steps. With those of its neighbours, they pack space closely.
SUBDIVISION = torch.tensor([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / 4


@dataclass(frozen=True, eq=False)
class PoseGrid:
    """The poses that a search of one picture starts from. Each has 4 flips.

    Attributes:
        poses: (P, 2, 2) those that are all tried.
        rough: (R, 2, 2) those that each stand for their `SUBDIVISION`, of which few are tried.
    """

    log_aspect: float
    poses: Tensor
    rough: Tensor

    @property
    def count(self) -> int:
        return len(FLIPS) * (len(self.poses) + len(SUBDIVISION) * len(self.rough))

    def axes(self, poses: Tensor) -> Tensor:
        """The unit changes (P, 3, 2, 2) to poses (P, 2, 2): in a crop's height, width and angle."""
        aspect = math.exp(self.log_aspect)
        rows = poses[:, None] * torch.eye(2)[..., None]
        turn = poses @ torch.tensor([[0, aspect], [-1 / aspect, 0]])
        changes = torch.cat([rows, turn[:, None]], dim=1)
        return changes / torch.linalg.matrix_norm(changes, keepdim=True)

    def subdivided(self, rough: Tensor) -> Tensor:
        return moved(rough, self.axes(rough), ROUGH_STEP * SUBDIVISION).flatten(0, 1)


def moved(poses: Tensor, axes: Tensor, moves: Tensor) -> Tensor:
    """Poses (P, 2, 2) after each of the moves (M, 3) along their axes: (P, M, 2, 2)."""
    return poses[:, None] + torch.einsum("ma,paij->pmij", moves, axes)


def _rotations(angles: Tensor) -> Tensor:
    """What undoes each counter-clockwise turn."""
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([cos, sin, -sin, cos], dim=-1).unflatten(-1, (2, 2))


def _sides(log_aspect: Tensor) -> Tensor:
    """The height and width (..., 2) of a rectangle of area 1."""
    return (log_aspect[..., None] * torch.tensor([-0.5, 0.5])).exp()


def _turned(log_aspect: float, angles: Tensor, shares: Tensor) -> Tensor:
    """Turned by angles (P,), and cropped to shares (P, 2) of the height and the width."""
    sides = _sides(torch.tensor(log_aspect))
    return shares[..., None] * _rotations(angles) * sides / sides[:, None]


def _bounds(points: Tensor) -> Tensor:
    """The height and width of the box around an image of some log aspect, turned by some angle."""
    return (_rotations(points[..., 0]).abs() @ _sides(points[..., 1])[..., None])[..., 0]


def _angles(step: float) -> Tensor:
    count = math.ceil(math.pi / step)
    return torch.arange(count) * math.pi / count


@cache
def _crops() -> Tensor:
    """Each side's share of the image's, upright or after a quarter turn."""
    step = 1.2 * STEP
    shares = 1 + step * torch.arange(-round(0.5 / step), round((MOST_BORDER - 1) / step) + 1)
    points = torch.cartesian_prod(shares, shares)
    low, high = points.aminmax(dim=1)
    cropped = (high <= 1) & (low * high >= LEAST_AREA - step)
    bordered = (low >= 1) & ((low == 1) | (high - low < 1.5 * step))
    upright = points[cropped | bordered].diag_embed()
    return torch.cat([upright, upright.flip(-2)])


@cache
def _small_crops(step: float) -> Tensor:
    """Upright crops under `LEAST_AREA`, at any aspect."""
    shares = torch.arange(1, SMALLEST_AREA, -step)
    points = torch.cartesian_prod(shares, shares)
    areas = points.prod(1)
    return points[(areas >= SMALLEST_AREA - FINE_STEP) & (areas <= LEAST_AREA)].diag_embed()


@cache
def _strips() -> Tensor:
    """Upright crops under `LEAST_AREA` that keep all of one side, or nearly."""
    across = torch.arange(NARROWEST_STRIP, LEAST_AREA, SMALL_STEP)
    points = torch.cartesian_prod(torch.tensor([1, 1 - STEP]), across)
    return torch.cat([points, points.flip(1)]).diag_embed()


def _turned_crops(log_aspect: float, largest: float, least: float, step: float) -> Tensor:
    """Any angle, for crops of the image's own shape that keep these shares of the area."""
    turn = step / math.sqrt(math.cosh(2 * log_aspect))  # A long picture's ends move further.
    shares = torch.arange(math.sqrt(largest), math.sqrt(least) - step / 2, -step).tolist()
    rows = [torch.cartesian_prod(_angles(turn / each), torch.tensor([each])) for each in shares]
    points = torch.cat(rows)
    return _turned(log_aspect, points[:, 0], points[:, 1:])


def _expanded(log_aspect: float) -> Tensor:
    """Turned on a picture that has grown to hold its corners, which changes the aspect.

    The picture's aspect allows one aspect of the image at each angle, and near 45° a range of them.
    """
    reach = math.ceil(math.log(MOST_ASPECT) / STEP)
    points = torch.cartesian_prod(_angles(0.8 * STEP), STEP * torch.arange(-reach, reach + 1))
    corners = torch.cartesian_prod(*[torch.tensor([-0.5, 0.5])] * 2) * torch.tensor([0.8, 1]) * STEP
    low, high = _bounds(points[:, None] + corners).log().diff()[..., 0].aminmax(dim=1)
    points = points[(low <= log_aspect + 0.002) & (high >= log_aspect - 0.002)]
    sides = _sides(torch.tensor(log_aspect)) * _bounds(points).prod(-1, keepdim=True).sqrt()
    return _turned(log_aspect, points[:, 0], sides / _sides(points[:, 1]))


def _tilted_crops(log_aspect: float) -> Tensor:
    """Crops of any shape from an image that was tilted, at rough steps."""
    line = torch.arange(1 - ROUGH_STEP / 4, LEAST_TILTED_AREA, -ROUGH_STEP)
    shares = torch.cartesian_prod(line, line)
    image_aspects = log_aspect + (shares[:, 0] / shares[:, 1]).log()
    is_large = (shares + ROUGH_STEP / 4).prod(1) >= LEAST_TILTED_AREA
    aspect, found = math.exp(log_aspect), [torch.empty(0, 2, 2)]
    for each in shares[is_large & (image_aspects.abs() <= math.log(MOST_ASPECT))]:
        turn = ROUGH_STEP / math.hypot(each[0] * aspect, each[1] / aspect)
        reach = round(math.radians(MOST_TILT) / turn)
        found.append(_turned(log_aspect, turn * torch.arange(-reach, reach + 1), each))
    poses = torch.cat(found)
    return poses[poses.abs().sum(2).amax(1) <= OVERHANG]


def _log_aspect(picture: Size) -> float:
    return round(math.log(picture.width / picture.height), 3)


@lru_cache(maxsize=32)
def _usual(log_aspect: float, has_small_crops: bool) -> PoseGrid:
    poses = [_crops(), _strips()]
    if has_small_crops:
        poses.append(_small_crops(SMALL_STEP))
    if abs(log_aspect) <= math.log(MOST_ASPECT):
        poses += [_turned_crops(log_aspect, 1, LEAST_AREA, STEP), _expanded(log_aspect)]
    return PoseGrid(log_aspect, torch.cat(poses), _tilted_crops(log_aspect))


def grid_for(picture: Size) -> PoseGrid:
    return _usual(_log_aspect(picture), False)


def with_small_crops(picture: Size) -> PoseGrid:
    """For a mark in the pixels, whose restorer sees enough of it in a small crop or a trimmed logo."""
    return _usual(_log_aspect(picture), True)


@lru_cache(maxsize=32)
def upright_crops_for(picture: Size) -> PoseGrid:
    """The few that a video's editor makes, which turns nothing."""
    crops = _crops()
    poses = [crops[crops[:, 0, 0] > 0], _strips(), _small_crops(STEP)]
    return PoseGrid(_log_aspect(picture), torch.cat(poses), torch.empty(0, 2, 2))


@lru_cache(maxsize=32)
def small_crops_for(picture: Size) -> PoseGrid:
    """Crops under `LEAST_AREA`: upright at any aspect, or turned."""
    log_aspect, poses = _log_aspect(picture), [_small_crops(FINE_STEP)]
    if abs(log_aspect) <= math.log(MOST_ASPECT):
        poses.append(_turned_crops(log_aspect, LEAST_AREA, SMALLEST_AREA, FINE_STEP))
    return PoseGrid(log_aspect, torch.cat(poses), torch.empty(0, 2, 2))


def described(matrix: Tensor, picture: Size) -> Pose:
    down, right = (matrix.inverse()[:, 0] * torch.tensor(picture[::-1])).tolist()
    degrees, area = round(math.degrees(math.atan2(right, down)), 1), float(matrix.det())
    return Pose(round(180 - (180 - degrees) % 360, 1), round(abs(area) ** -0.5, 3), area < 0)


def outline_of(matrix: Tensor, offset: Tensor) -> Outline:
    """The generated image's corners in the picture, for the pose A u + offset."""
    corners = torch.tensor([[-0.5, -0.5], [-0.5, 0.5], [0.5, 0.5], [0.5, -0.5]])
    return tuple((x, y) for y, x in ((corners - offset) @ matrix.inverse().T + 0.5).tolist())
