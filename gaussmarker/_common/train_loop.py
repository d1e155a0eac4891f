"""The training loop that every restorer uses: it validates, saves checkpoints, and resumes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor, nn

from gaussmarker._common import weights
from gaussmarker._common.devices import best_dtype
from gaussmarker._common.progress import Track, untracked
from gaussmarker.errors import RestorerError, UserError

KIND = "training checkpoint"
CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_STEPS = 250

Settings = TypeVar("Settings", bound=BaseModel)


class _Checkpoint(BaseModel):
    step: int
    recipe: dict[str, Any]


@dataclass(frozen=True)
class TrainContext:
    """Where a training keeps what it has made so far, and whom it tells."""

    folder: Path
    track: Track = untracked
    report: Callable[[str], None] = lambda _: None


@dataclass(frozen=True)
class Schedule:
    """A learning rate that rises for `warm_up` steps, and falls to 0 over the last `cooling` share."""

    steps: int
    learning_rate: float
    warm_up: float
    cooling: float

    def rate_at(self, step: int) -> float:
        share = min(1, (step + 1) / self.warm_up)
        if self.cooling:
            share = min(share, (1 - step / self.steps) / self.cooling)
        return share * self.learning_rate


def fit(
    network: nn.Module,
    schedule: Schedule,
    *,
    batch_at: Callable[[int], Sequence[Any]],
    loss: Callable[[Tensor, Tensor], Tensor],
    validate: Callable[[], str],
    recipe: dict[str, Any],
    context: TrainContext,
) -> None:
    """Train with Adam, going on from the context's checkpoint if it has one.

    `batch_at` must draw its inputs and targets from the step's number alone, so that a resumed
    training is the same as an unbroken one. A checkpoint must have the same `recipe`.
    """
    path, steps = context.folder / CHECKPOINT, schedule.steps
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(network.parameters())
    first = _resume(path, network, optimiser, recipe) if path.exists() else 0
    device = next(network.parameters()).device
    for step in context.track(range(first, steps), "Training", steps - first):
        network.train()
        optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
        inputs, targets = batch_at(step)
        with torch.autocast(device.type, torch.bfloat16, best_dtype(device) == torch.bfloat16):
            outputs = network(inputs)
        optimiser.zero_grad()
        value = loss(outputs.float(), targets)
        if not value.isfinite():
            raise UserError(f"Training diverged at step {step + 1}; lower the learning rate.")
        value.backward()
        optimiser.step()
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps:
            tensors = weights.prefixed("network", network.state_dict())
            tensors |= weights.of_optimiser(optimiser)
            weights.save(path, KIND, _Checkpoint(step=step + 1, recipe=recipe), tensors)
            network.eval()
            with torch.no_grad():
                context.report(f"Step {step + 1} of {steps}: {validate()}")
    network.eval()


def begun_recipe(context: TrainContext) -> dict[str, Any]:
    """The `recipe` of the context's checkpoint, or nothing if it has none."""
    path = context.folder / CHECKPOINT
    return weights.load(path, KIND, _Checkpoint)[0].recipe if path.exists() else {}


def _resume(
    path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, recipe: dict[str, Any]
) -> int:
    saved, tensors = weights.load(path, KIND, _Checkpoint)
    if odd := [name for name in recipe if saved.recipe.get(name) != recipe[name]]:
        raise RestorerError(
            f"{path} is from a training that differs in {', '.join(odd)}; "
            "use the same settings, or delete it to start again."
        )
    network.load_state_dict(weights.under("network", tensors))
    weights.restore_optimiser(optimiser, tensors)
    return saved.step


def changed(defaults: Settings, settings: dict[str, Any]) -> Settings:
    try:
        return defaults.model_validate(defaults.model_dump() | settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"Cannot train with that {first['loc'][0]}: {first['msg']}.") from None


def refuse_unknown(settings: dict[str, Any], *known: type[BaseModel]) -> None:
    if unknown := set(settings).difference(*(each.model_fields for each in known)):
        raise UserError(f"This scheme's training has no setting {min(unknown)}; leave it out.")
