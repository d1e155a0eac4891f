"""The height of a pilot's best shift in thousands of poses at once. No p-value rests on this."""

import math

import torch
from torch import Tensor

# Bytes of cells per chunk. A CPU wants chunks that fit its cache, and an accelerator wants few.
CPU_CHUNK, DEVICE_CHUNK = 3 << 18, 1 << 26


class Bands:
    """The cells that each of many poses brings into a pilot's band. They serve any key.

    Args:
        spectra: (R, 2 * C) a table of cells: each channel's real and imaginary part. The
            work is done in its precision.
        places: (K, P, 2) the rows that hold each pose's cells (ky, kx) and (-ky, kx), for ky and
            kx from 0 to the pilots' reach. Where there is no pilot, the row is to be empty.
    """

    def __init__(self, spectra: Tensor, places: Tensor) -> None:
        per_pose = places[:, 0].numel() * spectra[0].nbytes
        chunk = 16 * math.ceil((CPU_CHUNK if places.is_cpu else DEVICE_CHUNK) / per_pose / 16)
        self._chunks = [
            spectra.index_select(0, rows.flatten()).view(*rows.shape[:2], -1)
            for rows in places.split(chunk, dim=1)
        ]
        power = torch.cat([cells.square().sum(0) for cells in self._chunks]).float().sum(1)
        self._scales = power.clamp(min=1e-12).rsqrt()

    def peak_heights(self, pilots: Tensor, shifts: float) -> Tensor:
        """The highest |z| (P, T), up to a common factor, of each pose with each pilot.

        Args:
            pilots: (T, C, 2 * Ky + 1, Kx + 1).
            shifts: How many to try per cycle of the band's top frequency, each way.
        """
        reaches, like = (pilots.shape[2] // 2, pilots.shape[3] - 1), self._chunks[0]
        mix = _mix(pilots).to(like.dtype)
        down, across = (_waves(reach, shifts, like.device).to(like.dtype) for reach in reaches)
        heights = []
        for cells in self._chunks:
            terms = (mix @ cells.mT).view(reaches[0] + 1, reaches[1] + 1, 2, 2, -1)
            terms = terms.permute(2, 0, 3, 1, 4).reshape(2, reaches[0] + 1, -1)
            # A shift and its opposite share their cosines, and differ only in the sign of their sines.
            even, odd = down @ terms
            lines = torch.cat([even + odd, even - odd]).view(2 * len(even), 2, reaches[1] + 1, -1)
            even, odd = (across @ lines).abs_().unbind(1)
            heights.append((even + odd).flatten(0, 1).amax(0).view(len(pilots), -1))
        return (torch.cat(heights, dim=1) * self._scales).T


def paired(window: Tensor) -> Tensor:
    """Fold (..., 2 * Ky + 1, Kx + 1) into (..., 2, Ky + 1, Kx + 1): ky and -ky."""
    reach = window.shape[-2] // 2
    return torch.stack([window[..., reach:, :], window.flip(-2)[..., reach:, :]], dim=-3)


def _mix(pilots: Tensor) -> Tensor:
    """Matrices (K, 4 * T, 4 * C) from a pair of cells to its terms in each pilot's correlation.

    The terms weigh the four products of `_waves` down and across. Staying with real numbers makes
    the transform to shifts two small matrix products, several times faster than an FFT.
    """
    weights = paired(pilots.conj())
    weights[..., 0, :] /= 2  # The row ky = 0 is there twice,
    weights[..., 0] /= 2  # and the column kx = 0 holds its own conjugates.
    factors = pilots.new_tensor([[1, 1], [-1j, 1j]])[..., None] * pilots.new_tensor([1, 1j])
    mix = torch.view_as_real(torch.einsum("whp,tchyx->yxwthcp", factors, weights))
    return mix.movedim(-1, 3).flatten(5).flatten(2, 4).flatten(0, 1)


def _waves(reach: int, shifts: float, device: torch.device) -> Tensor:
    """The cosine and negated sine of each frequency, at the first half of N even shifts.

    Returns (2, N // 2 + 1, reach + 1).
    """
    count = max(1, math.ceil(shifts * reach))
    lags, cycles = (torch.arange(end, device=device) for end in (count // 2 + 1, reach + 1))
    waves = torch.exp(-1j * math.tau / count * lags.outer(cycles))
    return torch.stack([waves.real, waves.imag])
