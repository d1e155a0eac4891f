"""The published training of a key's restorer. It sees sign maps alone, and no diffusion model."""

import kornia
import torch
import torch.nn.functional as F
from pydantic import BaseModel, Field
from torch import Tensor

from gaussmarker._common.train_loop import Schedule, TrainContext, fit
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.read import bit_accuracy
from gaussmarker.schemes.paper.trained import PaperCard, PaperRestorer
from gaussmarker.types import Shape

FLIPPED = 0.35
MAX_ZOOM = 1.2


class TrainConfig(BaseModel, frozen=True):
    """What both recipes can be given. The defaults are the published settings."""

    width: int = Field(default=128, ge=1)
    steps: int = Field(default=50_000, ge=1)
    batch: int = Field(default=32, ge=2)
    learning_rate: float = Field(default=1e-4, gt=0)
    seed: int = Field(default=0, ge=0)

    def generator(self, number: int) -> torch.Generator:
        """The draws of step `number`, counted from 1. Those of 0 validate."""
        return torch.Generator().manual_seed(self.seed * 1_000_003 + number)


class SignTrainConfig(TrainConfig, frozen=True):
    angle: float = Field(default=180, ge=0, le=180)


def damaged(maps: Tensor, angle: float, flipped: float, generator: torch.Generator) -> Tensor:
    """Sign maps (B, C, H, W) on the CPU, rotated within ±angle, zoomed, and with bits flipped."""
    turn, zoom = torch.rand(2, len(maps), generator=generator)
    warp = kornia.geometry.Affine(
        angle * (2 * turn - 1),
        scale_factor=(1 + (MAX_ZOOM - 1) * zoom)[:, None].expand(-1, 2),
        mode="nearest",
    )
    moved = warp(maps * 2.0 - 1)
    chance = torch.rand(moved.shape, generator=generator)
    return (moved > 0) ^ (chance < torch.where(moved == 0, 0.5, flipped))


def train_sign_restorer(
    key: Key, shape: Shape, config: SignTrainConfig, device: torch.device, context: TrainContext
) -> PaperRestorer:
    """Half the samples are the key's map, to be mended. Half are random, to be kept.

    Both are damaged. A zoom makes neighbours agree, as they do in every real inversion, so a
    network that saw it only in the key's map could learn to mend whatever is smooth.
    """
    material = material_for(key, shape, device)
    card = PaperCard(key_id=key.id, shape=shape, width=config.width)
    network = card.build(config.seed).to(device)

    def samples(number: int, count: int) -> tuple[Tensor, ...]:
        generator = config.generator(number)
        ours = material.sign_map.cpu().expand(count, -1, -1, -1)
        maps = torch.cat([ours, torch.rand(ours.shape, generator=generator) < 0.5])
        return damaged(maps, config.angle, FLIPPED, generator).to(device).split(count)

    def batch_at(step: int) -> tuple[Tensor, Tensor]:
        ours, random = samples(step + 1, config.batch // 2)
        targets = torch.cat([material.sign_map.expand_as(ours), random])
        return torch.cat([ours, random]).float(), targets.float()

    def validate() -> str:
        ours, random = (
            bit_accuracy(network(maps.float()) > 0, material).mean() for maps in samples(0, 128)
        )
        return f"bit accuracy {ours:.3f} on the key's damaged maps, {random:.3f} on random ones"

    fit(
        network,
        Schedule(config.steps, config.learning_rate, warm_up=1, cooling=0),
        batch_at=batch_at,
        loss=F.binary_cross_entropy_with_logits,
        validate=validate,
        recipe={"key": key.id, "shape": list(shape), "inversions": None, **config.model_dump()},
        context=context,
    )
    return PaperRestorer(card, network)
