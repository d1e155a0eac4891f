"""Load a pipeline by name, and find the adapter for it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import diffusers
import torch

from gaussmarker.devices import best_device, best_dtype
from gaussmarker.diffusion.family import Family
from gaussmarker.diffusion.pixel import PixelFamily
from gaussmarker.errors import ModelError

# By class name, so that an unsupported model is refused before its weights are fetched.
FAMILIES: dict[str, Callable[[Any], Family]] = {
    "DDPMPipeline": PixelFamily,
    "DDIMPipeline": PixelFamily,
}


def _family_of(class_names: Iterable[str], what: str) -> Callable[[Any], Family]:
    for name in class_names:
        if name in FAMILIES:
            return FAMILIES[name]
    raise ModelError(f"{what} is not supported; use a {' or '.join(FAMILIES)}.")


def adapt(pipe: Any) -> Family:
    """Wrap the user's pipeline in its family's adapter."""
    return _family_of((kind.__name__ for kind in type(pipe).__mro__), type(pipe).__name__)(pipe)


def load_pipeline(
    model: str, *, device: str | None = None, dtype: torch.dtype | None = None
) -> Any:
    """Load a supported pipeline from a folder or a Hub name. Pickled weights are never read.

    The Hub is only contacted for a model that is not in the local cache.
    """
    if Path(model).is_file():
        raise ModelError(f"{model} is a file; give the folder that holds model_index.json.")
    where = torch.device(device) if device else best_device()
    dtype = dtype or best_dtype(where)
    try:
        return _load(model, dtype, offline=True).to(where)
    except ModelError:
        return _load(model, dtype, offline=False).to(where)


def _load(model: str, dtype: torch.dtype, *, offline: bool) -> Any:
    pipeline = diffusers.DiffusionPipeline
    try:
        kind = str(pipeline.load_config(model, local_files_only=offline)["_class_name"])
    except (OSError, ValueError, KeyError) as error:
        raise ModelError(
            f"Cannot find a diffusers pipeline at {model}; give a folder that holds "
            "model_index.json, or a Hub name that this machine can reach."
        ) from error
    _family_of([kind], f"{model}, a {kind},")
    bars = diffusers.logging.is_progress_bar_enabled()
    diffusers.logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            return pipeline.from_pretrained(
                model, dtype=dtype, use_safetensors=True, local_files_only=offline
            )
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot load the weights of {model}; check that they are whole and saved as "
            "safetensors."
        ) from error
    finally:
        if bars:
            diffusers.logging.enable_progress_bar()
