"""A model that is loaded only if something needs it."""

from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from gaussmarker.devices import best_device
from gaussmarker.diffusion.family import Family


def model_name(location: str) -> str:
    """A Hub name as it is, and a folder by its own name, which survives a move."""
    if not Path(location).is_dir():
        return location
    folder = Path(location).absolute()
    if folder.parent.name == "snapshots" and folder.parents[1].name.startswith("models--"):
        return "/".join(folder.parents[1].name.split("--")[1:])  # The Hub's cache.
    return folder.resolve().name


class Source:
    """The user's pipeline, or a Hub name or folder to load one from."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.name = model_name(model) if isinstance(model, str) else self.family.name

    @cached_property
    def family(self) -> Family:
        from gaussmarker.diffusion.loading import adapt, load_pipeline

        return adapt(load_pipeline(self._model) if isinstance(self._model, str) else self._model)

    @property
    def is_loaded(self) -> bool:
        return "family" in vars(self)

    @property
    def device(self) -> torch.device:
        return self.family.device if self.is_loaded else best_device()
