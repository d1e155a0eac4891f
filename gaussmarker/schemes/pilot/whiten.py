"""Whitening: a stand-in for a trained restorer, which needs no training and sees no key.

A partly inverted image is the initial noise, coloured by the picture. Evening out its power over
frequency, channel and place leaves something much closer to that noise.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker.schemes.spectra import radii

LOCAL_FLOOR = 0.1
LOCAL_SIGMA = 1.5
TINY = 1e-12


def whiten(estimate: Tensor) -> Tensor:
    """Whiten (C, h, w) by its own statistics, into two views (2, C, h, w).

    The first raises everything faint, which suits an intact picture. After compression or noise,
    faint channels and high frequencies are mostly damage, so the second leaves them low.
    """
    keen = _level_locally(_flatten_spectrum(estimate, channel_floor=0.15, tilt=0))
    return torch.stack([keen, _flatten_spectrum(estimate, channel_floor=10, tilt=0.7)])


def _gaussian(distance: Tensor, sigma: float) -> Tensor:
    weights = torch.exp(-((distance / sigma) ** 2) / 2)
    return weights / weights.sum(-1, keepdim=True)


def _flatten_spectrum(image: Tensor, channel_floor: float, tilt: float) -> Tensor:
    """Decorrelate the channels of (C, h, w) in each ring of frequencies f, and scale by f^-tilt.

    Each mix of channels is taken to have `channel_floor` times the strongest one's power more.
    """
    channels, height, width = image.shape
    # Mirroring leaves no step at the borders to leak into every frequency. About the mirror's
    # axes the spectrum is real, so only real covariances are needed.
    centred = image - image.mean((1, 2), keepdim=True)
    mirrored = torch.cat([centred, centred.flip(1)], dim=1)
    mirrored = torch.cat([mirrored, mirrored.flip(2)], dim=2)
    radius = (height * width) ** 0.5 * radii(2 * height, 2 * width, image.device)
    # Pictures fall off about as 1/f. Undoing that first keeps neighbouring rings comparable.
    spectrum = torch.fft.rfft2(mirrored, norm="ortho") * (radius + 1)
    cells = torch.view_as_real(spectrum).flatten(1, 2).transpose(0, 1)
    ring = radius.flatten().round().long()
    counts = ring.bincount().to(image.dtype)
    rings = torch.arange(len(counts), device=image.device)
    nearby = _gaussian(rings[:, None] - rings, 1.0)
    sums = cells.new_zeros(len(counts), channels**2).index_add_(
        0, ring, (cells @ cells.mT).flatten(1)
    )
    covariance = (nearby @ sums / (nearby @ counts)[:, None]).view(-1, channels, channels)
    power, mixes = torch.linalg.eigh(covariance)
    gain = (power.clamp(min=0) + channel_floor * power[:, -1:] + TINY).rsqrt()
    white = ((mixes * gain[:, None]) @ mixes.mT)[ring] @ cells
    spectrum = torch.view_as_complex(white).T.reshape(spectrum.shape) * (radius + 1) ** -tilt
    return torch.fft.irfft2(spectrum, norm="ortho")[:, :height, :width]


def _level_locally(image: Tensor) -> Tensor:
    """Divide (C, h, w) by its local strength, so that edges do not drown the quiet places."""
    reach = int(3 * LOCAL_SIGMA)
    kernel = _gaussian(torch.arange(-reach, reach + 1, device=image.device), LOCAL_SIGMA)
    power = F.pad(image.square().mean(0)[None, None], [reach] * 4, mode="replicate")
    power = F.conv2d(power, (kernel[:, None] * kernel)[None, None])[0]
    return image * (power + LOCAL_FLOOR * power.mean() + TINY).rsqrt()
