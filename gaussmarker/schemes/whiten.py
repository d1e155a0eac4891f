"""Whitening: a stand-in for a trained restorer, which needs no training and sees no key.

A partly inverted image is the initial noise, coloured by the picture. Evening out its power over
frequency, channel and place leaves something much closer to that noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker.schemes.spectra import radii

# Each view's floor and tilt.
KEEN, GENTLE = (0.15, 0.0), (10.0, 0.7)
LOCAL_FLOOR = 0.1
LOCAL_SIGMA = 1.5
TINY = 1e-12


def whiten(estimate: Tensor) -> Tensor:
    """Whiten (C, h, w) by its own statistics, into two views (2, C, h, w).

    The first raises everything faint, which suits an intact picture. After compression or noise,
    faint channels and high frequencies are mostly damage, so the second leaves them low.
    """
    keen, gentle = _flatten_spectrum(estimate.float(), [KEEN, GENTLE])
    return torch.stack([level_locally(keen), gentle])


def whiten_keenly(estimate: Tensor, floor: float = KEEN[0]) -> Tensor:
    """The first view (C, h, w) alone."""
    return level_locally(_flatten_spectrum(estimate.float(), [(floor, 0.0)])[0])


def whiten_gently(estimate: Tensor) -> Tensor:
    """The second view (C, h, w) alone."""
    return _flatten_spectrum(estimate.float(), [GENTLE])[0]


def _gaussian(distance: Tensor, sigma: float) -> Tensor:
    weights = torch.exp(-((distance / sigma) ** 2) / 2)
    return weights / weights.sum(-1, keepdim=True)


@dataclass(frozen=True)
class _Rings:
    """The cosine transform of an image (h, w), and its cells sorted into R rings of frequencies.

    It is the spectrum of the image beside its mirror images, which leave no step at the borders to
    leak into every frequency.

    Attributes:
        down, across: (h, h) and (w, w), orthonormal.
        radius: (h, w) each cell's frequency, in cycles per sqrt(h * w) cells.
        weights: (h, w) how a cell's power counts in its ring.
        seats: (h * w,) each cell's row in a table of R rings by `widest` cells.
        averaging: (R, R) turns the rings' sums into means over nearby rings.
    """

    down: Tensor
    across: Tensor
    radius: Tensor
    weights: Tensor
    seats: Tensor
    widest: int
    averaging: Tensor


@lru_cache(maxsize=16)
def cosines(size: int) -> Tensor:
    """The orthonormal cosine transform, a row to a frequency."""
    cycles = torch.arange(size, dtype=torch.float64)
    waves = (math.pi / size * cycles.outer(cycles + 0.5)).cos()
    return F.normalize(waves).float()


@lru_cache(maxsize=16)
def _rings(height: int, width: int, device: torch.device) -> _Rings:
    mirrored = (height * width) ** 0.5 * radii(2 * height, 2 * width)
    radius = mirrored[:height, :width]
    ring = radius.flatten().round().long()
    sizes = ring.bincount()
    ordered, order = ring.sort(stable=True)
    widest, seats = int(sizes.max()), torch.empty_like(ring)
    seats[order] = ordered * widest + torch.arange(len(ring)) - (sizes.cumsum(0) - sizes)[ordered]
    # Rings are averaged over the mirrored image's real FFT, where the first column has twice the power.
    weights = torch.full_like(radius, 2)
    weights[:, 0] *= 2
    counts = mirrored.flatten().round().long().bincount().float()
    nearby = _gaussian(torch.arange(len(sizes))[:, None] - torch.arange(len(counts)), 1.0)
    averaging = nearby[:, : len(sizes)] / (nearby @ counts)[:, None]
    tables = cosines(height), cosines(width), radius, weights, seats
    down, across, radius, weights, seats = (table.to(device) for table in tables)
    return _Rings(down, across, radius, weights, seats, widest, averaging.to(device))


def _flatten_spectrum(image: Tensor, settings: Sequence[tuple[float, float]]) -> list[Tensor]:
    """Decorrelate the channels of (C, h, w) in each ring of frequencies f, once per (floor, tilt).

    Each mix of channels is taken to have `floor` times the strongest one's power more, and the
    result is scaled by f^-tilt.
    """
    channels, height, width = image.shape
    rings = _rings(height, width, image.device)

    def by_ring(spectrum: Tensor) -> Tensor:
        table = spectrum.new_zeros(len(rings.averaging) * rings.widest, channels)
        table.index_copy_(0, rings.seats, spectrum.flatten(1).T)
        return table.view(-1, rings.widest, channels)

    centred = image - image.mean((1, 2), keepdim=True)
    # Pictures fall off about as 1/f. Undoing that first keeps neighbouring rings comparable.
    spectrum = rings.down @ centred @ rings.across.T * (rings.radius + 1)
    cells = by_ring(spectrum)
    sums = by_ring(spectrum * rings.weights).mT @ cells
    # To a gradient the filter is a constant: that of `eigh` is undefined for a grey picture.
    covariances = (rings.averaging @ sums.detach().flatten(1)).view_as(sums)
    # The matrices are tiny, and MPS has no such kernel.
    power, mixes = (each.to(image.device) for each in torch.linalg.eigh(covariances.cpu()))
    views = []
    for floor, tilt in settings:
        gain = (power.clamp(min=0) + floor * power[:, -1:] + TINY).rsqrt()
        white = (cells @ ((mixes * gain[:, None]) @ mixes.mT)).flatten(0, 1)
        spectrum = white.index_select(0, rings.seats).T.reshape(image.shape)
        views.append(rings.down.T @ (spectrum * (rings.radius + 1) ** -tilt) @ rings.across)
    return views


def level_locally(image: Tensor) -> Tensor:
    """Divide (C, h, w) by its local strength, so that edges do not drown the quiet places."""
    reach = int(3 * LOCAL_SIGMA)
    kernel = _gaussian(torch.arange(-reach, reach + 1, device=image.device), LOCAL_SIGMA)
    power = F.pad(image.square().mean(0)[None, None], [reach] * 4, mode="replicate")
    power = F.conv2d(power, (kernel[:, None] * kernel)[None, None])[0]
    return image * (power + LOCAL_FLOOR * power.mean() + TINY).rsqrt()
