"""Call a pipeline with its own sampler, and let it draw its own noise."""

import copy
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
    known = keywords.taken_by(type(pipe))
    is_guide = hasattr(pipe, "controlnet") and not (EDITING - {"image"}) & {*known, *options}
    return "image" in options and not is_guide


def _for_task(pipe: Any, options: Mapping[str, Any], model: str) -> Any:
    """A shallow copy of the pipeline, or of the one for editing with the same networks."""
    if "image" not in options or options.keys() & EDITING <= keywords.taken_by(type(pipe)).keys():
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
    known, count = keywords.taken_by(type(pipe)), len(prompts)
    unknown = [name for name in options if name not in known]
    if unknown:
        raise ModelError(f"{model} takes no {' or '.join(unknown)}; leave it out.")
    if options.get("denoising_end"):
        raise ModelError("A refiner takes a second call; make both within marker.marking().")
    arguments = {
        name: [value] * count if "prompt" in name and isinstance(value, str) else value
        for name, value in options.items()
    }
    if "negative_prompt_embeds" in options and "negative_prompt" in known:
        arguments.setdefault("negative_prompt", None)  # Some refuse their own default beside them.
    if "prompt" in known and "prompt_embeds" not in options:
        arguments["prompt"] = [text or "" for text in prompts]
    elif any(prompts):
        raise ModelError(f"{model} takes no prompt; leave it out.")
    elif "batch_size" in known:
        arguments["batch_size"] = count
    needed = [name for name, each in known.items() if each.default is each.empty]
    needed += [name for name in ("image", "mask_image") if name in known and "strength" in known]
    if missing := [name for name in dict.fromkeys(needed) if name not in arguments]:
        raise ModelError(f"{model} cannot draw without {' and '.join(missing)}; give that too.")
    return arguments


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
        picture = options.get("image")
        if (
            isinstance(picture, Image)
            and {"strength", "height"} <= keywords.taken_by(type(pipe)).keys()
        ):
            # Some would stretch it to the model's own size, and others would not.
            step = 2 * getattr(pipe, "vae_scale_factor", 8)
            for name, side in zip(("width", "height"), picture.size, strict=True):
                arguments.setdefault(name, max(step, side - side % step))
        pipe.scheduler = copy.deepcopy(pipe.scheduler) if scheduler is None else scheduler
        pipe.set_progress_bar_config(disable=True)
        pipe._all_hooks = []  # Offload hooks are renewed on the original, which owns them.
        generator = generators[0] if len(generators) == 1 else list(generators) or None
        try:
            with catcher:
                images = getattr(pipe(generator=generator, **arguments), "images", None)
        except UserError:
            raise
        except ValueError as error:  # How pipelines and schedulers refuse a request.
            raise ModelError(
                f"{model} cannot draw that with {type(pipe.scheduler).__name__}; change the "
                f"options, such as the steps, or the scheduler: {shorten(str(error), 300)}"
            ) from error
    if not isinstance(images, list) or [isinstance(x, Image) for x in images] != [True] * len(
        prompts
    ):
        raise ModelError(
            f"{model} did not give one picture for each prompt; call it yourself, and pass what it "
            "makes to Marker.mark."
        )
    settings = {"sampler": type(pipe.scheduler).__name__, **keywords.settings(pipe, options)}
    return Drawn(images, settings)
