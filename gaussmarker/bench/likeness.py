"""How alike a set of pictures is, pixel by pixel."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from PIL import Image

from gaussmarker.recovery import to_pixels


def pixel_likeness(images: Sequence[Image.Image]) -> tuple[float, float]:
    """Over all pairs: the mean correlation, and the mean absolute one at the best circular shift.

    The second sees through the roll and the sign that the `pilot` scheme gives each image.
    """
    pixels = to_pixels(images)
    centred = pixels - pixels.mean((1, 2, 3), keepdim=True)
    spectra = torch.fft.rfft2(F.normalize(centred.flatten(1)).view_as(pixels))
    plain, best = [], []
    for index, spectrum in enumerate(spectra[:-1]):
        products = (spectra[index + 1 :] * spectrum.conj()).sum(1)
        surfaces = torch.fft.irfft2(products, s=pixels.shape[-2:])
        plain.append(surfaces[:, 0, 0])
        best.append(surfaces.abs().amax((1, 2)))
    return float(torch.cat(plain).mean()), float(torch.cat(best).mean())
