"""What training adds to a paper key: a restorer, a fuser and a calibration, and their file."""

import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import BaseModel
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker.errors import RestorerError
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper.network import GatedRestorer, NoiseRestorer, SignRestorer
from gaussmarker.types import Shape

KIND = "paper restorer"
GATED_KIND = "paper restorer, version 2"
BY_EDIT_KIND = "paper restorer, version 3"
NOISE_KIND = "paper noise restorer"
NETWORKS: dict[str, type[NoiseRestorer | SignRestorer]] = {
    KIND: SignRestorer,
    GATED_KIND: GatedRestorer,
    BY_EDIT_KIND: SignRestorer,
    NOISE_KIND: NoiseRestorer,
}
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

    def build(self, seed: int = 0, kind: str = KIND) -> Any:
        """The network of a kind of file, untrained."""
        return weights.initialised(lambda: NETWORKS[kind](self.shape[0], self.width), seed)


@dataclass(frozen=True)
class PaperRestorer:
    """A key's network, with its calibration if it needs one.

    A calibrated sign restorer has a `fuser`, and in `negatives` the fused scores of unmarked images:
    (E, N) under each standard edit, or in files before version 3 (N,) under a mix of edits.
    """

    card: PaperCard
    network: NoiseRestorer | SignRestorer
    fuser: Fuser | None = None
    negatives: Tensor = field(default_factory=lambda: torch.empty(0))

    @property
    def is_gated(self) -> bool:
        """Such a restorer also has its pictures inpainted before they are inverted."""
        return isinstance(self.network, GatedRestorer)

    @property
    def is_calibrated_by_edit(self) -> bool:
        return self.negatives.ndim == 2

    @property
    def _kind(self) -> str:
        if isinstance(self.network, NoiseRestorer):
            return NOISE_KIND
        if self.is_gated:
            return GATED_KIND
        return BY_EDIT_KIND if self.is_calibrated_by_edit else KIND

    def save(self, path: Path) -> None:
        tensors = weights.prefixed("network", self.network.state_dict())
        if self.fuser:
            tensors |= weights.prefixed("fuser", asdict(self.fuser))
            tensors["negatives"] = self.negatives
        weights.save(path, self._kind, self.card, tensors)

    @classmethod
    def load(cls, path: Path, key: Key, device: torch.device) -> Self:
        kind = weights.kind_of(path)
        if kind not in NETWORKS:
            kind = KIND  # Loading then says what is wrong with the file.
        card, tensors = weights.load(path, kind, PaperCard)
        if card.key_id != key.id:
            raise RestorerError(
                f"{path} was made for key {card.key_id}, not {key.id}; train one for this key."
            )
        network = card.build(kind=kind)
        network.load_state_dict(weights.under("network", tensors))
        network.to(device).eval()
        if "negatives" not in tensors:
            return cls(card, network)
        fuser = Fuser(**weights.under("fuser", tensors))
        return cls(card, network, fuser, tensors["negatives"])
