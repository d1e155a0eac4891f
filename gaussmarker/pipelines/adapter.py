"""The adapter: what the watermark needs from a family of pipelines."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn

from gaussmarker.errors import ModelError
from gaussmarker.pipelines import calling, keywords
from gaussmarker.pipelines.identity import model_name, weights_hash
from gaussmarker.pipelines.locking import LockedPipeline, TextEncoderLoader
from gaussmarker.types import Shape, Size


class PipelineAdapter(ABC):
    """A thin adapter around the user's pipeline, which it must leave as it was.

    Noise is always unit Gaussian, float32 and unpacked: (B, C, H, W). Several threads may call it.

    Attributes:
        name: The Hub name that the model came from, or its folder's name.
        why_not_inverted: If there is a reason, it only `run`s and `encode`s, and the rest raises.
    """

    why_not_inverted: str | None = None

    def __init__(
        self, pipe: Any, denoiser: nn.Module, vae: Any, origin: TextEncoderLoader | None = None
    ) -> None:
        is_modular = keywords.is_modular(pipe)
        location = pipe._pretrained_model_name_or_path if is_modular else pipe.name_or_path
        self.name = model_name(str(location or type(pipe).__name__))
        self._locked = LockedPipeline(pipe, denoiser, origin)
        self._networks = denoiser if vae is None else nn.ModuleList([denoiser, vae])

    @property
    def inverts(self) -> bool:
        return self.why_not_inverted is None

    @property
    def _pipe(self) -> Any:
        return self._locked.pipe

    @property
    def classes(self) -> tuple[type, type]:
        """Those of its pipeline and its scheduler, which draw the noise."""
        return type(self._pipe), type(getattr(self._pipe, "scheduler", None))

    @property
    def weights_hash(self) -> str:
        """Tells models of one name apart, so that work done on one is not resumed on another."""
        with self._locked.lock:
            return weights_hash(self._networks, self.noise_shape())

    @property
    def device(self) -> torch.device:
        with self._locked.lock:
            return torch.device(self._pipe._execution_device)

    @property
    @abstractmethod
    def cell_pixels(self) -> int:
        """How many pixels one noise cell spans, each way."""

    @property
    @abstractmethod
    def usual_sizes(self) -> tuple[Size, ...]:
        """The sizes that people generate at, the model's own first."""

    @property
    @abstractmethod
    def size_step(self) -> int | None:
        """Sides may be any multiple of this many pixels. None for a model of one size."""

    @abstractmethod
    def noise_shape(self, height: int | None = None, width: int | None = None) -> Shape:
        """The noise for an image of this size in pixels; the model's own size by default."""

    @abstractmethod
    def encode(self, pixels: Tensor) -> Tensor:
        """Images (B, 3, h, w) in [-1, 1] as the denoiser sees them: (B, C, H, W)."""

    def run(
        self,
        prompts: Sequence[str | None],
        generators: Sequence[torch.Generator],
        options: Mapping[str, Any],
        catcher: AbstractContextManager[Any],
        own_sampler: bool,
    ) -> calling.Drawn:
        """Generate an image for each prompt with the pipeline's own sampler, within `catcher`.

        Given an image, a text-to-image pipeline lends its networks to the one for editing. Unless
        `own_sampler` insists, DDIM stands in where a pixel model's own would draw no picture.
        """
        options = self._checked(options)
        return calling.run(self._locked, self.name, prompts, generators, options, catcher)

    def edits(self, options: Mapping[str, Any]) -> bool:
        """Whether these options' `image` is a picture to edit, and not a ControlNet's guide."""
        return calling.edits(self._pipe, options)

    def takes_batches(self, options: Mapping[str, Any]) -> bool:
        """Many modular pipelines take only one prompt, and many that edit one picture make only one."""
        if keywords.is_modular(self._pipe):
            return False
        edits_one = self.edits(options) and isinstance(options["image"], Image)
        return "prompt_embeds" in options or not edits_one

    def load_whole(self) -> None:
        """Load any part that was left until it is needed."""
        with self._locked.turn():
            self._locked.whole()

    def untested(self, options: Mapping[str, Any]) -> list[str]:
        """Warnings of what a mark that is read by inversion has not been tested with."""
        return []

    def as_latents(self, noise: Tensor) -> Tensor:
        """Noise for the user's own call. Raises if the pipeline's sampler would erase its mark."""
        raise self._not_inverted()

    def sample(self, noise: Tensor, prompts: list[str] | None, **options: Any) -> list[Image]:
        """Generate an image from each row, with a sampler that adds no noise of its own."""
        raise self._not_inverted()

    def resample(self, clean: Tensor, noise: Tensor, steps: int, depth: float) -> list[Image]:
        """Mix noise into encoded images, as at the share `depth` of the schedule, and denoise them."""
        raise self._not_inverted()

    def invert(self, clean: Tensor, steps: int, depth: float) -> Tensor:
        """Run encoded images back towards their noise, with an empty prompt.

        It takes `steps` denoiser calls to cover the share `depth` of the schedule. The result is
        a * clean + s * noise with a² + s² = 1, whatever scale the model's sampler works in.
        """
        raise self._not_inverted()

    def _checked(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        return options

    def _not_inverted(self) -> ModelError:
        return ModelError(
            f"{self.name} cannot be inverted or given its noise, since {self.why_not_inverted}; "
            "use version 2 of the pilot mark, through generate or marking."
        )
