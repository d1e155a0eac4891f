"""What the families of latent text-to-image models share.

A noisy sample is written x = a * clean + s * noise, with a² + s² = 1. A `Level` is one such pair.
Each family only says how its denoiser, given x, estimates the two parts.
"""

import copy
import inspect
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import torch
from diffusers.utils import pt_to_pil
from PIL.Image import Image
from torch import Tensor

from gaussmarker.devices import enough_memory
from gaussmarker.diffusion import samplers
from gaussmarker.diffusion.identity import fingerprint, model_name
from gaussmarker.errors import ModelError
from gaussmarker.schemes.results import Shape, Size

LONGEST_SIDE = 4096
FEW_STEPS = 4
FEW_STEP_NAMES = re.compile("turbo|lightning|schnell|lcm|hyper-?sd", re.IGNORECASE)
REFUSED_OPTIONS = {
    "eta": "An eta above 0 adds noise at every step, which erases the mark; leave it out.",
    "denoising_end": "A refiner is not supported; leave denoising_end out.",
}

Embedding = dict[str, Tensor]

# Pipelines are not thread-safe: offloading moves their networks, and SDXL recasts its VAE. The lock
# goes with the denoiser, since several markers may share one.
_LOCKS: WeakKeyDictionary[torch.nn.Module, threading.RLock] = WeakKeyDictionary()


class Level(NamedTuple):
    timestep: int
    a: float
    s: float


class Origin(Protocol):
    """Where a pipeline that was loaded without its text encoders came from."""

    def with_text(self, pipe: Any) -> Any:
        """The whole pipeline, sharing the networks that are loaded already."""

    def recall(self) -> Embedding | None:
        """The empty prompt's embedding, if it was ever remembered."""

    def remember(self, embedding: Embedding) -> None: ...


