"""Version 1's restorer: a small fully convolutional network from a picture to its initial noise."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from pydantic import BaseModel
from torch import Tensor, nn

from gaussmarker._common import weights
from gaussmarker.schemes.pilot.features import features
from gaussmarker.schemes.pilot.restorers import VERSION_1_KIND
from gaussmarker.types import Shape


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        nn.init.zeros_(self.second.weight)

    def forward(self, values: Tensor) -> Tensor:
        return values + self.second(F.relu(self.first(values)))


class RestorerNetwork(nn.Module):
    """Residual blocks at full and at half resolution: (B, inputs, h, w) to (B, outputs, h, w)."""

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        self.enter = nn.Sequential(nn.Conv2d(3 * inputs + 2, width, 3, padding=1), _Block(width))
        self.coarse = nn.Sequential(
            nn.Conv2d(width, 2 * width, 3, stride=2, padding=1),
            *(_Block(2 * width) for _ in range(4)),
            nn.ConvTranspose2d(2 * width, width, 2, stride=2),
        )
        self.leave = nn.Sequential(
            _Block(width), _Block(width), nn.Conv2d(width, outputs, 3, padding=1)
        )

    def forward(self, inputs: Tensor) -> Tensor:
        fine = self.enter(features(inputs))
        height, width = fine.shape[-2:]
        return self.leave(fine + self.coarse(fine)[..., :height, :width])


class Card(BaseModel, frozen=True):
    """What a restorer was made for. With `inversion`, it sees the inverted noise too."""

    model: str
    shape: Shape
    cell_pixels: int
    inversion: bool
    width: int

    @property
    def needs_model(self) -> bool:
        return self.inversion or self.cell_pixels > 1

    def build(self, seed: int = 0) -> RestorerNetwork:
        channels = self.shape[0]
        inputs = channels * (1 + self.inversion)
        return weights.initialised(lambda: RestorerNetwork(inputs, channels, self.width), seed)


@dataclass(frozen=True)
class Restorer:
    """A trained network, and the model that it belongs to."""

    card: Card
    network: RestorerNetwork

    @property
    def weights_hash(self) -> str:
        return weights.checksum("", self.network.state_dict())

    def __call__(self, inputs: Tensor) -> Tensor:
        """Estimate the noise (B, C, h, w) from encoded pictures, joined to their inversion if used."""
        return self.network(inputs.to(next(self.network.parameters()).device))

    def save(self, path: Path) -> None:
        halved = {name: tensor.half() for name, tensor in self.network.state_dict().items()}
        weights.save(path, VERSION_1_KIND, self.card, halved)

    @classmethod
    def load(cls, path: Path, device: torch.device) -> Self:
        card, tensors = weights.load(path, VERSION_1_KIND, Card)
        network = card.build()
        network.load_state_dict(tensors)
        return cls(card, network.to(device).eval().requires_grad_(False))
