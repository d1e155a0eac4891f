"""Fit a paper key's fuser on a model's own images, and calibrate it on more unmarked ones."""

import hashlib
from typing import Literal

import numpy as np
import torch
from pydantic import BaseModel, Field
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker._common.devices import batch_size
from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker._common.train_loop import TrainContext
from gaussmarker.pipelines import PipelineAdapter, inversion
from gaussmarker.schemes.augmentation import damage
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper.inject import inject
from gaussmarker.schemes.paper.inpainting import inpainted
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.read import domain_scores
from gaussmarker.schemes.paper.trained import Fuser, PaperRestorer

KIND = "shard of inverted noise"
SHARD = 10

Role = Literal["marked", "unmarked", "negative"]


class Calibration(BaseModel, frozen=True):
    """The fuser learns from `examples` marked images and as many unmarked, all edited at random."""

    examples: int = Field(default=100, ge=SHARD)
    negatives: int = Field(default=200, ge=100)
    inversion_steps: int = Field(default=inversion.FULL_INVERSION_STEPS, ge=1)


class _InvertedShard(BaseModel):
    model: str
    role: Role
    key_id: str | None
    inversion_steps: int
    index: int
    inpaint: bool = False


def _batch(adapter: PipelineAdapter) -> int:
    return batch_size(adapter.usual_sizes[0], adapter.device)


def _inverted(
    adapter: PipelineAdapter, key: Key, shard: _InvertedShard, context: TrainContext
) -> Tensor:
    """Generate, edit and invert one shard of images, unless an earlier run did."""
    digest = hashlib.sha256(shard.model_dump_json(exclude_defaults=True).encode()).digest()
    path = context.folder / f"inverted-{digest[:8].hex()}.safetensors"
    if not path.exists():
        draws = np.random.default_rng(list(digest))
        noise = torch.from_numpy(draws.standard_normal((SHARD, *adapter.noise_shape()), np.float32))
        if shard.key_id:
            noise = inject(noise, key, None).noise
        batch = _batch(adapter)
        images = [image for rows in noise.split(batch) for image in adapter.sample(rows, None)]
        pixels, _ = damage(to_pixels(images), noise, draws)
        if shard.inpaint:
            pixels = to_pixels(to_images(inpainted(pixels)))
        inverted = [
            inversion.invert_fully(adapter, rows, shard.inversion_steps)
            for rows in pixels.split(batch)
        ]
        weights.save(path, KIND, shard, {"noise": torch.cat(inverted)})
    return weights.load(path, KIND, _InvertedShard)[1]["noise"]


def inversions(
    adapter: PipelineAdapter,
    key: Key,
    role: Role,
    settings: Calibration,
    context: TrainContext,
    *,
    inpaint: bool,
) -> Tensor:
    """The inverted noise (N, C, H, W), on the CPU, of a role's edited images. No two roles share one."""
    count = settings.negatives if role == "negative" else settings.examples
    shards = [
        _InvertedShard(
            model=adapter.weights_hash,
            role=role,
            key_id=key.id if role == "marked" else None,
            inversion_steps=settings.inversion_steps,
            index=index,
            inpaint=inpaint,
        )
        for index in range(-(-count // SHARD))
    ]
    tracked = context.track(shards, f"Generating {role} images", len(shards))
    return torch.cat([_inverted(adapter, key, shard, context) for shard in tracked])[:count]


def calibrate(
    adapter: PipelineAdapter,
    key: Key,
    restorer: PaperRestorer,
    settings: Calibration,
    context: TrainContext,
) -> PaperRestorer:
    """Give a restorer its fuser, and the negatives that its p-values are ranks among."""
    material = material_for(key, adapter.noise_shape(), adapter.device)

    def scores(role: Role) -> Tensor:
        noise = inversions(adapter, key, role, settings, context, inpaint=restorer.is_gated)
        batches = noise.split(_batch(adapter))
        return torch.cat(
            [domain_scores(rows.to(adapter.device), material, restorer.network) for rows in batches]
        )

    fuser = Fuser.fit(scores("marked"), scores("unmarked"))
    fitted_to = {"model": adapter.name, "inversion_steps": settings.inversion_steps}
    card = restorer.card.model_copy(update=fitted_to)
    return PaperRestorer(card, restorer.network, fuser, fuser(scores("negative")))
