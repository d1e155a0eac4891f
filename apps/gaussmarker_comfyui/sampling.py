"""Mark every draw of the sampler that uses a model. The model's own network is never touched."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gaussmarker.generation.batches import described
from gaussmarker.issuing.drafts import marks_of
from gaussmarker.pipelines.spreading import Spread, gaussian, seed_after
from gaussmarker.schemes.dispatch import embed_with
from gaussmarker_comfyui.home import Home
from gaussmarker_comfyui.influence import drawing_from, influences
from gaussmarker_comfyui.spaces import Space

# Noise whose deviation is further from 1 was shaped by another node, and marking would undo that.
TOLERANCE = 0.1

log = logging.getLogger("gaussmarker")


def _request(guider: Any, sampler: Any, sigmas: Tensor) -> str:
    """What tells an image from others of the same noise. Its serial depends on this."""
    conditions = guider.original_conds.values()
    texts = [each.get("cross_attn") for condition in conditions for each in condition]
    name = getattr(getattr(sampler, "sampler_function", None), "__name__", None)
    return json.dumps([texts, getattr(guider, "cfg", None), name, sigmas], default=described)


@dataclass
class SamplerWrapper:
    """What ComfyUI calls in the place of a sampler's `sample`."""

    home: Home
    space: Space
    payload: bytes | None
    _said: set[str] = field(default_factory=set)

    def __call__(
        self,
        executor: Any,
        guider: Any,
        sigmas: Tensor,
        arguments: dict[str, Any],
        callback: Any,
        noise: Tensor,
        latent: Tensor,
        *rest: Any,
        **options: Any,
    ) -> Tensor:
        def sample(first: Tensor) -> Tensor:
            return executor(guider, sigmas, arguments, callback, first, latent, *rest, **options)

        sampler, obstacle = executor.class_obj, self._obstacle(noise)
        weights = None if obstacle else influences(sampler, guider, sigmas)
        if weights is None:
            self._say(obstacle or "its noise cannot be followed")
            return sample(noise)
        starts_from_noise = bool(noise.any())  # One that takes over from another does not.
        if len(weights) == 1 and not starts_from_noise:
            return sample(noise)
        plain = noise.to("cpu", torch.float32).reshape(*noise.shape[:2], *noise.shape[-2:])
        if not starts_from_noise:
            plain = gaussian(plain.shape, arguments.get("seed"))
            weights = torch.cat([0 * weights[:1], weights[1:]])
        request = _request(guider, sampler, sigmas)
        rows = zip(plain, latent, strict=True)
        marked = [self._marked(row, request + described(start)) for row, start in rows]
        if len(weights) == 1:
            return sample(torch.stack(marked).view(noise.shape).to(noise))
        draw = _spread(plain, marked, weights, like=noise)
        first = draw()
        with drawing_from(sampler, draw):
            return sample(first if starts_from_noise else noise)

    def _obstacle(self, noise: Any) -> str | None:
        is_picture = (
            isinstance(noise, Tensor) and noise.ndim >= 4 and noise.shape[2:-2].numel() == 1
        )
        if not is_picture:
            return "it draws no single picture"
        shape = noise.shape[1], noise.shape[-2], noise.shape[-1]
        objection = self.space.objection(self.home.marker.key, shape)
        if objection:
            return f"the mark {objection}"
        if noise.any() and abs(float(noise.float().std()) - 1) > TOLERANCE:
            return "its noise is not unit Gaussian"
        return None

    def _marked(self, plain: Tensor, request: str) -> Tensor:
        scheme, key = self.space.scheme, self.home.marker.key
        marked = embed_with(scheme, plain[None], key, self.payload, request)
        self.home.drawn.extend(marks_of(scheme, key, marked))
        return marked.noise[0]

    def _say(self, cause: str) -> None:
        if cause not in self._said:
            self._said.add(cause)
            log.warning("A sampler is left unmarked, since %s; saving marks the pixels.", cause)


def _spread(
    plain: Tensor, marked: list[Tensor], weights: Tensor, like: Tensor
) -> Callable[[], Tensor]:
    """The function that makes a batch's draws in turn. A row's follow from its own noise alone."""
    rows = [
        (Spread(noise, weights), np.random.default_rng(seed_after(own)))
        for own, noise in zip(plain, marked, strict=True)
    ]

    def draw() -> Tensor:
        drawn = [spread.draw(gaussian(plain.shape[1:], source)) for spread, source in rows]
        return torch.stack(drawn).view(like.shape).to(like)

    return draw
