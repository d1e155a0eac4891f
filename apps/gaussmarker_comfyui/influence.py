"""How much each of a ComfyUI sampler's draws counts in the final picture. See `pipelines.spreading`."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from gaussmarker.pipelines.spreading import FIRST_ALONE, LATENT_LAW, Impulses, power_of

MOST_DRAWS_A_STEP = 4


class _Increments:
    """A sampler's `noise_sampler`, made of independent draws.

    A sampler such as DPM++ SDE asks for an interval of a Brownian path and then for a longer one
    from the same start, and needs the two to agree.
    """

    def __init__(self, draw: Callable[[], Tensor]) -> None:
        self._draw = draw
        self._last: tuple[float, float, Tensor] | None = None

    def __call__(self, sigma: Tensor, following: Tensor) -> Tensor:
        start, length, noise = float(sigma), abs(float(sigma - following)), self._draw()
        if self._last and self._last[0] == start and self._last[1] < length:
            share = self._last[1] / length
            noise = math.sqrt(share) * self._last[2] + math.sqrt(1 - share) * noise
        self._last = start, length, noise
        return noise


@contextmanager
def drawing_from(sampler: Any, draw: Callable[[], Tensor]) -> Iterator[None]:
    """Its options are replaced and not changed, since samplers share their default ones."""
    options = sampler.extra_options
    sampler.extra_options = options | {"noise_sampler": _Increments(draw)}
    try:
        yield
    finally:
        sampler.extra_options = options


class _LinearGuider:
    """The best denoiser for Gaussian pictures, in the place of a sampler's model."""

    def __init__(self, guider: Any) -> None:
        self.inner_model, self.model_patcher = guider.inner_model, guider.model_patcher

    def __call__(self, sample: Tensor, sigma: Tensor, model_options: Any, **_: Any) -> Tensor:
        mixed, power = self.inner_model.model_sampling.noise_scaling, power_of(LATENT_LAW)
        a = mixed(sigma[0], torch.zeros(1), torch.ones(1))
        s = mixed(sigma[0], torch.ones(1), torch.zeros(1))
        clean = a * power * sample / (a**2 * power + s**2)
        for listener in model_options.get("sampler_post_cfg_function", []):  # As CFG++ adds.
            listener({"denoised": clean, "uncond_denoised": clean})
        return clean


def influences(sampler: Any, guider: Any, sigmas: Tensor) -> Tensor | None:
    """(draws, BANDS), the first draw's first. None for a sampler that cannot be followed."""
    function = getattr(sampler, "sampler_function", None)
    if function is None or "noise_sampler" not in inspect.signature(function).parameters:
        return FIRST_ALONE
    if sampler.extra_options.get("noise_sampler"):
        return None
    impulses = Impulses(1 + MOST_DRAWS_A_STEP * len(sigmas), torch.device("cpu"))
    first, arguments = impulses.draw(), {"model_options": {}, "seed": 0}
    empty, linear = torch.zeros_like(first), _LinearGuider(guider)
    try:
        with drawing_from(sampler, impulses.draw):
            sample = sampler.sample(linear, sigmas.cpu(), arguments, None, first, empty, None, True)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return None  # It asks more of its model than ComfyUI's own samplers do.
    return impulses.influences(sample) if sample.shape == first.shape else None
