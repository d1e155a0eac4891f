"""Steer every estimate that needs no key at once: away from a picture's mark, or towards another's."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker.bench.attacks.averaging import aligned_mean
from gaussmarker.bench.attacks.spectral import scaled_to
from gaussmarker.schemes.detector import Scaling
from gaussmarker.schemes.spectra import cycles
from gaussmarker.types import Size

STEPS, MOMENTUM, FIRST_STEP = 24, 0.6, 0.35
# The format is public, so the attacker spends most on the frequencies where the pilot is densest.
BANDS = {(6, 24): 1.0, (24, 34): 0.15, (34, 96): 0.3}


@runtime_checkable
class Steerable(Protocol):
    """A detector whose estimates an attacker can make too, with their gradients."""

    def scalings(self, picture: Size) -> list[Scaling]: ...

    def public_estimates(self, pixels: Tensor) -> Tensor: ...


def _scaled(detector: Steerable, picture: Image) -> Tensor:
    [scaling] = detector.scalings(Size(*picture.size))
    return to_pixels([scaling.fit(picture)])[0]


def _cosines(estimates: Tensor, aim: Tensor) -> Tensor:
    """Of each estimate (V, C, H, W) with an aim (C, H, W), in each band: (V, bands)."""
    radius, spectra = cycles(*aim.shape[1:]), torch.fft.rfft2(torch.cat([aim[None], estimates]))
    bands = (spectra[..., (radius >= low) & (radius < high)] for low, high in BANDS)
    rows = (torch.view_as_real(band).flatten(1) for band in bands)
    return torch.stack([F.cosine_similarity(each[1:], each[:1]) for each in rows], dim=1)


def _steered(
    detector: Steerable,
    picture: Image,
    aim: Tensor,
    loss: Callable[[Tensor], Tensor],
    psnr: float,
    steps: int,
) -> Image:
    """Projected gradient descent on the scaled picture, whose change is then enlarged."""
    pixels, weights = _scaled(detector, picture), torch.tensor([*BANDS.values()])
    # At the picture itself its correlation is at its peak, and has no slope.
    draws = torch.Generator().manual_seed(0)
    change = scaled_to(torch.randn(1, *pixels.shape, generator=draws), psnr + 20)
    most, heading = scaled_to(change, psnr).norm(), torch.zeros_like(change)
    for step in range(steps):
        with torch.enable_grad():
            estimates = detector.public_estimates(
                (pixels + change.requires_grad_()[0]).clamp(-1, 1)
            )
            [slope] = torch.autograd.grad((loss(_cosines(estimates, aim)) * weights).sum(), change)
        heading = MOMENTUM * heading + scaled_to(slope, psnr)
        change = change.detach() - scaled_to(heading, psnr) * FIRST_STEP * (1 - step / steps)
        change = change * (most / change.norm()).clamp(max=1)
    enlarged = F.interpolate(change, picture.size[::-1], mode="bicubic")
    return to_images(to_pixels([picture]) + enlarged)[0]


def remove(detector: Steerable, picture: Image, psnr: float, steps: int = STEPS) -> Image:
    """Bring each estimate's correlation with the best one of the untouched picture towards 0."""
    aim = detector.public_estimates(_scaled(detector, picture))[0]
    return _steered(detector, picture, aim, torch.square, psnr, steps)


def shared_by(detector: Steerable, marked: Sequence[Image]) -> Tensor:
    """The aligned average of these pictures' best estimates."""
    best = [detector.public_estimates(_scaled(detector, each))[0] for each in marked]
    return aligned_mean(torch.stack(best))


def forge(
    detector: Steerable, cover: Image, shared: Tensor, psnr: float, steps: int = STEPS
) -> Image:
    """Raise each of a cover's estimates' correlation with what marked pictures share."""
    return _steered(detector, cover, shared, torch.negative, psnr, steps)
