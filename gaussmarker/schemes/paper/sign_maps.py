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


class SignTrainConfig(BaseModel, frozen=True):
    """The defaults are the published settings.

    Over the first `easing` share of the steps, the samples grow from easy to hard.
    """

    width: int = Field(default=128, ge=1)
    steps: int = Field(default=50_000, ge=1)
    batch: int = Field(default=32, ge=2)
    learning_rate: float = Field(default=1e-4, gt=0)
    angle: float = Field(default=180, ge=0, le=180)
    easing: float = Field(default=0, ge=0, le=1)
    seed: int = Field(default=0, ge=0)

    def hardness(self, step: int) -> float:
        return min(1.0, (step + 1) / (self.easing * self.steps + 1))

    def generator(self, number: int) -> torch.Generator:
        """The draws of step `number`, counted from 1. Those of 0 validate."""
        return torch.Generator().manual_seed(self.seed * 1_000_003 + number)


def damaged_maps(
    sign_map: Tensor, count: int, angle: float, flipped: float, generator: torch.Generator
) -> Tensor:
    """Copies (count, C, H, W) of a map, rotated within ±angle, zoomed, and with bits flipped."""
    turn, zoom = torch.rand(2, count, generator=generator)
    warp = kornia.geometry.Affine(
        angle * (2 * turn - 1),
        scale_factor=(1 + (MAX_ZOOM - 1) * zoom)[:, None].expand(-1, 2),
        mode="nearest",
    )
    moved = warp((sign_map.cpu() * 2.0 - 1).expand(count, -1, -1, -1))
    chance = torch.rand(moved.shape, generator=generator)
    return (moved > 0) ^ (chance < torch.where(moved == 0, 0.5, flipped))


def train_sign_restorer(
    key: Key, shape: Shape, config: SignTrainConfig, device: torch.device, context: TrainContext
) -> PaperRestorer:
    """Half the samples are the key's map, damaged, to be mended. Half are random, to be kept."""
    material = material_for(key, shape, device)
    card = PaperCard(key_id=key.id, shape=shape, width=config.width)
    network = card.build(config.seed).to(device)

    def samples(number: int, count: int, hardness: float) -> tuple[Tensor, Tensor]:
        generator = config.generator(number)
        angle, flipped = config.angle * hardness, FLIPPED * hardness
        ours = damaged_maps(material.sign_map, count, angle, flipped, generator)
        return ours.to(device), (torch.rand(ours.shape, generator=generator) < 0.5).to(device)

    def batch_at(step: int) -> tuple[Tensor, Tensor]:
        ours, random = samples(step + 1, config.batch // 2, config.hardness(step))
        targets = torch.cat([material.sign_map.expand_as(ours), random])
        return torch.cat([ours, random]).float(), targets.float()

    def validate() -> str:
        ours, random = (
            bit_accuracy(network(maps.float()) > 0, material).mean() for maps in samples(0, 128, 1)
        )
        return f"bit accuracy {ours:.3f} on the key's damaged maps, {random:.3f} on random ones"

    # The rate is constant, as published. An eased training also cools over its last fifth.
    cooling = 0.2 if config.easing else 0
    fit(
        network,
        Schedule(config.steps, config.learning_rate, warm_up=1, cooling=cooling),
        batch_at=batch_at,
        loss=F.binary_cross_entropy_with_logits,
        validate=validate,
        recipe={"key": key.id, "shape": list(shape), "inversions": None, **config.model_dump()},
        context=context,
    )
    return PaperRestorer(card, network)
