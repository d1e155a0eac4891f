"""The geometry of a real 2-D FFT."""

import math

import torch
from torch import Tensor


def radii(height: int, width: int, device: torch.device | None = None) -> Tensor:
    """Each cell's frequency in `rfft2` of (height, width), in cycles per sample."""
    return torch.hypot(
        torch.fft.fftfreq(height, device=device)[:, None], torch.fft.rfftfreq(width, device=device)
    )


def cycles(height: int, width: int, device: torch.device | None = None) -> Tensor:
    """The same in cycles per sqrt(height * width) samples, the unit of the pilot's band."""
    return math.sqrt(height * width) * radii(height, width, device)
