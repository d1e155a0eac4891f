"""The public functions that hand their work to a key's scheme."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gaussmarker._common.discovery import find_images
from gaussmarker._common.progress import Track, untracked
from gaussmarker._common.train_loop import TrainContext
from gaussmarker.errors import UserError
from gaussmarker.pipelines import LazyPipeline, PipelineAdapter
from gaussmarker.pipelines.sizes import Sizes
from gaussmarker.schemes import catalogue, registry
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.scheme import HeldOut, PixelScheme, Scheme
from gaussmarker.types import MarkedNoise, Shape


def checked_noise(noise: Tensor) -> Tensor:
    """The noise in float32 or wider, which FFTs and statistics need."""
    if noise.ndim != 4 or not noise.numel() or not noise.is_floating_point():
        raise UserError(
            f"The noise is {noise.dtype} of shape {tuple(noise.shape)}; "
            "give floating-point values of shape (B, C, H, W)."
        )
    if not noise.isfinite().all():
        raise UserError("The noise holds NaN or infinity; check what made it for overflow.")
    return noise.detach().to(torch.promote_types(noise.dtype, torch.float32)).contiguous()


def schemes_for(key: Key, shape: Shape | None = None) -> list[Scheme]:
    """The versions of a key's scheme that can serve it, and noise of a shape, newest first."""
    known = (registry.scheme(key.scheme, each) for each in reversed(catalogue.versions(key.scheme)))
    return [each for each in known if not each.objection(key, shape)]


def pixel_scheme(key: Key) -> PixelScheme | None:
    """The newest version that can mark finished pictures with this key."""
    return next((each for each in schemes_for(key) if isinstance(each, PixelScheme)), None)


def marking_scheme(
    key: Key, shape: Shape, space: str | PipelineAdapter | None, version: int | None = None
) -> Scheme:
    """The version that was asked for; or else the newest that can serve."""
    if space is not None and not isinstance(space, str):
        shape = Sizes.of(space).finer(shape)
    if version is None:
        return next(filter(None, (each.in_space(space) for each in schemes_for(key, shape))))
    if version not in catalogue.versions(key.scheme):
        raise UserError(f"The {key.scheme} mark has no version {version}; leave the version out.")
    asked = registry.scheme(key.scheme, version)
    objection = asked.objection(key, shape)
    if not objection and (found := asked.in_space(space)):
        return found
    raise UserError(
        f"Version {version} {objection or 'needs the name of the latent space'}; "
        "change that, or leave the version out."
    )


def embed(
    noise: Tensor,
    key: Key,
    *,
    generator: torch.Generator | None = None,
    payload: bytes | None = None,
    request: str = "",
    space: str | None = None,
    mark_version: int | None = None,
) -> MarkedNoise:
    """Mark unit Gaussian noise. The result has its shape, dtype and device.

    Each row's serial is a keyed hash of its noise, the payload, the request, and a draw from the
    generator if there is one. The same inputs give the same mark; no global state is used.

    Args:
        noise: (B, C, H, W), left as it is.
        payload: Your own bytes, for a key made with `payload_bits`. Zeros pad them on the left.
        request: Whatever else tells this image from others of the same noise, such as a prompt.
        space: The model's latent space: "sd", "sdxl", "sd3", "flux" or "wan". Naming it asks for
            version 2 of the `pilot` mark, which is read without the model, where that can serve.
        mark_version: Write this version, or raise.
    """
    _, channels, height, width = checked_noise(noise).shape
    scheme = marking_scheme(key, (channels, height, width), space, mark_version)
    return embed_with(scheme, noise, key, payload, request, generator)


def embed_with(
    scheme: Scheme,
    noise: Tensor,
    key: Key,
    payload: bytes | None = None,
    request: str = "",
    generator: torch.Generator | None = None,
) -> MarkedNoise:
    if not isinstance(payload, bytes | None):
        raise TypeError(f"A payload is bytes, not {type(payload).__name__}.")
    context = request.encode(errors="surrogatepass")
    if generator is not None:
        draw = torch.randint(256, (16,), generator=generator, device=generator.device)
        context += bytes(draw.tolist())
    marked = scheme.embed(checked_noise(noise), key, payload, context)
    return replace(marked, noise=marked.noise.to(noise.dtype))


def train(
    model: Any,
    out: str | os.PathLike[str],
    *,
    key: Key | None = None,
    images: Sequence[str | os.PathLike[str]] = (),
    pictures: Sequence[str | os.PathLike[str]] = (),
    mark_version: int | None = None,
    track: Track = untracked,
    report: Callable[[str], None] = lambda _: None,
    **settings: Any,
) -> list[HeldOut] | None:
    """Train a restorer for a pipeline, a Hub name or a folder, and save it to `out`.

    A paper key gets its own restorer, or keeps the one that `out` holds, and its counts on held-out
    images are returned. Otherwise the restorer is the `pilot` scheme's, for any key.
    Work is kept in the folder `out.work`, and the same call resumes it. docs/restorers.md and
    docs/paper.md list the settings.

    Args:
        images: ComfyUI's PNG files, or folders of them, to learn from where `model` is None.
        pictures: Any pictures, or folders of them, to train an embedder and its restorer on instead.
        mark_version: The version that it is to read. By default that is 2 for files, and else the
            one that the key would mark this model with, or 1 without a key.
    """
    path = Path(out)
    context = TrainContext(path.with_name(f"{path.name}.work"), track, report)
    files = {kind: each for kind, each in {"images": images, "pictures": pictures}.items() if each}
    if len(files) + (model is not None) != 1:
        raise UserError(
            "Training takes a model, ComfyUI's images or pictures; give one of the three."
        )
    pipeline, name = None if files else LazyPipeline.of(model), key.scheme if key else "pilot"
    if files:
        [(kind, paths)] = files.items()
        settings[kind] = list(
            find_images([paths] if isinstance(paths, str | os.PathLike) else paths)
        )
        if (name, mark_version or 2) != ("pilot", 2):
            raise UserError(f"Only version 2 of the pilot mark learns from {kind}; give a model.")
        mark_version = 2
    elif pipeline and key and not settings.get("inversion"):
        shape = pipeline.adapter.noise_shape()
        mark_version = mark_version or schemes_for(key, shape)[0].version
    if (mark_version or 1) not in catalogue.versions(name):
        raise UserError(f"The {name} mark has no version {mark_version}; leave the version out.")
    scheme = registry.scheme(name, mark_version or 1)
    return scheme.train(pipeline, key, path, context, **settings)
