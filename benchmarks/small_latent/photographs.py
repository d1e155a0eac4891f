"""The small latent model's training pictures: random views of photographs inside scikit-image."""

from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageOps

# scikit-image gives each of these as CC0 or in the public domain.
PROMPTS = {
    "astronaut": "an astronaut",
    "brick": "a brick wall",
    "camera": "a photographer",
    "cat": "a cat",
    "coffee": "a cup of coffee",
    "gravel": "gravel",
    "hubble_deep_field": "galaxies",
    "rocket": "a rocket",
}
# What the benchmarks generate with.
SETTINGS: dict[str, Any] = {"num_inference_steps": 12, "guidance_scale": 3}
# Textures and the night sky teach less than scenes do.
_SHARES = np.array([4, 1, 2, 3, 3, 1, 1, 2]) / 17


@cache
def _photograph(name: str) -> Image.Image:
    import skimage.data

    return Image.fromarray(getattr(skimage.data, name)()).convert("RGB")


def view(
    side: int, spans: tuple[float, float], draws: np.random.Generator
) -> tuple[Image.Image, str]:
    """A square of `side` pixels and its prompt. It spans a share of the photograph within `spans`."""
    name = str(draws.choice(list(PROMPTS), p=_SHARES))
    photo = _photograph(name)
    span = round(min(photo.size) * np.exp(draws.uniform(*np.log(spans))))
    left, top = (int(draws.integers(extent - span + 1)) for extent in photo.size)
    box = left, top, left + span, top + span
    picture = photo.resize((side, side), Image.Resampling.BICUBIC, box)
    if draws.random() < 0.5:
        picture = ImageOps.mirror(picture)
    # So few photographs hold few colours.
    bands = picture.split()
    order = draws.permutation(3) if draws.random() < 0.3 else range(3)
    gammas = np.exp(draws.normal(0, 0.15, 3))
    curves = (255 * np.linspace(0, 1, 256) ** gammas[:, None]).round().astype(int)
    tinted = Image.merge("RGB", [bands[index] for index in order]).point(curves.flatten().tolist())
    return tinted, PROMPTS[name]
