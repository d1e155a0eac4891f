"""The geometry of a real 2-D FFT."""

import torch
from torch import Tensor


def radii(height: int, width: int, device: torch.device | None = None) -> Tensor:
    """Each cell's frequency in `rfft2` of (height, width), in cycles per sample."""
    return torch.hypot(
        torch.fft.fftfreq(height, device=device)[:, None], torch.fft.rfftfreq(width, device=device)
    )
