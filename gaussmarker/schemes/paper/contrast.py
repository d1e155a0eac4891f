"""Local contrast normalisation, which lifts the marked noise out of a short inversion.

A few inversion steps leave the picture's shapes in the noise. They decide most of its signs, in
large patches, and the mark is the fine grain on top of them.
"""

import torch
from torch import Tensor

SHAPES_SIGMA = 2.0
STRENGTH_SIGMA = 1.0
FLOOR = 0.01
TINY = 1e-12


def blurred(values: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur of (B, C, H, W), with `sigma` in cells."""

    def weights(size: int) -> Tensor:
        places = torch.arange(size, device=values.device)
        exponents = -(((places[:, None] - places) / sigma) ** 2) / 2
        return exponents.clamp(min=-30).softmax(-1)  # Subnormal weights would be slow.

    return weights(values.shape[2]) @ values @ weights(values.shape[3]).mT


def normalised(noise: Tensor) -> Tensor:
    """The detail of noise (B, C, H, W) over its local strength, so that edges drown nothing."""
    fine = noise - blurred(noise, SHAPES_SIGMA)
    power = blurred(fine.square().mean(1, keepdim=True), STRENGTH_SIGMA)
    typical = power.flatten(1).median(1).values.view(-1, 1, 1, 1)
    return fine * (power + FLOOR * typical + TINY).rsqrt()
