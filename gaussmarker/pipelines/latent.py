"""What the families of latent text-to-image models share.

A noisy sample is written x = a * clean + s * noise, with a² + s² = 1. A `Level` is one such pair.
Each family only says how its denoiser, given x, estimates the two parts.
"""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from diffusers.utils import pt_to_pil
from PIL.Image import Image
from torch import Tensor

from gaussmarker.errors import ModelError
from gaussmarker.pipelines import calling, keywords, samplers
from gaussmarker.pipelines.adapter import PipelineAdapter
from gaussmarker.pipelines.locking import Embedding, TextEncoderLoader
from gaussmarker.types import Shape, Size

LONGEST_SIDE = 4096
FEW_STEPS = 4
FEW_STEP_NAMES = re.compile("turbo|lightning|schnell|lcm|hyper-?sd", re.IGNORECASE)


class NotInvertibleError(Exception):
    """A pipeline of a known class needs the general adapter. The message says why."""


class Level(NamedTuple):
    timestep: int
    a: float
    s: float


class LatentAdapter(PipelineAdapter):
    """Draws through a shallow copy of the pipeline, and inverts with the bare networks."""

    denoiser_name: str
    # Width and height, as multiples of the model's own.
    aspects: tuple[tuple[float, float], ...] = tuple(
        (width / 1024, height / 1024)
        for long, short in ((1152, 896), (1216, 832), (1344, 768))
        for width, height in ((long, short), (short, long))
    )

    def __init__(self, pipe: Any, origin: TextEncoderLoader | None = None) -> None:
        super().__init__(pipe, getattr(pipe, self.denoiser_name), pipe.vae, origin)
        if self._channels != pipe.vae.config.latent_channels:
            raise NotInvertibleError("it draws from an image as well as from noise")

    @property
    @abstractmethod
    def size_step(self) -> int: ...

    @abstractmethod
    def _signal_shares(self) -> Tensor:
        """a² at each timestep."""

    @abstractmethod
    def _embed_empty_prompt(self) -> Embedding:
        """What the denoiser is told for the empty prompt, for a batch of one."""

    @abstractmethod
    def _split(self, sample: Tensor, level: Level, text: Embedding) -> tuple[Tensor, Tensor]:
        """Estimate a sample's clean part and its noise, with one denoiser call."""

    @property
    def cell_pixels(self) -> int:
        return self._pipe.vae_scale_factor

    @property
    def _denoiser(self) -> Any:
        return getattr(self._pipe, self.denoiser_name)

    @property
    def _channels(self) -> int:
        return self._denoiser.config.in_channels

    @property
    def _own_cells(self) -> int | tuple[int, int]:
        return self._denoiser.config.sample_size

    @property
    def _longest_side(self) -> int:
        return LONGEST_SIDE

    @property
    def _is_distilled(self) -> bool:
        return bool(FEW_STEP_NAMES.search(self.name))

    @property
    def _has_ip_adapter(self) -> bool:
        return any("IPAdapter" in type(layer).__name__ for layer in self._denoiser.modules())

    @property
    def usual_sizes(self) -> tuple[Size, ...]:
        cells, step = self._own_cells, self.size_step
        rows, columns = (cells, cells) if isinstance(cells, int) else cells
        own = Size(columns * self.cell_pixels, rows * self.cell_pixels)
        others = (
            Size(step * round(own.width * x / step), step * round(own.height * y / step))
            for x, y in self.aspects
        )
        allowed = (size for size in others if max(size) <= self._longest_side)
        return tuple(dict.fromkeys([own, *allowed]))

    def noise_shape(self, height: int | None = None, width: int | None = None) -> Shape:
        own, step = self.usual_sizes[0], self.size_step
        size = Size(own.width if width is None else width, own.height if height is None else height)
        if any(side % step or not step <= side <= self._longest_side for side in size):
            raise ModelError(
                f"{self.name} cannot make {size} images; choose sides that are multiples of "
                f"{step}, up to {self._longest_side}."
            )
        return self._channels, size.height // self.cell_pixels, size.width // self.cell_pixels

    def pack(self, noise: Tensor) -> Tensor:
        """Noise as the pipeline's `latents` argument wants it."""
        return noise.to(self.device, self._denoiser.dtype)

    def untested(self, options: Mapping[str, Any]) -> list[str]:
        untested = {
            "a few-step model": self._is_distilled
            or keywords.steps(self._pipe, options) <= FEW_STEPS,
            "a ControlNet": hasattr(self._pipe, "controlnet"),
            "an IP-Adapter": self._has_ip_adapter,
            "the pipeline's own pixel watermark": getattr(self._pipe, "watermark", None),
        }
        return [
            f"The mark is untested with {what}; verify a few images before you rely on it."
            for what, applies in untested.items()
            if applies
        ]

    def as_latents(self, noise: Tensor) -> Tensor:
        samplers.require_deterministic(self._pipe.scheduler)
        return self.pack(noise)

    def sample(self, noise: Tensor, prompts: list[str] | None, **options: Any) -> list[Image]:
        self._check(options)
        options |= {"latents": self.pack(noise), **self._size(noise.shape)}
        texts, scheduler = (
            prompts or [""] * len(noise),
            samplers.deterministic(self._pipe.scheduler),
        )
        drawn = calling.run(self._locked, self.name, texts, [], options, nullcontext(), scheduler)
        return drawn.images

    def _checked(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        if "image" in options:
            return options
        self._check(options)
        # Stable Diffusion's pipeline ignores one side if it is not given the other.
        shape = self.noise_shape(options.get("height"), options.get("width"))
        return {**options, **self._size(shape)}

    def resample(self, clean: Tensor, noise: Tensor, steps: int, depth: float) -> list[Image]:
        levels = self._levels(steps, depth)[::-1]
        with self._locked.turn():
            text = self._text(len(clean))
            sample = (levels[0].a * clean + levels[0].s * noise.to(clean)).to(self.device)
            for level, following in pairwise(levels):
                clean, noise = self._split(sample, level, text)
                sample = following.a * clean + following.s * noise
            scale, shift = self._latent_scale()
            vae = self._vae()
            pixels = vae.decode((sample / scale + shift).to(vae.dtype)).sample
        return pt_to_pil(pixels.float())

    def encode(self, pixels: Tensor) -> Tensor:
        with self._locked.turn():
            vae = self._vae()
            encoded = vae.encode(pixels.to(self.device, vae.dtype))
            # A tiny autoencoder, such as TAESD, gives latents and not their distribution.
            mean = encoded.latents if "latents" in encoded else encoded.latent_dist.mode()
            scale, shift = self._latent_scale()
            return ((mean.float() - shift) * scale).contiguous()

    def invert(self, clean: Tensor, steps: int, depth: float) -> Tensor:
        with self._locked.turn():
            text, sample = self._text(len(clean)), clean.to(self.device, torch.float32)
            for level, following in pairwise(self._levels(steps, depth)):
                # DDIM backwards: the sample stands in for the noisier one that is being sought.
                _, noise = self._split(sample, following, text)
                sample = following.a * (sample - level.s * noise) / level.a + following.s * noise
            return sample.contiguous()

    def _size(self, shape: Sequence[int]) -> dict[str, int]:
        return {"height": shape[-2] * self.cell_pixels, "width": shape[-1] * self.cell_pixels}

    def _check(self, options: Mapping[str, Any]) -> None:
        keywords.check_steps(options, self.name, len(self._signal_shares()) - 1)

    def _levels(self, steps: int, depth: float) -> list[Level]:
        """No noise, then `steps` levels at even timesteps up to the share `depth` of the schedule."""
        shares = self._signal_shares().tolist()
        times = (max(0, round(len(shares) * depth * (k + 1) / steps) - 1) for k in range(steps))
        return [
            Level(-1, 1, 0),
            *(Level(t, shares[t] ** 0.5, (1 - shares[t]) ** 0.5) for t in times),
        ]

    def _latent_scale(self) -> tuple[Tensor | float, Tensor | float]:
        """The denoiser sees (the VAE's latent - shift) * scale."""
        return self._pipe.vae.config.scaling_factor, 0.0

    def _vae(self) -> Any:
        return self._pipe.vae

    def _text(self, count: int) -> Embedding:
        """The empty prompt's embedding for a batch."""
        if self._has_ip_adapter:
            raise ModelError(
                f"{self.name} holds an IP-Adapter, which cannot run without a picture; verify with "
                "a pipeline that has none, or use Marker.from_pretrained."
            )

        def embed() -> Embedding:
            if self._pipe.text_encoder is None:
                raise ModelError(
                    f"{self.name} was loaded without its text encoder, which reading needs once; "
                    "load it whole, or use Marker.from_pretrained."
                )
            return self._embed_empty_prompt()

        return {
            name: value.to(self.device, self._denoiser.dtype).expand(count, *value.shape[1:])
            for name, value in self._locked.empty_prompt(embed).items()
        }
