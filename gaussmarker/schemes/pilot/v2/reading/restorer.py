"""A small network that improves on whitening. It sees no key and no model, so one serves all."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from gaussmarker._common import weights
from gaussmarker._common.weights import initialised
from gaussmarker.schemes.pilot.features import features
from gaussmarker.schemes.pilot.restorers import VERSION_2_KIND
from gaussmarker.schemes.pilot.v2.layout import PLANES

SHIPPED = "pilot-2.safetensors"


class FieldNetwork(nn.Module):
    """From `observe`'s planes and whitening (B, 6, h, w) to the field (B, 3, h, w).

    It filters the whitening, remixes its planes at each place, and adds to it. Untrained, it passes
    the whitening on as it is, so a few dozen pictures are enough to learn from.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = nn.Conv2d(4 * PLANES + 2, width, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=step, dilation=step),
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=1),
            )
            for step in (1, 2, 4)
        )
        self.leave = nn.Conv2d(width, PLANES + PLANES**2, 3, padding=1)
        self.filter = nn.Conv2d(PLANES, PLANES, 7, padding=3)
        for values in *self.leave.parameters(), *self.filter.parameters():
            nn.init.zeros_(values)

    # In bfloat16 on a CPU, the gradient of a dilated convolution's weights can come out as NaN.
    @torch.autocast("cpu", enabled=False)  # type: ignore[untyped-decorator]
    def forward(self, observed: Tensor) -> Tensor:
        planes, white = observed.split(PLANES, dim=1)
        inputs = torch.cat([features(planes), white], dim=1)
        hidden = self.enter(inputs.contiguous(memory_format=torch.channels_last))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        added, mixes = self.leave(hidden).split([PLANES, PLANES**2], dim=1)
        white = white + self.filter(white)
        return white + added + (mixes.unflatten(1, (PLANES, PLANES)) * white[:, None]).sum(2)


class FieldCard(BaseModel, frozen=True):
    width: int
    trained_on: str

    def build(self, seed: int = 0) -> FieldNetwork:
        return initialised(lambda: FieldNetwork(self.width), seed)


@dataclass(frozen=True)
class FieldRestorer:
    card: FieldCard
    network: FieldNetwork

    @cached_property
    def weights_hash(self) -> str:
        return weights.checksum("", self.network.state_dict())

    def save(self, path: Path) -> None:
        halved = {name: tensor.half() for name, tensor in self.network.state_dict().items()}
        weights.save(path, VERSION_2_KIND, self.card, halved)

    @classmethod
    def load(cls, path: Path) -> Self:
        card, tensors = weights.load(path, VERSION_2_KIND, FieldCard)
        network = card.build()
        network.load_state_dict(tensors)
        return cls(card, network.eval().requires_grad_(False))
