"""The training of the embedder and its restorer, together, on a folder of pictures."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL.Image import Image
from pydantic import BaseModel, Field
from torch import Tensor, nn

from gaussmarker._common import weights
from gaussmarker._common.devices import chosen_device
from gaussmarker._common.images import read_image
from gaussmarker._common.pixels import to_levels, to_pixels
from gaussmarker._common.train_loop import Schedule, TrainContext, changed, fit, refuse_unknown
from gaussmarker.errors import ImageError, UserError
from gaussmarker.schemes.change import applied
from gaussmarker.schemes.pilot.restorers import PAIR_KIND
from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES
from gaussmarker.schemes.pilot.v2.pixels.embedder import Embedder
from gaussmarker.schemes.pilot.v2.pixels.examples import Edit, picture_from
from gaussmarker.schemes.pilot.v2.pixels.host import SIDE, Host, as_seen
from gaussmarker.schemes.pilot.v2.pixels.meter import bands_of
from gaussmarker.schemes.pilot.v2.reading.networks import PixelNetwork
from gaussmarker.schemes.pilot.v2.reading.restorer import FieldCard
from gaussmarker.schemes.pilot.v2.reading.views import lowpass, observed_in

# Each is held in memory, at up to 3 MB.
MOST_PICTURES = 2000
VISIBILITIES = 0.45, 0.95
# The loss's weights: of the pilot's inner band and the payload's, and of whitening beside the restorer.
BAND_WEIGHTS, WHITENING_WEIGHT = (0.35, 0.65), 0.2
CHECKS = 16


class PairTrainConfig(BaseModel, frozen=True):
    """`start` is a pair to go on from, whose width is kept. The defaults are for training from nothing."""

    steps: int = Field(default=12000, ge=1)
    width: int = Field(default=32, ge=1)
    batch: int = Field(default=24, ge=1)
    learning_rate: float = Field(default=2e-3, gt=0)
    seed: int = Field(default=0, ge=0)
    start: Path | None = None
    device: str | None = None


@dataclass(frozen=True)
class Batch:
    """Pictures, the field (B, 3, 128, 128) and the visibility (B,) for each, and the edit it gets."""

    pictures: list[Image]
    host: Host
    fields: Tensor
    visibilities: Tensor
    edits: list[Edit]


def _batch(
    photographs: Sequence[Image], size: int, draws: np.random.Generator, device: torch.device
) -> tuple[Batch, Tensor]:
    """A batch, and the bands of its fields as the edited copies hold them."""
    pictures = [picture_from(photographs, draws) for _ in range(size)]
    edits = [Edit.drawn(each.width, draws) for each in pictures]
    signs = draws.choice(np.array([-1, 1], np.float32), (size, PLANES, GRID, GRID))
    fields = torch.from_numpy(signs).to(device)
    enlarged = lowpass(bands_of(fields).flatten(1, 2), SIDE, SIDE)
    moved = torch.stack([edit.moved(each) for edit, each in zip(edits, enlarged, strict=True)])
    visibilities = torch.from_numpy(draws.uniform(*VISIBILITIES, size)).float().to(device)
    host = Host.batch([Host.of(each) for each in pictures], device)
    return Batch(pictures, host, fields, visibilities, edits), lowpass(moved, GRID, GRID)


class Pair(nn.Module):
    """Both networks. It gives the estimates (B, 2, 3, 128, 128) by the restorer and by whitening."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embedder, self.restorer = Embedder(width), PixelNetwork(width)

    def forward(self, batch: Batch) -> Tensor:
        # A mark is a part of a level, which bfloat16 would round away.
        with torch.autocast(batch.fields.device.type, enabled=False):
            change = self.embedder(batch.host, batch.fields)
            change = change * (batch.visibilities / batch.host.cost(change)).view(-1, 1, 1, 1)
            marked = (batch.host.colours + change).clamp(-1, 1)
            levels = to_levels(change)
            copies = []
            for index, edit in enumerate(batch.edits):
                real = to_pixels([edit.done_to(applied(batch.pictures[index], levels[index]))])[0]
                model = edit.modelled(marked[index])
                copies.append(real.to(model) + (model - model.detach()))
            observed = torch.stack([observed_in(each) for each in copies])
            restored = self.restorer(observed, torch.stack(copies))
            return torch.stack([restored, observed[:, PLANES:]], dim=1)


