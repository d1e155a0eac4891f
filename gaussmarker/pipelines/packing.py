"""How a pipeline's draw of noise lies over its picture, and users' own rules for that."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker.errors import ModelError

Unpack = Callable[[Tensor, Mapping[str, Any]], Tensor]
Encode = Callable[[Any, Tensor], Tensor]


def _tokens_of_patches(drawn: Tensor, call: Mapping[str, Any]) -> Tensor:
    """Row after row of square patches, each with its channels innermost."""
    pipe = call["self"]
    side = pipe.patch_size
    rows = call["height"] // (side * pipe.vae_scale_factor)
    cells = drawn.view(len(drawn), rows, drawn.shape[1] // rows, side, side, -1)
    return cells.permute(0, 5, 1, 3, 2, 4).flatten(4).flatten(2, 3)


# By class name, so that no pipeline is imported for them.
_UNPACKERS: dict[type | str, Unpack] = {
    "Ideogram4Pipeline": _tokens_of_patches,
    "Ideogram4ModularPipeline": _tokens_of_patches,
}
_ENCODERS: dict[type | str, Encode] = {}


def register_latents(
    pipeline: type | str, *, unpack: Unpack | None = None, encode: Encode | None = None
) -> None:
    """Say how the latents of a pipeline class and its subclasses lie, where the usual rules fail.

    Args:
        pipeline: The class, or its name.
        unpack: Rearranges a draw of noise into (B, C, H, W), upright as the picture is. It is also
            given the variables of the pipeline's `__call__`, such as "height", "width" and "self".
        encode: Given the pipeline and pictures (B, 3, h, w) in [-1, 1], returns their latents
            (B, C, H, W), scaled as the denoiser sees them.
    """
    if not isinstance(pipeline, type | str):
        raise TypeError("Rules are registered for a class or its name; pass type(pipe).")
    if unpack:
        _UNPACKERS[pipeline] = unpack
    if encode:
        _ENCODERS[pipeline] = encode


def _rule(rules: Mapping[type | str, Any], pipe: Any) -> Any:
    names = (name for kind in type(pipe).__mro__ for name in (kind, kind.__name__))
    return next((rules[name] for name in names if name in rules), None)


def encoder_for(pipe: Any) -> Encode | None:
    return _rule(_ENCODERS, pipe)


def _usual(drawn: Tensor, call: Mapping[str, Any]) -> Tensor:
    """Most pipelines draw before they pack, though a video VAE's latents have an axis of one frame."""
    if drawn.ndim == 5:
        return drawn.squeeze(1 if drawn.shape[1] == 1 else 2)
    vae = getattr(call["self"], "vae", None)
    # FLUX.2's VAE keeps statistics of whole 2×2 patches, and its pipelines draw them as channels.
    if drawn.ndim == 4 and hasattr(vae, "bn") and drawn.shape[1] == vae.bn.num_features:  # type: ignore[union-attr]
        return F.pixel_shuffle(drawn, 2)
    return drawn


def _keeps_each_once(found: Tensor, count: int) -> bool:
    return found.numel() == count and bool(found.flatten().bincount(minlength=count).eq(1).all())


def places(shape: torch.Size, channels: int, call: Mapping[str, Any]) -> Tensor | None:
    """(C, H, W) where each cell is in one flattened row of a draw. None if it is no picture's noise."""
    own, count = _rule(_UNPACKERS, call["self"]), shape[1:].numel()
    found = (own or _usual)(torch.arange(count).view(1, *shape[1:]), call)
    if own and not (found.ndim == 4 and _keeps_each_once(found, count)):
        raise ModelError(
            f"The rule for {type(call['self']).__name__} does not rearrange noise of "
            f"{tuple(shape)} into (B, C, H, W); make it keep each value once."
        )
    return found[0] if found.ndim == 4 and found.shape[1] == channels else None


def places_in_step(shape: torch.Size, first_places: Tensor) -> Tensor | None:
    """The same for a scheduler's draw whose shape is not the first draw's, since it has been packed.

    It has lost or gained an axis of one frame, or else is a row of square patches, each with its
    channels outermost.
    """
    if shape[1:].numel() != first_places.numel():
        return None
    channels, height, width = first_places.shape
    order = torch.arange(first_places.numel()).view(shape[1:])
    if order.squeeze().shape == first_places.shape:
        return order.squeeze()
    side = math.isqrt(shape[-1] // channels)
    if order.ndim != 2 or shape[-1] != channels * side**2 or height % side or width % side:
        return None
    return F.pixel_shuffle(order.T.reshape(-1, height // side, width // side), side)


class Order:
    """The way between one row of a draw and its noise (C, H, W), from that noise's `places`."""

    def __init__(self, places: Tensor) -> None:
        self.places, flat, counted = places, places.flatten(), torch.arange(places.numel())
        self._is_upright = flat.equal(counted)
        self._there, self._back = flat, torch.empty_like(flat).index_copy_(0, flat, counted)

    def unpacked(self, row: Tensor) -> Tensor:
        flat = row.flatten() if self._is_upright else row.flatten().index_select(0, self._there)
        return flat.view(self.places.shape)

    def pack(self, noise: Tensor, row: Tensor) -> None:
        if self._is_upright:
            row.view(noise.shape).copy_(noise)
        else:
            torch.index_select(noise.flatten(), 0, self._back, out=row.view(-1))
