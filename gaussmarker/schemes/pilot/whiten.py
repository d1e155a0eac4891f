"""Whitening: a stand-in for a trained restorer, which needs no training and sees no key.

A partly inverted image is the initial noise, coloured by the picture. Evening out its power over
frequency, channel and place leaves something much closer to that noise.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

# A weak mix of channels is raised only as if it had this share of the strongest one's power:
# after compression, what is left of the colour channels is mostly damage.
CHANNEL_FLOOR = 0.15
LOCAL_FLOOR = 0.1
LOCAL_SIGMA = 1.5
TINY = 1e-12


def whiten(estimate: Tensor) -> Tensor:
    """Whiten each of a batch (B, C, h, w) by its own statistics."""
    return torch.stack([_level_locally(_flatten_spectrum(row)) for row in estimate])


def _gaussian(distance: Tensor, sigma: float) -> Tensor:
    weights = torch.exp(-((distance / sigma) ** 2) / 2)
    return weights / weights.sum(-1, keepdim=True)


def _flatten_spectrum(image: Tensor) -> Tensor:
    """Decorrelate the channels of (C, h, w) in each ring of frequencies."""
    channels, height, width = image.shape
    # Mirroring leaves no step at the borders to leak into every frequency. About the mirror's
    # axes the spectrum is real, so only real covariances are needed.
    centred = image - image.mean((1, 2), keepdim=True)
    mirrored = torch.cat([centred, centred.flip(1)], dim=1)
    mirrored = torch.cat([mirrored, mirrored.flip(2)], dim=2)
    radius = (height * width) ** 0.5 * torch.hypot(
        torch.fft.fftfreq(2 * height, device=image.device)[:, None],
        torch.fft.rfftfreq(2 * width, device=image.device),
    )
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
    gain = (power.clamp(min=0) + CHANNEL_FLOOR * power[:, -1:] + TINY).rsqrt()
    white = ((mixes * gain[:, None]) @ mixes.mT)[ring] @ cells
    spectrum = torch.view_as_complex(white).T.reshape(spectrum.shape)
    return torch.fft.irfft2(spectrum, norm="ortho")[:, :height, :width]


def _level_locally(image: Tensor) -> Tensor:
    """Divide (C, h, w) by its local strength, so that edges do not drown the quiet places."""
    reach = int(3 * LOCAL_SIGMA)
    kernel = _gaussian(torch.arange(-reach, reach + 1, device=image.device), LOCAL_SIGMA)
    power = F.pad(image.square().mean(0)[None, None], [reach] * 4, mode="replicate")
    power = F.conv2d(power, (kernel[:, None] * kernel)[None, None])[0]
    return image * (power + LOCAL_FLOOR * power.mean() + TINY).rsqrt()
