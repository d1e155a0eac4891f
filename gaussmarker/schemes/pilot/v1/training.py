"""Train a key-free restorer on a model's own pairs."""

from functools import lru_cache
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import BaseModel, Field
from torch import Tensor

from gaussmarker._common.train_loop import Schedule, TrainContext, fit
from gaussmarker.pipelines import PipelineAdapter, inversion
from gaussmarker.schemes.augmentation import damage
from gaussmarker.schemes.pilot.pairs import SHARD_PAIRS, load_shard
from gaussmarker.schemes.pilot.v1.layout import plan_for
from gaussmarker.schemes.pilot.v1.restorer import Card, Restorer
from gaussmarker.schemes.spectra import cycles

PAYLOAD_WEIGHT = 0.4
# A verdict turns on the pictures near the threshold, so a weak correlation pulls harder.
FOCUS = 2.5
# An example that went through the model costs many times a training step, so it is used this often.
MODEL_REUSE = 16
# A VAE draws a turned picture from other latents, so few of a latent model's examples are turned.
LATENT_TURNS = 0.2


class TrainConfig(BaseModel, frozen=True):
    """The defaults made the restorer that ships for the DDPM."""

    pairs: int = Field(default=1280, ge=2 * SHARD_PAIRS)
    steps: int = Field(default=10000, ge=1)
    width: int = Field(default=32, ge=1)
    batch: int = Field(default=16, ge=1)
    learning_rate: float = Field(default=2e-3, gt=0)
    inversion: bool = False
    seed: int = Field(default=0, ge=0)
    prompts: tuple[str, ...] = ()

    @classmethod
    def suited_to(cls, adapter: PipelineAdapter) -> Self:
        """Larger noise teaches more in each pair, so it needs fewer of them."""
        _, rows, columns = adapter.noise_shape()
        share, usual = min(1, 32 * 32 / (rows * columns)), cls()
        return cls(
            pairs=max(8 * SHARD_PAIRS, round(usual.pairs * share)),
            batch=max(2, round(usual.batch * share)),
        )


def correlations(estimate: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's correlation with its noise (B, C, H, W), in the pilot's band and outside it.

    These are what the detector's two scores grow with. Squared error would spend the network on the
    easy pictures, whose errors it can shrink most.
    """
    _, channels, height, width = noise.shape
    low, high = plan_for((channels, height, width), 0).band
    radius = cycles(height, width, noise.device)
    band = (radius >= float(low)) & (radius <= float(high))
    ours, true = (torch.view_as_real(torch.fft.rfft2(x)) for x in (estimate, noise))
    inside, outside = (
        F.cosine_similarity((ours * part).flatten(1), (true * part).flatten(1))
        for part in (band[..., None], ~band[..., None])
    )
    return inside, outside


def _loss(estimate: Tensor, noise: Tensor) -> Tensor:
    inside, outside = correlations(estimate, noise)
    return ((-FOCUS * inside).exp() + PAYLOAD_WEIGHT * (-FOCUS * outside).exp()).mean()


def _turned(tensors: list[Tensor], draws: np.random.Generator) -> list[Tensor]:
    """One random symmetry of the rectangle, applied to all."""
    flips = [axis for axis in (2, 3) if draws.random() < 0.5]
    swap = tensors[0].shape[2] == tensors[0].shape[3] and draws.random() < 0.5
    return [(each.mT if swap else each).flip(flips) for each in tensors]


def train_restorer(
    adapter: PipelineAdapter, config: TrainConfig, context: TrainContext
) -> Restorer:
    """Generate pairs, hold a sixteenth of them out for validation, and train on the rest."""
    indices = range(-(-config.pairs // SHARD_PAIRS))
    shards = [
        load_shard(adapter, context.folder, index, config.seed, config.prompts)
        for index in context.track(indices, "Generating pairs", len(indices))
    ]
    noise, images = (torch.cat(parts) for parts in zip(*shards, strict=True))
    held = max(SHARD_PAIRS, len(noise) // 16)
    card = Card(
        model=adapter.name,
        shape=adapter.noise_shape(),
        cell_pixels=adapter.cell_pixels,
        inversion=config.inversion,
        width=config.width,
    )
    network = card.build(config.seed).to(adapter.device)
    latent = adapter.cell_pixels > 1

    def examples(rows: np.ndarray, draws: np.random.Generator) -> list[Tensor]:
        pixels = images[rows].permute(0, 3, 1, 2) / 127.5 - 1
        targets = noise[rows]
        if not latent or draws.random() < LATENT_TURNS:
            pixels, targets = _turned([pixels, targets], draws)
        pixels, targets = damage(pixels, targets, draws)
        inputs = inversion.observe(adapter, pixels, inversion=config.inversion)
        return [inputs, targets.to(adapter.device)]

    # Where examples need the model, a round of batches is gone through repeatedly.
    reuse = MODEL_REUSE if card.needs_model else 1
    round_batches = max(1, (len(noise) - held) // config.batch)

    @lru_cache(maxsize=round_batches if card.needs_model else 0)
    def batch(number: int) -> list[Tensor]:
        draws = np.random.default_rng([config.seed, 1, number])
        return examples(draws.integers(held, len(noise), config.batch), draws)

    def batch_at(step: int) -> list[Tensor]:
        tensors = batch(step // (reuse * round_batches) * round_batches + step % round_batches)
        if config.inversion and not latent:
            tensors = _turned(tensors, np.random.default_rng([config.seed, 2, step]))
        return tensors

    draws = np.random.default_rng([config.seed, 3])
    checks = [
        examples(rows, draws)
        for rows in np.array_split(np.arange(held), max(1, held // config.batch))
    ]

    def validate() -> str:
        scores = [correlations(network(inputs), targets) for inputs, targets in checks]
        inside, outside = (torch.cat(parts).mean() for parts in zip(*scores, strict=True))
        return f"held-out correlation {inside:.3f} in the pilot's band, {outside:.3f} outside it"

    fit(
        network,
        Schedule(config.steps, config.learning_rate, warm_up=100, cooling=0.5),
        batch_at=batch_at,
        loss=_loss,
        validate=validate,
        recipe={"model": adapter.weights_hash, **config.model_dump(mode="json")},
        context=context,
    )
    return Restorer(card, network)
