"""Move a version 1 mark onto a picture that its owner never made, without the key."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from PIL.Image import Image

from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker.bench.attacks.spectral import scaled_to
from gaussmarker.schemes.pilot.v1.restorer import Restorer

IMPRINT_STEPS, IMPRINT_PSNR = 30, 28


def imprinted(restorer: Restorer, marked: Sequence[Image], photos: Sequence[Image]) -> list[Image]:
    """Change each photograph slightly, until the public restorer sees a marked image's noise in it."""
    wanted, covers = restorer(to_pixels(marked)).flatten(1), to_pixels(photos)
    change = torch.zeros_like(covers)
    for step in range(IMPRINT_STEPS):
        seen = restorer((covers + change.requires_grad_()).clamp(-1, 1)).flatten(1)
        [slope] = torch.autograd.grad(F.cosine_similarity(seen, wanted).sum(), change)
        change = change.detach() + scaled_to(slope, IMPRINT_PSNR + 10) * (1 - step / IMPRINT_STEPS)
        limit = scaled_to(change, IMPRINT_PSNR)
        change = torch.where(change.abs() > limit.abs(), limit, change)
    return to_images(covers + change)
