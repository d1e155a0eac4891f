"""Which mixes of a model's noise channels become a picture's three planes.

Only marking needs them, so they are no part of the format.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw
from platformdirs import user_cache_path
from pydantic import BaseModel
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker._common.pixels import to_pixels
from gaussmarker.errors import RestorerError, UserError
from gaussmarker.pipelines import PipelineAdapter
from gaussmarker.pipelines.sizes import fineness_of
from gaussmarker.schemes.pilot.v2.reading.views import planes_of
from gaussmarker.schemes.whiten import whiten_keenly

KIND = "directions of a latent space"
SHIPPED = "directions.json"
# A VAE is shown this many made-up pictures, of this many cells a side.
PICTURES, CELLS = 8, 32
# Noise is white in every mix of channels, so latents are whitened further than pictures are.
LATENT_FLOOR = 0.01

_KNOWN: WeakKeyDictionary[PipelineAdapter, Tensor] = WeakKeyDictionary()


class _Header(BaseModel):
    model: str


def nearest_orthonormal(matrix: Tensor) -> Tensor:
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    return left @ right


def fit_directions(pairs: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
    """The directions (C, 3) in which noise (C, h, w) best agrees with whitened planes (3, h, w)."""
    products = [noise.flatten(1) @ (planes / planes.std()).flatten(1).T for noise, planes in pairs]
    return nearest_orthonormal(torch.stack(products).sum(0))


@cache
def shipped_directions() -> dict[str, Tensor]:
    """By the name of their latent space. They were fitted on real models' noise and pictures."""
    spaces = json.loads(weights.shipped(SHIPPED).read_bytes())["spaces"]
    return {name: nearest_orthonormal(torch.tensor(rows)) for name, rows in spaces.items()}


def named_directions(space: str) -> Tensor:
    known = shipped_directions()
    if (name := space.strip().lower()) not in known:
        raise UserError(f"There is no latent space {space!r}; choose one of {', '.join(known)}.")
    return known[name]


def dead_leaves(side: int, draws: np.random.Generator) -> Image.Image:
    """Overlapping discs of all sizes, whose edges and spectrum are those of photographs."""
    picture = Image.new("RGB", (side, side), "grey")
    pen = ImageDraw.Draw(picture)
    for radius in np.sort(side / 64 / np.sqrt(draws.uniform(0.002, 1, 1500)))[::-1]:
        colour = (draws.uniform(30, 225) + draws.normal(0, 25, 3)).clip(0, 255).astype(int)
        pen.circle(draws.uniform(0, side, 2).tolist(), radius, tuple(colour))
    return picture


def from_autoencoder(encode: Callable[[Tensor], Tensor], cell_pixels: int) -> Tensor:
    """A denoiser colours its noise much as whitening would undo, so whitened latents stand for it."""
    draws, pairs = np.random.default_rng(0), []
    for _ in range(PICTURES):
        pixels = to_pixels([dead_leaves(CELLS * cell_pixels, draws)])
        latents = whiten_keenly(encode(pixels)[0].cpu(), LATENT_FLOOR)
        fineness = fineness_of(len(latents), cell_pixels)
        planes = whiten_keenly(planes_of(pixels[0], fineness * CELLS))
        pairs.append((latents, F.pixel_unshuffle(planes, fineness)))
    return fit_directions(pairs)


def directions_of(adapter: PipelineAdapter) -> Tensor:
    """From the model's own VAE. They are worked out once, and kept in the user's cache."""
    if adapter not in _KNOWN:
        _KNOWN[adapter] = _cached(adapter)
    return _KNOWN[adapter]


def _cached(adapter: PipelineAdapter) -> Tensor:
    digest = hashlib.sha256(f"{KIND} 1 {adapter.weights_hash}".encode()).hexdigest()[:32]
    path = user_cache_path("gaussmarker") / "directions" / f"{digest}.safetensors"
    with suppress(OSError, RestorerError):
        return weights.load(path, KIND, _Header)[1]["directions"]
    directions = from_autoencoder(adapter.encode, adapter.cell_pixels)
    with suppress(OSError):  # Services often run with a home that cannot be written to.
        weights.save(path, KIND, _Header(model=adapter.name), {"directions": directions})
    return directions
