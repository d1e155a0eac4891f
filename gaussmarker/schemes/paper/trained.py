"""What training adds to a paper key: a restorer, a fuser and a calibration, and their file."""

import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker.errors import RestorerError
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper.network import GatedRestorer, SignRestorer
from gaussmarker.types import Shape

KIND = "paper restorer"
GATED_KIND = "paper restorer, version 2"
HIDDEN_UNITS = 100


@dataclass(frozen=True)
class Fuser:
    """The scaler and one-layer perceptron that join the domains' scores, as plain numbers."""

    mean: Tensor
    scale: Tensor
    hidden_weight: Tensor
    hidden_bias: Tensor
    output_weight: Tensor
    output_bias: Tensor

    @classmethod
    def fit(cls, marked: Tensor, unmarked: Tensor) -> Self:
        """Learn to tell two sets of rows (N, F) apart."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier
        from sklearn.preprocessing import StandardScaler

        rows = torch.cat([marked, unmarked]).cpu().double().numpy()
        # Scaled by all rows, the strong marks' long tails would squash the faint ones to nothing.
        scaler = StandardScaler().fit(rows[len(marked) :])
        network = MLPClassifier((HIDDEN_UNITS,), alpha=1, max_iter=1000, random_state=0)
        # On separable rows the loss falls for ever, long after the ranking has settled.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(scaler.transform(rows), [1] * len(marked) + [0] * len(unmarked))
        (hidden, output), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
        numbers = scaler.mean_, scaler.scale_, hidden, hidden_bias, output, output_bias
        return cls(*map(torch.from_numpy, numbers))

    def __call__(self, rows: Tensor) -> Tensor:
        """The log odds (N,) that each row (N, F) is marked."""
        scaled = (rows.cpu().double() - self.mean) / self.scale
        hidden = (scaled @ self.hidden_weight + self.hidden_bias).relu()
        return (hidden @ self.output_weight + self.output_bias)[:, 0]


class PaperCard(BaseModel, frozen=True):
    """What it was made for. An imported restorer has no `model` until `train` calibrates it."""

    key_id: str
    shape: Shape
    width: int
    model: str | None = None
    inversion_steps: int | None = None

    def build(self, seed: int = 0, *, gated: bool = False) -> SignRestorer:
        kind = GatedRestorer if gated else SignRestorer
        return weights.initialised(lambda: kind(self.shape[0], self.width), seed)


@dataclass(frozen=True)
class PaperRestorer:
    """Once calibrated, it has a `fuser`, and in `negatives` the fused scores (N,) of unmarked images."""

    card: PaperCard
    network: SignRestorer
    fuser: Fuser | None = None
    negatives: Tensor = field(default_factory=lambda: torch.empty(0))

    @property
    def is_gated(self) -> bool:
        """Such a restorer also has its pictures inpainted before they are inverted."""
        return isinstance(self.network, GatedRestorer)

    def save(self, path: Path) -> None:
        tensors = weights.prefixed("network", self.network.state_dict())
        if self.fuser:
            tensors |= weights.prefixed("fuser", asdict(self.fuser))
            tensors["negatives"] = self.negatives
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
        return cls(card, network, fuser, tensors["negatives"])