class LatentFamily(ABC):
    """Draws through a shallow copy of the pipeline, and inverts with the bare networks."""

    denoiser_name: str
    # Width and height, as multiples of the model's own.
    aspects: tuple[tuple[float, float], ...] = tuple(
        (width / 1024, height / 1024)
        for long, short in ((1152, 896), (1216, 832), (1344, 768))
        for width, height in ((long, short), (short, long))
    )

    def __init__(self, pipe: Any, origin: Origin | None = None) -> None:
        self._pipe, self._origin = pipe, origin
        self._lacks_text = origin is not None
        self._empty: Embedding | None = None
        self._lock = _LOCKS.setdefault(self._denoiser, threading.RLock())
        self.name = model_name(str(pipe.name_or_path or type(pipe).__name__))
        self.cell_pixels: int = pipe.vae_scale_factor
        if self._channels != pipe.vae.config.latent_channels:
            raise ModelError(
                f"{self.name} is not supported, since it draws from an image as well as from "
                "noise; use a text-to-image model."
            )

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
    def fingerprint(self) -> str:
        with self._lock:
            networks = torch.nn.ModuleList([self._denoiser, self._pipe.vae])
            return fingerprint(networks, self.noise_shape())

    @property
    def device(self) -> torch.device:
        with self._lock:
            return torch.device(self._pipe._execution_device)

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
        return noise.to(self.device, self._denoiser.dtype)

    def cautions(self, options: Mapping[str, Any]) -> list[str]:
        untested = {
            "a few-step model": self._is_distilled
            or options.get("num_inference_steps", FEW_STEPS + 1) <= FEW_STEPS,
            "a ControlNet": hasattr(self._pipe, "controlnet"),
            "the pipeline's own pixel watermark": getattr(self._pipe, "watermark", None),
        }
        return samplers.replacement_notes(self._pipe.scheduler) + [
            f"The mark is untested with {what}; verify a few images before you rely on it."
            for what, applies in untested.items()
            if applies
        ]

    def own_call_cautions(self) -> list[str]:
        samplers.require_deterministic(self._pipe.scheduler)
        return self.cautions({})

    def draw(self, noise: Tensor, prompts: list[str] | None, **options: Any) -> list[Image]:
        self._check(options)
        count, _, rows, columns = noise.shape
        if options.get("prompt_embeds") is None:
            options["prompt"] = prompts or [""] * count
        for name, value in options.items():
            if "prompt" in name and isinstance(value, str):
                options[name] = [value] * count
        with self._networks():
            self._load_text()
            pipe = copy.copy(self._pipe)
            pipe.scheduler = samplers.deterministic(pipe.scheduler)
            pipe.set_progress_bar_config(disable=True)
            pipe._all_hooks = []  # Offload hooks are renewed on the original, which owns them.
            size = {"height": rows * self.cell_pixels, "width": columns * self.cell_pixels}
            return pipe(latents=self.pack(noise), **size, **options).images

    def redraw(self, clean: Tensor, noise: Tensor, steps: int, depth: float) -> list[Image]:
        levels = self._levels(steps, depth)[::-1]
        with self._networks():
            text = self._text(len(clean))
            sample = (levels[0].a * clean + levels[0].s * noise.to(clean)).to(self.device)
            for level, following in pairwise(levels):
                clean, noise = self._split(sample, level, text)
                sample = following.a * clean + following.s * noise
            scale, shift = self._latent_scale()
            with self._vae_precision() as dtype:
                pixels = self._pipe.vae.decode((sample / scale + shift).to(dtype)).sample
        return pt_to_pil(pixels.float())

    def encode(self, pixels: Tensor) -> Tensor:
        with self._networks(), self._vae_precision() as dtype:
            mean = self._pipe.vae.encode(pixels.to(self.device, dtype)).latent_dist.mode()
            scale, shift = self._latent_scale()
            return ((mean.float() - shift) * scale).contiguous()

    def invert(self, clean: Tensor, steps: int, depth: float) -> Tensor:
        with self._networks():
            text, sample = self._text(len(clean)), clean.to(self.device, torch.float32)
            for level, following in pairwise(self._levels(steps, depth)):
                # DDIM backwards: the sample stands in for the noisier one that is being sought.
                _, noise = self._split(sample, following, text)
                sample = following.a * (sample - level.s * noise) / level.a + following.s * noise
            return sample.contiguous()

    def _check(self, options: Mapping[str, Any]) -> None:
        known = inspect.signature(self._pipe.__call__).parameters
        if unknown := [name for name in options if name not in known]:
            raise ModelError(f"{self.name} takes no {' or '.join(unknown)}; leave it out.")
        for name, refusal in REFUSED_OPTIONS.items():
            if options.get(name):
                raise ModelError(refusal)
        steps, most = options.get("num_inference_steps"), len(self._signal_shares()) - 1
        if steps is not None and not 1 <= steps <= most:
            raise ModelError(f"{self.name} cannot take {steps} steps; choose 1 to {most}.")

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

    @contextmanager
    def _vae_precision(self) -> Iterator[torch.dtype]:
        yield self._pipe.vae.dtype

    @contextmanager
    def _networks(self) -> Iterator[None]:
        """Have the networks to this thread alone, and leave offloaded ones offloaded."""
        with self._lock, torch.no_grad(), enough_memory():
            try:
                yield
            finally:
                if getattr(self._pipe, "_all_hooks", None):
                    self._pipe.maybe_free_model_hooks()

    def _load_text(self) -> None:
        if self._origin and self._lacks_text:
            self._pipe, self._lacks_text = self._origin.with_text(self._pipe), False

    def _text(self, count: int) -> Embedding:
        """The empty prompt's embedding for a batch."""
        if self._empty is None and self._origin:
            self._empty = self._origin.recall()
        if self._empty is None:
            self._load_text()
            if self._pipe.text_encoder is None:
                raise ModelError(
                    f"{self.name} was loaded without its text encoder, which reading needs once; "
                    "load it whole, or use Marker.from_pretrained."
                )
            self._empty = self._embed_empty_prompt()
            if self._origin:
                self._origin.remember(self._empty)
        return {
            name: value.to(self.device, self._denoiser.dtype).expand(count, *value.shape[1:])
            for name, value in self._empty.items()
        }
