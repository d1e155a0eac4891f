"""Version 2's restorers, and their files. They see no key and no model, so each serves all."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn

from gaussmarker._common import weights
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.pilot.restorers import PAIR_KIND, VERSION_1_KIND, VERSION_2_KIND
from gaussmarker.schemes.pilot.v2.reading.networks import NoiseNetwork, PixelNetwork

SHIPPED, SHIPPED_PAIR = "pilot-2.safetensors", "pilot-2-pixels.safetensors"


class FieldCard(BaseModel, frozen=True):
    width: int = Field(ge=1)
    trained_on: str


def loaded(network: nn.Module, tensors: dict[str, Tensor]) -> None:
    """Give a network its weights, and ready it for use."""
    network.load_state_dict(tensors)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    network.eval().requires_grad_(False)


@dataclass(frozen=True, eq=False)
class FieldRestorer:
    """A trained network that improves on whitening."""

    network: NoiseNetwork | PixelNetwork

    @cached_property
    def weights_hash(self) -> str:
        return weights.checksum("", self.network.state_dict())

    def __call__(self, observed: Tensor, pixels: Tensor) -> Tensor:
        """The field (3, h, w) of scaled pixels (3, H, W), given what `observe` made of them."""
        return self.network(observed[None], pixels[None])[0]


@weights.cached
def load_for_noise(path: Path) -> FieldRestorer:
    card, tensors = weights.load(path, VERSION_2_KIND, FieldCard)
    network = weights.initialised(lambda: NoiseNetwork(card.width), 0)
    loaded(network, tensors)
    return FieldRestorer(network)


@weights.cached
def load_for_pixels(path: Path) -> FieldRestorer:
    """From the file that also holds its embedder."""
    card, tensors = weights.load(path, PAIR_KIND, FieldCard)
    network = weights.initialised(lambda: PixelNetwork(card.width), 0)
    loaded(network, weights.under("restorer", tensors))
    return FieldRestorer(network)


@dataclass(frozen=True)
class Restorers:
    """What a detector reads with besides whitening. Of those for the pixels, the user's is first."""

    pixels: tuple[FieldRestorer, ...] = ()
    noise: FieldRestorer | None = None

    @property
    def weights_hash(self) -> str:
        """The pair that ships is left out, since every detector that has a restorer has it."""
        return "".join(each.weights_hash for each in (*self.pixels[:-1], self.noise) if each)


@cache
def shipped_restorers() -> Restorers:
    pixels = load_for_pixels(weights.shipped(SHIPPED_PAIR))
    return Restorers((pixels,), load_for_noise(weights.shipped(SHIPPED)))


def restorers_for(choice: RestorerChoice, *, with_model: bool = False) -> Restorers:
    """Those that ship, and the user's. One for the pixels is never withdrawn: marks rely on it."""
    if choice is False:
        return Restorers()
    usual = shipped_restorers()
    if choice is None:
        return usual
    path = Path(choice)
    kind = weights.kind_of(path)
    if kind == PAIR_KIND:
        return Restorers((load_for_pixels(path), *usual.pixels), usual.noise)
    if kind == VERSION_1_KIND or (with_model and kind != VERSION_2_KIND):
        return usual  # Version 1 reads the file, and says what is wrong with it.
    return Restorers(usual.pixels, load_for_noise(path))
