"""A trained restorer: its file, and the model that it belongs to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker._common.weights import initialised
from gaussmarker.schemes.pilot.restorers import VERSION_1_KIND
from gaussmarker.schemes.pilot.v1.network import RestorerNetwork
from gaussmarker.types import Shape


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
        return initialised(lambda: RestorerNetwork(inputs, channels, self.width), seed)


@dataclass(frozen=True)
class Restorer:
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
