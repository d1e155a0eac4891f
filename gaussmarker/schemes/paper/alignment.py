"""The restorer's last stage: move an estimate of the noise back to where the key's sign map lies.

The score of a pose is z = <w, s> / |w|, where w is the estimate moved back and s is the sign map.
If the picture is unrelated to the key, s is fair coins and w does not depend on it, so
P(z >= x) <= 3.18 Q(x), where Q is the normal tail (Bentkus and Dzindzalieta, 2015). Poses lie on a
fixed lattice and are all counted, so the bound holds however the best one is found.

A pose is five integers: mirrored or not, and steps of angle, zoom, and shift across and down.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker.schemes.paper.material import Material

TAIL_FACTOR = 3.18
# The coarse search reduces the noise to this longer side. Its steps move a cell at the edge by one.
COARSE_SIDE = 32
ANGLES = 90
ZOOM_STEP = 1.06
LEAST_ZOOM, MOST_ZOOM = -3, 6  # In such steps: from 0.84 to 1.42, which is a crop to half the area.
MOST_SHIFT = 8
CANDIDATES = 4
MOVES_PER_STRIDE = 2
# The share of the false alarms that is kept for a picture that has not moved.
UPRIGHT_SHARE = 0.8
# No search could change the verdict on a picture that scores this high as it stands.
SURE = 12


@dataclass(frozen=True)
class Alignment:
    """An estimate (C, H, W) moved back, with 0 where the picture holds nothing, and its bound."""

    noise: Tensor
    log_p_value: float


@dataclass(frozen=True)
class _Lattice:
    """The poses of noise of one size. It has `fineness` steps to each of the coarse search's."""

    height: int
    width: int

    @property
    def reduction(self) -> float:
        return max(1, self.height / COARSE_SIDE, self.width / COARSE_SIDE)

    @property
    def fineness(self) -> int:
        return 2 << math.ceil(math.log2(self.reduction))

    @property
    def coarse_size(self) -> tuple[int, int]:
        return math.ceil(self.height / self.reduction), math.ceil(self.width / self.reduction)

    @property
    def count(self) -> int:
        zooms = (MOST_ZOOM - LEAST_ZOOM) * self.fineness + 1
        shifts = 2 * MOST_SHIFT * self.fineness + 1
        return 2 * ANGLES * self.fineness * zooms * shifts**2

    def clamped(self, poses: Tensor) -> Tensor:
        """The nearest poses (..., 5) that are counted. Angles wrap round by themselves."""
        least = poses.new_tensor([LEAST_ZOOM, -MOST_SHIFT, -MOST_SHIFT]) * self.fineness
        most = poses.new_tensor([MOST_ZOOM, MOST_SHIFT, MOST_SHIFT]) * self.fineness
        return torch.cat([poses[..., :2], poses[..., 2:].clamp(least, most)], dim=-1)

    def transforms(self, poses: Tensor) -> Tensor:
        """For poses (P, 5), the maps (P, 2, 3) from the sign map to the picture, both from -1 to 1."""
        turn, zoom, across, down = (poses[:, 1:] / self.fineness).T
        angle, scale = turn * (2 * math.pi / ANGLES), ZOOM_STEP**zoom
        cos, sin, flip = scale * angle.cos(), scale * angle.sin(), 1 - 2 * poses[:, 0]
        aspect, (rows, columns) = self.width / self.height, self.coarse_size
        first = [flip * cos, sin / aspect, 2 * across / columns]
        second = [-flip * sin * aspect, cos, 2 * down / rows]
        return torch.stack(first + second, dim=1).view(-1, 2, 3)


def _sampled(cells: Tensor, transforms: Tensor) -> Tensor:
    """Cells (C, h, w) at the places that each transform (P, 2, 3) gives: (P, C, h, w)."""
    copies = cells.expand(len(transforms), -1, -1, -1)
    grid = F.affine_grid(transforms, list(copies.shape), align_corners=False)
    return F.grid_sample(copies, grid, align_corners=False)


