"""Fill a picture's blank pixels from their surroundings.

A black box or a rotation's empty corners hold no mark, and their hard edges swamp what the rest of
the picture would give of it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def inpainted(pixels: Tensor) -> Tensor:
    """Pictures (B, 3, h, w) in [-1, 1], with pure black and pure white taken from their surroundings."""
    blank = (pixels <= -1).all(1, keepdim=True) | (pixels >= 1).all(1, keepdim=True)
    if not blank.any():
        return pixels
    return _push_pull(pixels, (~blank).to(pixels.dtype))


def _push_pull(values: Tensor, known: Tensor) -> Tensor:
    """Fill from ever coarser averages of what is known. A wholly blank picture becomes grey."""
    if max(values.shape[2:]) == 1:
        return values * (known > 0)
    window = min(2, values.shape[2]), min(2, values.shape[3])
    sums, shares = (F.avg_pool2d(each, window, ceil_mode=True) for each in (values * known, known))
    coarse = _push_pull(sums / shares.clamp(min=1e-9), shares)
    return torch.where(known > 0, values, F.interpolate(coarse, values.shape[2:], mode="bilinear"))
