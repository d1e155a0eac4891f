"""Between a model's noise (C, H, W) and the field (3, 128, 128).

The projection P mixes channels along three directions, and keeps the frequencies that both grids
have. It is a partial isometry, so n + Pᵀ (m - P n) is unit Gaussian if n and the marked field m are.
"""

import math
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES, REACH


@lru_cache(maxsize=32)
def _resampling(side: int) -> Tensor:
    """(128, side). Cells have their centres at (i + ½) / side, and Nyquist's waves are left out."""
    reach = min((side - 1) // 2, REACH)
    cycles = torch.arange(-reach, reach + 1, dtype=torch.float64)
    field, noise = (
        torch.exp(1j * math.tau * cycles.outer(torch.arange(n).double() + 0.5) / n) / math.sqrt(n)
        for n in (GRID, side)
    )
    return (field.mT @ noise.conj()).real


def on_grid(noise: Tensor) -> Tensor:
    """Channels (..., H, W) on the field's grid, with nothing at the frequencies that they lack."""
    down, across = (_resampling(side).to(noise) for side in noise.shape[-2:])
    return down @ noise @ across.T


def _off_grid(field: Tensor, height: int, width: int) -> Tensor:
    return _resampling(height).to(field).T @ field @ _resampling(width).to(field)


def _fineness(directions: Tensor) -> int:
    return math.isqrt(directions.shape[1] // PLANES)


def _sides(noise: Tensor, directions: Tensor) -> list[int]:
    return [_fineness(directions) * side for side in noise.shape[1:]]


def project(noise: Tensor, directions: Tensor) -> Tensor:
    """P n, for directions (C, 3) with orthonormal columns.

    Directions (C, 3 k²) cut each cell of a coarse latent space into k×k.
    """
    planes = torch.einsum("cp,chw->phw", directions.to(noise), noise)
    return on_grid(F.pixel_shuffle(planes, _fineness(directions)))


def filled(noise: Tensor, directions: Tensor, fresh: Tensor) -> Tensor:
    """The noise's field, made unit Gaussian by `fresh` values at the frequencies that it lacks."""
    return (
        project(noise, directions) + fresh - on_grid(_off_grid(fresh, *_sides(noise, directions)))
    )


def with_field(noise: Tensor, directions: Tensor, field: Tensor) -> Tensor:
    """The noise with this field in the place of its own, as far as it has the frequencies."""
    change = _off_grid(field - project(noise, directions), *_sides(noise, directions))
    change = F.pixel_unshuffle(change, _fineness(directions))
    return noise + torch.einsum("cp,phw->chw", directions.to(noise), change)
