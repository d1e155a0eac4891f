"""The file that holds a paper key's restorer, fuser and calibration."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel

from gaussmarker._common import weights
from gaussmarker._common.weights import initialised
from gaussmarker.errors import RestorerError
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper.fuser import Fuser
from gaussmarker.schemes.paper.network import GatedRestorer, SignRestorer
from gaussmarker.schemes.paper.read import Classifier
from gaussmarker.types import Shape

KIND = "paper restorer"
GATED_KIND = "paper restorer, version 2"


class PaperCard(BaseModel, frozen=True):
    """What it was made for. An imported restorer has no `model` until `train` calibrates it."""

    key_id: str
    shape: Shape
    width: int
    model: str | None = None
    inversion_steps: int | None = None

    def build(self, seed: int = 0, *, gated: bool = False) -> SignRestorer:
        kind = GatedRestorer if gated else SignRestorer
        return initialised(lambda: kind(self.shape[0], self.width), seed)


@dataclass(frozen=True)
class PaperRestorer:
    card: PaperCard
    network: SignRestorer
    classifier: Classifier | None = None

    @property
    def is_gated(self) -> bool:
        """Such a restorer also has its pictures inpainted before they are inverted."""
        return isinstance(self.network, GatedRestorer)

    def save(self, path: Path) -> None:
        tensors = weights.prefixed("network", self.network.state_dict())
        if self.classifier:
            tensors |= weights.prefixed("fuser", asdict(self.classifier.fuser))
            tensors["negatives"] = self.classifier.negatives
        weights.save(path, GATED_KIND if self.is_gated else KIND, self.card, tensors)

    @classmethod
    def load(cls, path: Path, key: Key, device: torch.device) -> Self:
        gated = weights.kind_of(path) == GATED_KIND
        card, tensors = weights.load(path, GATED_KIND if gated else KIND, PaperCard)
        if card.key_id != key.id:
            raise RestorerError(
                f"{path} was made for key {card.key_id}, not {key.id}; train one for this key."
            )
        network = card.build(gated=gated)
        network.load_state_dict(weights.under("network", tensors))
        network.to(device).eval()
        if "negatives" not in tensors:
            return cls(card, network)
        fuser = Fuser(**weights.under("fuser", tensors))
        return cls(card, network, Classifier(network, fuser, tensors["negatives"]))
