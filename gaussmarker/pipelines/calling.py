"""Call a pipeline with its own sampler, and let it draw its own noise."""

import copy
import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from textwrap import shorten
from typing import Any, NamedTuple

import torch
from PIL.Image import Image

from gaussmarker.errors import ModelError, UserError
from gaussmarker.pipelines import keywords
from gaussmarker.pipelines.locking import LockedPipeline

EDITING = {"image", "mask_image", "strength", "control_image"}


class Drawn(NamedTuple):
    """Images, the sampler, steps and guidance that made them, and what the user should be told."""

    images: list[Image]
    settings: dict[str, Any]
    warnings: Sequence[str] = ()


def edits(pipe: Any, options: Mapping[str, Any]) -> bool:
    """See `PipelineAdapter.edits`."""
    if "image" not in options:
        return False
    others = (EDITING - {"image"}) & {*keywords.taken_by(pipe), *options}
    return bool(others) or not hasattr(pipe, "controlnet")


def _silence(blocks: Any) -> None:
    if hasattr(blocks, "set_progress_bar_config"):
        blocks.set_progress_bar_config(disable=True)
    for block in blocks.sub_blocks.values():
        _silence(block)


def _for_task(pipe: Any, options: Mapping[str, Any], model: str) -> Any:
    """A shallow copy of the pipeline, or of the one for editing with the same networks."""
    if keywords.is_modular(pipe):
        own = copy.copy(pipe)
        own._blocks = pipe.blocks  # That is a copy.
        _silence(own._blocks)
        return own
    if "image" not in options or options.keys() & EDITING <= keywords.taken_by(pipe).keys():
        return copy.copy(pipe)
    import diffusers  # It is slow to import, and verifying may never need it.

    inpaints = "mask_image" in options
    auto = diffusers.AutoPipelineForInpainting if inpaints else diffusers.AutoPipelineForImage2Image
    try:
        sibling = auto.from_pipe(pipe)
    except ValueError:
        raise ModelError(
            f"{model} has no pipeline for {'inpainting' if inpaints else 'image-to-image'}; "
            f"leave the {'mask' if inpaints else 'image'} out, or use another model."
        ) from None
    if hasattr(sibling, "watermark"):  # A new SDXL pipeline would add its own.
        sibling.watermark = getattr(pipe, "watermark", None)
    return sibling


def _arguments(
    pipe: Any, prompts: Sequence[str | None], options: Mapping[str, Any], model: str
) -> dict[str, Any]:
    """The call's keywords. A modular pipeline's guidance goes to its guider, which `pipe` then holds."""
    known, count, is_modular = keywords.taken_by(pipe), len(prompts), keywords.is_modular(pipe)
    arguments = dict(options)
    for name in filter(keywords.TEXTS.fullmatch, options):
        if isinstance(options[name], str) and not is_modular:
            arguments[name] = [options[name]] * count
    if "intermediate_timesteps" in known and keywords.steps(pipe, options) != 2:
        arguments.setdefault("intermediate_timesteps", None)  # Sana Sprint's is for two steps.
    if "guidance_scale" in options.keys() - known and getattr(pipe, "guider", None):
        pipe.guider = pipe.guider.new(guidance_scale=arguments.pop("guidance_scale"))
    unknown = [name for name in arguments if name not in known]
    if unknown:
        raise ModelError(f"{model} takes no {' or '.join(unknown)}; leave it out.")
    if options.get("denoising_end"):
        raise ModelError("A refiner takes a second call; make both within marker.marking().")
    if "negative_prompt_embeds" in options and "negative_prompt" in known:
        arguments.setdefault("negative_prompt", None)  # Some refuse their own default beside them.
    if "prompt" in known and "prompt_embeds" not in options:
        texts = [text or "" for text in prompts]
        arguments["prompt"] = texts[0] if is_modular else texts
    elif any(prompts):
        raise ModelError(f"{model} takes no prompt; leave it out.")
    elif "batch_size" in known:
        arguments["batch_size"] = count
    picture = options.get("image")
    if isinstance(picture, Image) and {"strength", "height"} <= known.keys():
        # Some would stretch it to the model's own size, and others would not.
        step = 2 * getattr(pipe, "vae_scale_factor", 8)
        for name, side in zip(("width", "height"), picture.size, strict=True):
            arguments.setdefault(name, max(step, side - side % step))
    if is_modular:  # It chooses its task by what it is given.
        return arguments
    needed = [name for name, default in known.items() if default is keywords.REQUIRED]
    needed += [name for name in ("image", "mask_image") if name in known and "strength" in known]
    missing = [name for name in dict.fromkeys(needed) if name not in arguments]
    if missing:
        raise ModelError(f"{model} cannot draw without {' and '.join(missing)}; give that too.")
    return arguments


def _check_strength(pipe: Any, options: Mapping[str, Any]) -> None:
    """Explain a call that failed. Pipelines round an edit's steps differently, and few check them."""
    steps = keywords.steps(pipe, options)
    strength = keywords.settings(pipe, options).get("strength", 1)
    if steps and steps * strength < 1:
        least = math.ceil(100 / steps) / 100
        raise ModelError(
            f"A strength of {strength:g} leaves none of the {steps} steps to take; give a strength "
            f"of at least {least:g}, or more steps."
        )


def run(
    locked: LockedPipeline,
    model: str,
    prompts: Sequence[str | None],
    generators: Sequence[torch.Generator],
    options: Mapping[str, Any],
    catcher: AbstractContextManager[Any],
    scheduler: Any = None,
) -> Drawn:
    """See `PipelineAdapter.run`. A `scheduler` takes the place of a copy of the pipeline's."""
    with locked.turn():
        pipe = _for_task(locked.whole(), options, model)
        arguments = _arguments(pipe, prompts, options, model)
        pipe.scheduler = copy.deepcopy(pipe.scheduler) if scheduler is None else scheduler
        pipe.set_progress_bar_config(disable=True)
        pipe._all_hooks = []  # Offload hooks are renewed on the original, which owns them.
        generator = generators[0] if len(generators) == 1 else list(generators) or None
        try:
            with catcher:
                images = getattr(pipe(generator=generator, **arguments), "images", None)
        except UserError:
            raise
        except (IndexError, RuntimeError):
            _check_strength(pipe, options)
            raise
        except ValueError as error:  # How pipelines and schedulers refuse a request.
            _check_strength(pipe, options)
            raise ModelError(
                f"{model} cannot draw that with {type(pipe.scheduler).__name__}; change the "
                f"options, such as the steps, or the scheduler: {shorten(str(error), 300)}"
            ) from error
    is_batch = isinstance(images, list) and len(images) == len(prompts)
    if not (images and is_batch and all(isinstance(each, Image) for each in images)):
        _check_strength(pipe, options)
        raise ModelError(
            f"{model} did not give one picture for each prompt; call it yourself, and pass what it "
            "makes to Marker.mark."
        )
    settings = {"sampler": type(pipe.scheduler).__name__, **keywords.settings(pipe, options)}
    return Drawn(images, settings)
