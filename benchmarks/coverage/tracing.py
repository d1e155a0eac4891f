"""Follow a tiny pipeline's noise, to see whether it holds the marked field as the picture lies.

The denoiser runs, but its answer is all but zeroed, so the sampler only scales the noise that it was given.
The pipeline's own code then unpacks that for the VAE, whose latents lie as the picture does.
"""

import warnings
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from PIL import Image
from torch import Tensor
from torch.utils._pytree import tree_map_only

from gaussmarker import Key, Marker, MarkWarning
from gaussmarker.issuing.results import Generated
from gaussmarker.pipelines import adapt, keywords
from gaussmarker.schemes.pilot.v2.noise import inject
from gaussmarker.schemes.pilot.v2.noise.directions import directions_of
from gaussmarker.schemes.pilot.v2.noise.projection import project, with_field


class Trace(NamedTuple):
    """`agreement` is the correlation with the marked field, at the frequencies that the noise has."""

    made: Generated
    agreement: float


def with_pictures(pipe: Any, request: dict[str, Any]) -> dict[str, Any]:
    """Add the pictures that a pipeline takes. Little of them is left in its latents."""
    if keywords.is_modular(pipe):  # It takes any, and needs none.
        return request
    size = request.get("width", 576), request.get("height", 512)
    grey = Image.new("RGB", size, "grey")
    pictures = {"image": grey, "control_image": grey, "mask_image": Image.new("L", size, "white")}
    taken = keywords.taken_by(pipe)
    return request | {
        name: x for name, x in (pictures | {"strength": 1.0}).items() if name in taken
    }


def _muted(answer: Tensor) -> Tensor:
    """Guidance may divide by its norm."""
    return 1e-6 * answer


def trace(pipe: Any, request: dict[str, Any], key: Key) -> Trace:
    denoiser = getattr(pipe, "unet", None) or pipe.transformer
    vae = getattr(pipe, "vae", None) or pipe.movq
    denoiser.register_forward_hook(lambda _, __, out: tree_map_only(Tensor, _muted, out))
    marker = Marker(pipe, key)
    with (
        patch.object(inject, "with_field", wraps=with_field) as written,
        patch.object(vae, "decode", wraps=vae.decode) as decoded,
        warnings.catch_warnings(action="ignore", category=MarkWarning),
    ):
        made = marker.generate(generator=torch.Generator().manual_seed(0), top_up=False, **request)
    if not written.called:
        return Trace(made, 0.0)
    latents = decoded.call_args.args[0].squeeze()
    latents = (latents - latents.mean((1, 2), keepdim=True)) / latents.std((1, 2), keepdim=True)
    directions, field = directions_of(adapt(pipe)), written.call_args.args[2]
    held = with_field(torch.zeros_like(latents), directions, field)
    seen, written_field = (project(each, directions).flatten() for each in (latents, held))
    return Trace(made, float(torch.cosine_similarity(seen, written_field, dim=0)))
