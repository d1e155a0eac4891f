"""A real picture's own noise, and the layout under which that noise is already marked.

Marked noise is Gaussian, so every real noise is the marked noise of some layout. Searching the
picture for that layout shows what would be read had it been marked: a dry run. Such a layout proves
nothing about who made the picture. It comes from no key, so it cannot be stored or given to `verify`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.images import read_image
from gaussmarker.errors import ImageError
from gaussmarker.pipelines.comfyui import CELL_PIXELS, NoNoiseError, draws_behind
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.evidence import log_p_value
from gaussmarker.schemes.pilot.payload import Message, variety
from gaussmarker.schemes.pilot.signs import symbols_of
from gaussmarker.schemes.pilot.v2.layout import PLANES, Layout, is_large_enough, layout_for
from gaussmarker.schemes.pilot.v2.noise.directions import shipped_directions
from gaussmarker.schemes.pilot.v2.noise.inject import fresh_field, write_pilot
from gaussmarker.schemes.pilot.v2.noise.projection import filled, on_grid, project
from gaussmarker.schemes.pilot.v2.reading.views import observe, scaled_for_reading
from gaussmarker.types import Size


@dataclass(frozen=True)
class Rebuilt:
    """Of the `tried` seeds, batch rows and latent spaces, the one that a picture agrees with best."""

    picture: Image
    noise: Tensor
    space: str
    directions: Tensor
    seed: int
    z: float
    tried: int = 1

    @property
    def is_visible(self) -> bool:
        return log_p_value(self.z, self.tried) <= math.log(1e-6)


def rebuild(path: Path, spaces: Mapping[str, Tensor] | None = None) -> Rebuilt:
    """From a PNG file that ComfyUI saved. `spaces` are directions by name, by default all that ship."""
    try:
        picture = read_image(path)
    except ImageError as error:
        raise NoNoiseError(path, error.cause) from None
    draws = draws_behind(path, Size(*picture.size))
    draws = [
        each for each in draws if is_large_enough(*(side // CELL_PIXELS for side in each.size))
    ]
    if not draws:
        raise NoNoiseError(path, "it is too small for version 2, which needs the area of 512x512")
    white = on_grid(observe(scaled_for_reading(picture))[PLANES:])
    white, best, tried = white / white.norm().clamp(min=1e-9), None, 0
    for draw in draws:
        for space, directions in (spaces or shipped_directions()).items():
            for noise in draw.noise(len(directions)):
                z, tried = float((project(noise, directions) * white).sum()), tried + 1
                if best is None or z > best.z:
                    best = Rebuilt(picture, noise.clone(), space, directions, draw.seed, z)
    assert best
    return replace(best, tried=tried)


def layout_of(rebuilt: Rebuilt, draws: np.random.Generator) -> tuple[Key, Layout, bytes]:
    """A throwaway key that seals a random payload, a layout that puts it in the noise, and the payload."""
    key, message = Key(secret=draws.bytes(32), version=2), Message(b"", draws.bytes(8))
    layout = layout_for(key)
    field = filled(rebuilt.noise, rebuilt.directions, fresh_field(key, layout, message).float())
    (down, right), sign = variety(key, layout.plan, message)
    field = sign * field.roll((-down, -right), dims=(1, 2))
    pilot = torch.fft.fft2(field)[:, *layout.cells.T].T.sgn()
    # The key's own phases are random, as those of the signed field were before the pilot's came.
    signed = write_pilot(field, layout.cells, layout.pilot).flatten()
    symbols = symbols_of(key, layout.plan, message)
    flips = torch.where(signed < 0, -1, 1) * symbols[layout.slots]
    return key, replace(layout, flips=flips, pilot=pilot), message.payload
