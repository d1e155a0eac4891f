"""Pictures that no model made, for counting false alarms."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

# Photographs that ship inside scikit-image.
PHOTOGRAPHS = ("astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel", "rocket")


def photo_patches(count: int, side: int, draws: np.random.Generator) -> Iterator[Image.Image]:
    """Squares of every scale from real photographs, resized to `side`."""
    import skimage.data

    photos = [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in PHOTOGRAPHS]
    for index in range(count):
        photo = photos[index % len(photos)]
        span = int(draws.integers(min(side, *photo.size), min(photo.size) + 1))
        left, top = (int(draws.integers(extent - span + 1)) for extent in photo.size)
        box = left, top, left + span, top + span
        yield photo.resize((side, side), Image.Resampling.LANCZOS, box)


def patterns(count: int, side: int, draws: np.random.Generator) -> Iterator[Image.Image]:
    """Flat colours, and soft and hard stripes, which put all their power in a few frequencies."""
    y, x = np.mgrid[:side, :side] / side
    for index in range(count):
        angle, cycles, phase = draws.uniform([0, 1, 0], [np.pi, 16, 2 * np.pi])
        wave = np.sin(2 * np.pi * cycles * (x * np.cos(angle) + y * np.sin(angle)) + phase)
        mix = ((0 * wave, wave, np.sign(wave))[index % 3][..., None] + 1) / 2
        dark, light = draws.integers(256, size=(2, 3))
        yield Image.fromarray((dark + mix * (light - dark)).round().astype(np.uint8))
