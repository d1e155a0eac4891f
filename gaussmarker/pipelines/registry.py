"""Which pipelines have an adapter of their own, which get the general one, and which are refused."""

import re
from typing import Any

import diffusers

from gaussmarker.errors import ModelError
from gaussmarker.pipelines import keywords
from gaussmarker.pipelines.adapter import PipelineAdapter
from gaussmarker.pipelines.flows import Flux, StableDiffusion3
from gaussmarker.pipelines.general import DENOISERS, GeneralAdapter
from gaussmarker.pipelines.latent import LatentAdapter, NotInvertibleError
from gaussmarker.pipelines.pixel import PixelAdapter
from gaussmarker.pipelines.unets import StableDiffusion, StableDiffusionXL

Adapter = type[PixelAdapter] | type[LatentAdapter]

# These can be inverted, which version 1 and the paper's scheme need.
ADAPTERS: dict[str, Adapter] = {
    "DDPMPipeline": PixelAdapter,
    "DDIMPipeline": PixelAdapter,
    "StableDiffusionPipeline": StableDiffusion,
    "StableDiffusionControlNetPipeline": StableDiffusion,
    "StableDiffusionXLPipeline": StableDiffusionXL,
    "StableDiffusionXLControlNetPipeline": StableDiffusionXL,
    "StableDiffusion3Pipeline": StableDiffusion3,
    "FluxPipeline": Flux,
}
FROM_AN_IMAGE = re.compile("Img2Img|Inpaint|Fill|Pix2Pix|Upscale")
# A subclass that changes one of these might never use noise that it is given.
NOISE_PATH = ("__call__", "prepare_latents")
# Keywords of a call that makes something other than pictures.
NOT_PICTURES = {
    "num_frames": "video",
    "video": "video",
    "audio_length_in_s": "sound",
    "audio_end_in_s": "sound",
    "layers": "several layers of one picture",
}


def refusal(pipe: Any) -> str | None:
    """Why a pipeline is not served at all. Its class tells, before any weights are fetched.

    A modular one needs its blocks to tell, but no weights either.
    """
    kind = pipe if isinstance(pipe, type) else type(pipe)
    if keywords.is_modular(pipe):
        if "images" not in {each.name for each in pipe.blocks.outputs}:
            return "it makes no pictures"
    elif not issubclass(kind, diffusers.DiffusionPipeline):
        return "it is none of diffusers' pipelines"
    known = keywords.taken_by(pipe)
    if made := next((what for name, what in NOT_PICTURES.items() if name in known), None):
        return f"it makes {made}"
    if "generator" not in known:
        return "it draws no noise"
    return None


def require_served(pipe: Any, what: str) -> None:
    if why := refusal(pipe):
        raise ModelError(
            f"{what} is not supported, since {why}; use a diffusers image pipeline, or give "
            "finished pictures to mark."
        )


def _loaded(pipe: Any) -> set[str]:
    return {name for name, part in pipe.components.items() if part is not None}


def adapt(pipe: Any) -> PipelineAdapter:
    """Wrap the user's pipeline in its family's adapter, or else in the general one."""
    own = type(pipe)
    base = next((kind for kind in own.__mro__ if kind.__name__ in ADAPTERS), None)
    if base is None:
        require_served(pipe, own.__name__)
        if keywords.is_modular(pipe) and not set(DENOISERS) & _loaded(pipe):
            raise ModelError(f"This {own.__name__} has no denoiser; call its load_components.")
        edits = FROM_AN_IMAGE.search(own.__name__)
        why = "it starts from an image" if edits else "its family has no adapter for that"
        return GeneralAdapter(pipe, why)
    adapter = ADAPTERS[base.__name__]
    if adapter is not PixelAdapter:  # That one never calls its pipeline.
        for method in NOISE_PATH:
            if getattr(own, method) is not getattr(base, method):
                return GeneralAdapter(pipe, f"its own {method} may drop that noise")
    try:
        return adapter(pipe)
    except NotInvertibleError as error:
        return GeneralAdapter(pipe, str(error))
