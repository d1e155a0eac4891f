"""Unconditional models that denoise pixels: `DDPMPipeline` and `DDIMPipeline`."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch
from diffusers import DDIMInverseScheduler, DDIMScheduler, DDPMScheduler
from diffusers.utils import pt_to_pil
from diffusers.utils.torch_utils import randn_tensor
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.devices import enough_memory
from gaussmarker.errors import ModelError
from gaussmarker.pipelines import keywords
from gaussmarker.pipelines.adapter import PipelineAdapter
from gaussmarker.pipelines.calling import Drawn
from gaussmarker.types import Shape, Size

DEFAULT_STEPS = 12


@dataclass
class _Sampler:
    """`DDPMPipeline`'s loop, with the scaling of the sample that Euler's schedulers need."""

    denoise: Callable[[Tensor, Tensor], Tensor]
    scheduler: Any

    def __call__(
        self, shape: tuple[int, ...], timesteps: Tensor, device: torch.device, **draws: Any
    ) -> Tensor:
        sample = randn_tensor(shape, draws["generator"], device) * self.scheduler.init_noise_sigma
        known = inspect.signature(self.scheduler.step).parameters
        draws = {name: value for name, value in draws.items() if name in known}
        for timestep in timesteps:
            prediction = self.denoise(self.scheduler.scale_model_input(sample, timestep), timestep)
            sample = self.scheduler.step(prediction, timestep, sample, **draws).prev_sample
        return sample


class PixelAdapter(PipelineAdapter):
    """The adapter of pixel models. It drives their network itself, since they take no `latents`."""

    cell_pixels = 1
    size_step = None

    def __init__(self, pipe: Any) -> None:
        super().__init__(pipe, pipe.unet, None)
        self._unet, self._scheduler = pipe.unet, pipe.scheduler
        config = self._unet.config
        is_rgb = config.in_channels == config.out_channels == 3
        if not is_rgb or "beta_end" not in self._scheduler.config:
            raise ModelError(
                f"{self.name} is not supported; use an RGB model with a DDPM noise schedule."
            )

    @property
    def usual_sizes(self) -> tuple[Size, ...]:
        _, rows, columns = self.noise_shape()
        return (Size(columns, rows),)

    def noise_shape(self, height: int | None = None, width: int | None = None) -> Shape:
        size = self._unet.config.sample_size
        rows, columns = (size, size) if isinstance(size, int) else size
        if height not in (None, rows) or width not in (None, columns):
            raise ModelError(f"{self.name} only makes {columns}x{rows} images; leave the size out.")
        return 3, rows, columns

    def as_latents(self, noise: Tensor) -> Tensor:
        return noise.to(self.device, self._unet.dtype)

    def sample(self, noise: Tensor, prompts: list[str] | None, **options: Any) -> list[Image]:
        scheduler = self._sampler(DDIMScheduler, self._steps(prompts or [], options))
        return pt_to_pil(self._follow(scheduler, scheduler.timesteps, noise))

    def run(
        self,
        prompts: Sequence[str | None],
        generators: Sequence[torch.Generator],
        options: Mapping[str, Any],
        catcher: AbstractContextManager[Any],
        own_sampler: bool,
    ) -> Drawn:
        options = dict(options)
        shape = self.noise_shape(options.pop("height", None), options.pop("width", None))
        scheduler, steps = copy.deepcopy(self._pipe.scheduler), self._steps(prompts, options)
        scheduler.set_timesteps(steps)
        notes = []
        # In so few steps, DDPM's sampler never removes the last noise that it adds.
        if type(scheduler) is DDPMScheduler and steps <= DEFAULT_STEPS and not own_sampler:
            scheduler = self._sampler(DDIMScheduler, steps)
            notes = [
                f"{self.name} is sampled with DDIM, as so few of DDPM's steps spoil the picture."
            ]
        sampler, device = _Sampler(self._denoise, scheduler), self.device
        with torch.no_grad(), enough_memory(), catcher:
            pixels = sampler(
                (len(prompts), *shape), scheduler.timesteps, device, generator=list(generators)
            )
        settings = {"sampler": type(scheduler).__name__, "num_inference_steps": steps}
        return Drawn(pt_to_pil(pixels), settings, notes)

    def resample(self, clean: Tensor, noise: Tensor, steps: int, depth: float) -> list[Image]:
        scheduler = self._sampler(DDIMScheduler, round(steps / depth), timestep_spacing="trailing")
        timesteps = scheduler.timesteps[-steps:]
        noisy = scheduler.add_noise(clean, noise.to(clean), timesteps[0])
        return pt_to_pil(self._follow(scheduler, timesteps, noisy))

    def encode(self, pixels: Tensor) -> Tensor:
        return pixels.to(self.device)

    def invert(self, clean: Tensor, steps: int, depth: float) -> Tensor:
        settings = {"clip_sample": False, "timestep_spacing": "trailing"}
        scheduler = self._sampler(DDIMInverseScheduler, round(steps / depth), **settings)
        return self._follow(scheduler, scheduler.timesteps[:steps], clean)

    def _steps(self, prompts: Sequence[str | None], options: Mapping[str, Any]) -> int:
        """The only option that it takes."""
        if any(prompts):
            raise ModelError(f"{self.name} takes no prompt; leave it out.")
        if others := [name for name in options if name != "num_inference_steps"]:
            raise ModelError(
                f"{self.name} takes only num_inference_steps; leave out {', '.join(others)}."
            )
        keywords.check_steps(options, self.name, len(self._scheduler.betas))
        return options.get("num_inference_steps", DEFAULT_STEPS)

    def _denoise(self, sample: Tensor, timestep: Tensor) -> Tensor:
        return self._unet(self.as_latents(sample), timestep).sample.float()

    def _sampler(self, kind: Any, steps: int, **settings: Any) -> Any:
        """A scheduler on the model's own betas. DDIM cannot build all of DDPM's schedules by name."""
        betas = self._scheduler.betas.tolist()
        scheduler = kind.from_config(
            self._scheduler.config, trained_betas=betas, rescale_betas_zero_snr=False, **settings
        )
        scheduler.set_timesteps(steps)
        # For some counts, such as 61, trailing steps gain a timestep of -1, which indexes the last.
        scheduler.timesteps = scheduler.timesteps[scheduler.timesteps >= 0]
        return scheduler

    @torch.no_grad()
    @enough_memory()
    def _follow(self, scheduler: Any, timesteps: Tensor, sample: Tensor) -> Tensor:
        """Step through `timesteps`. The sample stays float32 whatever the network computes in."""
        sample = sample.to(self.device, torch.float32)
        for timestep in timesteps:
            prediction = self._denoise(sample, timestep)
            sample = scheduler.step(prediction, timestep, sample).prev_sample
        return sample