def _correlations(estimates: Tensor, bands: Tensor) -> Tensor:
    """(B, 2, 2): of each estimate with each band of its field."""
    return (
        F.normalize(estimates.flatten(2), dim=2)
        @ F.normalize(bands.view(len(bands), 2, -1), dim=2).mT
    )


def _loss(estimates: Tensor, bands: Tensor) -> Tensor:
    """By the log of each correlation, so that the weakest copies count most."""
    logs = (_correlations(estimates, bands).clamp(min=-0.01) + 0.03).log().mean(0)
    return -logs.new_tensor([1, WHITENING_WEIGHT]) @ logs @ logs.new_tensor(BAND_WEIGHTS)


def _photographs(paths: Sequence[str], context: TrainContext) -> list[Image]:
    if len(paths) > MOST_PICTURES:
        raise UserError(
            f"There are {len(paths):,} pictures to train on; give up to {MOST_PICTURES:,}."
        )
    found = []
    for path in context.track(paths, "Reading pictures", len(paths)):
        try:
            found.append(as_seen(read_image(path)))
        except ImageError as error:
            context.report(str(error))
    if len(found) < 2:
        raise UserError(f"Training needs at least 2 pictures, and has {len(found)}; give more.")
    return found


def train_pair(
    paths: Sequence[str], out: Path, context: TrainContext, settings: dict[str, Any]
) -> None:
    """Hold a sixteenth of the pictures out for validation, train on the rest, and save the pair."""
    refuse_unknown(settings, PairTrainConfig)
    config = changed(PairTrainConfig(), settings)
    device, photographs = chosen_device(config.device), _photographs(paths, context)
    card = FieldCard(width=config.width, trained_on=f"{len(photographs)} pictures")
    begun: dict[str, Tensor] = {}
    if config.start:
        earlier, begun = weights.load(config.start, PAIR_KIND, FieldCard)
        card = FieldCard(
            width=earlier.width, trained_on=f"{earlier.trained_on}; then {card.trained_on}"
        )
    pair = weights.initialised(lambda: Pair(card.width), config.seed)
    pair.load_state_dict(pair.state_dict() | begun)
    held, rest = photographs[::16], [each for index, each in enumerate(photographs) if index % 16]

    def validate() -> str:
        draws = np.random.default_rng([config.seed, 0])
        checks = (_batch(held, 1, draws, device) for _ in range(min(CHECKS, 4 * len(held))))
        found = torch.cat([_correlations(pair(batch), bands) for batch, bands in checks])
        restored, white = found.mean((0, 2)).tolist()
        return f"held-out correlation {restored:.3f}, against {white:.3f} by whitening"

    digest = hashlib.sha256(b"".join(each.tobytes()[::97] for each in photographs)).hexdigest()
    recipe = config.model_dump(mode="json", exclude={"start", "device"})
    warm_up = min(200, config.steps / 10)
    fit(
        pair.to(device),
        Schedule(config.steps, config.learning_rate, warm_up=warm_up, cooling=2 / 3),
        batch_at=lambda step: _batch(
            rest, config.batch, np.random.default_rng([config.seed, 1, step]), device
        ),
        loss=_loss,
        validate=validate,
        recipe={"pictures": digest, "start": weights.checksum("", begun), **recipe},
        context=context,
    )
    weights.save(out, PAIR_KIND, card, {name: t.half() for name, t in pair.state_dict().items()})