def _reduced(cells: Tensor, lattice: _Lattice) -> Tensor:
    return F.interpolate(cells[None], lattice.coarse_size, mode="bilinear", antialias=True)[0]


@lru_cache(maxsize=4)
def _templates(material: Material) -> tuple[Tensor, Tensor]:
    """The coarse poses (P, 5) with no shift, and the conjugate spectra of the sign map in each."""
    signs = material.signs
    lattice = _Lattice(*signs.shape[1:])
    steps = [range(2), range(ANGLES), range(LEAST_ZOOM, MOST_ZOOM + 1), [0], [0]]
    poses = torch.cartesian_prod(*(torch.tensor(each, device=signs.device) for each in steps))
    poses[:, 1:] *= lattice.fineness
    inverses = F.pad(lattice.transforms(poses)[:, :, :2].inverse(), (0, 1))
    moved = _sampled(_reduced(signs, lattice), inverses)
    return poses, torch.fft.rfft2(F.normalize(moved.flatten(1)).view_as(moved)).conj_physical()


def _candidates(estimate: Tensor, material: Material, lattice: _Lattice) -> Tensor:
    """The best few coarse poses (K, 5). One FFT scores all the shifts of an angle and a zoom."""
    poses, templates = _templates(material)
    spectrum = torch.fft.rfft2(_reduced(estimate, lattice))
    scores = torch.fft.irfft2((templates * spectrum).sum(1), lattice.coarse_size)
    shifts = torch.arange(-MOST_SHIFT, MOST_SHIFT + 1, device=estimate.device)
    rows, columns = lattice.coarse_size
    peaks, places = scores[:, shifts[:, None] % rows, shifts % columns].flatten(1).max(1)
    best = peaks.topk(CANDIDATES).indices
    down, across = shifts[places[best] // len(shifts)], shifts[places[best] % len(shifts)]
    return torch.cat([poses[best, :3], torch.stack([across, down], 1) * lattice.fineness], dim=1)


def _scores(moved: Tensor, signs: Tensor) -> Tensor:
    return F.normalize(moved.flatten(1)) @ signs.flatten()


def _best_pose(estimate: Tensor, material: Material, lattice: _Lattice) -> Tensor:
    """Climb from each candidate, one coordinate at a time and in ever shorter strides: (5,)."""
    poses, signs = _candidates(estimate, material, lattice), material.signs
    axes = torch.eye(5, dtype=poses.dtype, device=poses.device)[1:]
    moves = F.pad(torch.cat([axes, -axes]), (0, 0, 1, 0))
    stride = lattice.fineness // 2
    while stride:
        for _ in range(MOVES_PER_STRIDE):
            near = lattice.clamped(poses[:, None] + stride * moves)
            moved = _sampled(estimate, lattice.transforms(near.flatten(0, 1)))
            peaks, chosen = _scores(moved, signs).view(len(poses), -1).max(1)
            poses = near[range(len(poses)), chosen]
        poses = poses[peaks.argmax(keepdim=True)]
        stride //= 2
    return poses[0]


def _alignment(moved: Tensor, material: Material, tries: float) -> Alignment:
    score = _scores(moved[None], material.signs).cpu().double()
    return Alignment(moved, float(torch.special.log_ndtr(-score)) + math.log(TAIL_FACTOR * tries))


def align(estimate: Tensor, material: Material) -> Alignment:
    """Find the sign map in an estimate (C, H, W) that was made without the key."""
    upright = _alignment(estimate, material, 1 / UPRIGHT_SHARE)
    if _scores(estimate[None], material.signs) > SURE:
        return upright
    lattice = _Lattice(*estimate.shape[1:])
    pose = _best_pose(estimate, material, lattice)
    [moved] = _sampled(estimate, lattice.transforms(pose[None]))
    posed = _alignment(moved, material, lattice.count / (1 - UPRIGHT_SHARE))
    return min(upright, posed, key=lambda each: each.log_p_value)
