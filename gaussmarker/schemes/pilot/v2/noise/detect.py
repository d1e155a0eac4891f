"""The search of bare noise for version 2's mark."""

import math

import torch
from torch import Tensor

from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES, Layout
from gaussmarker.schemes.pilot.v2.noise.projection import on_grid
from gaussmarker.schemes.pilot.v2.reading.evidence import FieldEvidence, Pass, read
from gaussmarker.schemes.pilot.v2.reading.search import Peak
from gaussmarker.schemes.pilot.v2.reading.spectrum import Spectrum
from gaussmarker.types import Size


def read_noise(noise: Tensor, key: Key, layout: Layout, fpr: float) -> FieldEvidence:
    """Look for an upright mark in noise (C, H, W) whose directions are not known.

    Each of its channels, made orthonormal over the pilot's cells, is correlated with each plane's
    pilot. Over keys, those d = 3 C values are jointly sub-Gaussian, so their sum of squares reaches
    x with a chance of at most (x / d)^(d / 2) exp((d - x) / 2). They are then the directions too.
    """
    channels, (ky, kx) = on_grid(noise.cpu()), layout.cells.T
    cells = torch.fft.fft2(channels)[:, ky, kx]
    power, mixes = torch.linalg.eigh((cells @ cells.mH).real.double())
    whitening = (mixes * (power + 1e-4 * power[-1] + 1e-9).rsqrt()).T.float()
    table = cells.new_zeros(len(cells), PLANES, GRID, GRID)
    table[..., ky, kx] = (whitening.to(cells) @ cells)[:, None] * layout.pilot.T.conj()
    z = math.sqrt(2) * torch.fft.ifft2(table, norm="forward").real.flatten(2)
    energy, index = z.square().sum((0, 1)).max(0)
    d, x = PLANES * len(cells), max(float(energy), PLANES * len(cells))
    log_p = math.log(GRID**2) + d / 2 * math.log(x / d) + (d - x) / 2
    planes = torch.einsum("cp,chw->phw", whitening.T @ z[..., index], channels)
    shift = torch.tensor(divmod(int(index), GRID)) / GRID
    peak = Peak(math.sqrt(x), log_p, torch.eye(2), shift, Spectrum(planes))
    return next(
        read([Pass(lambda: [peak], 1)], key, layout, Size(noise.shape[2], noise.shape[1]), fpr)
    )
