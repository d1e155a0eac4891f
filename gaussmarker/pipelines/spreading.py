"""Spread one marked noise z over all of a sampler's draws, so that Σ wₜ εₜ = z for unit weights w.

Let u be what the draws still to come must sum to, scaled to unit variance; at first it is z. Each
plain draw η is turned against it, by the angle whose cosine is wₜ / |wₜ, wₜ₊₁, ...|:

    εₜ = cos θ u + sin θ η,    u ← sin θ u - cos θ η

These are rotations, so the εₜ are independent and unit Gaussian if z and the η are.

A draw's weight is its influence on the picture, which differs by frequency. To find it, the sampler
is run on the best denoiser for Gaussian pictures with a power law S, which is linear: of
x = a * clean + s * noise, it takes a S x / (a² S + s²) for the clean part.
"""

import hashlib
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# In cycles a cell, from 0 to the corner of the spectrum. They are dense where S changes fast.
BANDS = 32
FREQUENCIES = math.sqrt(0.5) * torch.linspace(0, 1, BANDS) ** 2
# S at 0.1 cycles a cell, and its exponent. A VAE's latents have about unit variance, and more fine
# detail than pixels in [-1, 1] have.
LATENT_LAW, PIXEL_LAW = (4.0, 2.0), (1.5, 2.5)
# Small enough that no scheduler clips it.
IMPULSE = 1e-3
# So many are turned at once, so that they stay in the processor's cache.
CHANNELS = 4
# The influences of a sampler that adds no noise.
FIRST_ALONE = torch.ones(1, BANDS)


def power_of(law: tuple[float, float]) -> Tensor:
    """S in each band."""
    return law[0] * (FREQUENCIES.clamp(min=0.01) / 0.1) ** -law[1]


def gaussian(shape: torch.Size, seed: int | np.random.Generator | None) -> Tensor:
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape, dtype=np.float32))


def seed_after(plain: Tensor) -> int:
    """A plain draw is used up by its mark. Its hash seeds what follows, so that a seed repeats."""
    return int.from_bytes(hashlib.sha256(plain.numpy().tobytes()).digest())


class Impulses:
    """Draws of which number t is an impulse in row t, so that each row of a sample follows one draw."""

    def __init__(self, rows: int, device: torch.device) -> None:
        self.count, self._zeros = 0, torch.zeros(rows, 1, 1, BANDS, device=device)

    def draw(self) -> Tensor:
        impulse = self._zeros.clone()
        impulse[self.count] = IMPULSE
        self.count += 1
        return impulse

    def influences(self, sample: Tensor) -> Tensor | None:
        """(draws, BANDS) from the sampler's result, up to a factor in each band."""
        if self.count == 1:
            return FIRST_ALONE
        return sample[: self.count, 0, 0].cpu() if sample.isfinite().all() else None


class Spread:
    """The draws of one image, from its marked noise (C, H, W) and the influences (draws, BANDS)."""

    def __init__(self, marked: Tensor, influences: Tensor) -> None:
        later = F.pad(influences.double()[1:], (0, 0, 0, 1)).square().flip(0).cumsum(0).flip(0)
        self._angles = iter(torch.atan2(later.sqrt(), influences.double()).float())
        self._size = height, width = marked.shape[1:]
        frequencies = torch.fft.fftfreq(height)[:, None].hypot(torch.fft.rfftfreq(width))
        bands = ((frequencies / math.sqrt(0.5)).sqrt() * (BANDS - 1)).round().long()
        # A spectrum is held as pairs of reals, which a real factor scales several times faster.
        self._bands = torch.stack([bands, bands], dim=-1)
        self._owed = torch.view_as_real(torch.fft.rfft2(marked))

    def draw(self, plain: Tensor) -> Tensor:
        """Turn a plain draw into the next one, in place. Any beyond those that were foreseen stay plain."""
        angles = next(self._angles, None)
        if angles is None:
            return plain
        cos, sin = angles.cos().take(self._bands), angles.sin().take(self._bands)
        for part, owed in zip(plain.split(CHANNELS), self._owed.split(CHANNELS), strict=True):
            fresh = torch.view_as_real(torch.fft.rfft2(part))
            turned = (cos * owed).add_(sin * fresh)
            owed.mul_(sin).sub_(fresh.mul_(cos))
            part.copy_(torch.fft.irfft2(torch.view_as_complex(turned), self._size))
        return plain
