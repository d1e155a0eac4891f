"""The steering attack: move every estimate that needs no key away from a mark, or towards another's."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.pixels import to_levels, to_pixels
from gaussmarker.bench.attacks.averaging import aligned_mean
from gaussmarker.bench.attacks.spectral import scaled_to
from gaussmarker.schemes.change import applied
from gaussmarker.schemes.detector import Scaling
from gaussmarker.schemes.spectra import cycles
from gaussmarker.types import Size

STEPS, MOMENTUM, FIRST_STEP = 24, 0.6, 0.35
# The format is public, so the attacker spends most on the frequencies where the pilot is densest.
BANDS = {(6, 24): 1.0, (24, 34): 0.3, (34, 64): 0.6}
# A mark is about this faint. Longer steps would jump over it and write it again inverted, so
# removal spends the rest of a larger allowance on noise in the same bands.
MARK_PSNR = 44
# The correlation that is left in each band. An estimate also holds the picture, most of all in the
# pilot's band, and cancelling that too would take an inverted pilot, which is found.
LEFT = 0.1, 0.0, 0.0


@runtime_checkable
class Steerable(Protocol):
    """A detector whose estimates an attacker can make too, with their gradients."""

    def scalings(self, picture: Size) -> list[Scaling]: ...

    def public_estimates(self, pixels: Tensor) -> Tensor: ...


def _scaled(detector: Steerable, picture: Image) -> Tensor:
    [scaling] = detector.scalings(Size(*picture.size))
    return to_pixels([scaling.fit(picture)])[0]


def _changed(picture: Image, change: Tensor) -> Image:
    return applied(picture, to_levels(change)[0])


def _cosines(estimates: Tensor, aims: Tensor) -> Tensor:
    """Of estimates (V, C, H, W) with aims (A, C, H, W), in each plane and band: (C, V, A, bands).

    The detector weighs each plane and band by itself, so one must not make up for another.
    """
    radius, spectra = cycles(*aims.shape[2:]), torch.fft.rfft2(torch.cat([aims, estimates]))
    found = []
    for low, high in BANDS:
        band = torch.view_as_real(spectra[..., (radius >= low) & (radius < high)]).flatten(2)
        rows = F.normalize(band, dim=2).transpose(0, 1)
        found.append(rows[:, len(aims) :] @ rows[:, : len(aims)].mT)
    return torch.stack(found, dim=-1)


def _jamming(shape: torch.Size, psnr: float) -> Tensor:
    """Noise (1, 3, h, w) in the mark's bands, with most of its power where the pilot is."""
    noise = torch.randn(1, *shape, generator=torch.Generator().manual_seed(0))
    radius, (low, _), (_, high) = cycles(*shape[1:]), min(BANDS), max(BANDS)
    gains = ((radius >= low) & (radius < high)) * radius.clamp(min=low) ** -0.5
    return scaled_to(torch.fft.irfft2(torch.fft.rfft2(noise) * gains, shape[1:]), psnr)


def _steered(
    detector: Steerable,
    picture: Image,
    aims: Tensor,
    loss: Callable[[Tensor], Tensor],
    psnrs: tuple[float, float],
    steps: int,
) -> Image:
    """Projected gradient descent, measured on the real picture after each step.

    Args:
        psnrs: What the whole change may cost, and what its steered part should. Noise fills the rest.
    """
    pixels, weights = _scaled(detector, picture), torch.tensor([*BANDS.values()])
    allowed, steered = psnrs
    # At the picture itself its correlation is at its peak, and has no slope.
    change = _jamming(pixels.shape, allowed + (20 if allowed >= steered else 0))
    most, heading = scaled_to(change, allowed).norm(), torch.zeros_like(change)
    for step in range(steps):
        real = _scaled(detector, _changed(picture, change))
        with torch.enable_grad():
            modelled = (pixels + change.requires_grad_()[0]).clamp(-1, 1)
            estimates = detector.public_estimates(real + (modelled - modelled.detach()))
            [slope] = torch.autograd.grad((loss(_cosines(estimates, aims)) * weights).sum(), change)
        heading = MOMENTUM * heading + scaled_to(slope, steered)
        change = change.detach() - scaled_to(heading, steered) * FIRST_STEP * (1 - step / steps)
        change = change * (most / change.norm()).clamp(max=1)
    return _changed(picture, change)


def remove(detector: Steerable, picture: Image, psnr: float, steps: int = STEPS) -> Image:
    """Bring each estimate's correlation with every estimate of the untouched picture near 0."""
    aims = detector.public_estimates(_scaled(detector, picture))

    def loss(cosines: Tensor) -> Tensor:
        return (cosines - torch.tensor(LEFT)).square()

    return _steered(detector, picture, aims, loss, (psnr, max(psnr, MARK_PSNR)), steps)


def shared_by(detector: Steerable, marked: Sequence[Image]) -> Tensor:
    """The aligned average of these pictures' estimates."""
    every = torch.stack([detector.public_estimates(_scaled(detector, each)) for each in marked])
    return aligned_mean(F.normalize(every.flatten(2), dim=2).view_as(every).sum(1))


def forge(
    detector: Steerable, cover: Image, shared: Tensor, psnr: float, steps: int = STEPS
) -> Image:
    """Raise each of a cover's estimates' correlation with what marked pictures share."""
    return _steered(detector, cover, shared[None], torch.negative, (psnr, psnr), steps)
