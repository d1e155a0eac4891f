"""The training of version 2's restorer for the noise, on pictures whose noise is known."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL.Image import Image, fromarray
from pydantic import BaseModel, Field
from torch import Tensor

from gaussmarker._common import edits, weights
from gaussmarker._common.devices import best_device
from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker._common.train_loop import Schedule, TrainContext, changed, fit, refuse_unknown
from gaussmarker.errors import UserError
from gaussmarker.pipelines import LazyPipeline, PipelineAdapter
from gaussmarker.pipelines.comfyui import NoNoiseError
from gaussmarker.schemes.augmentation import damage, move
from gaussmarker.schemes.pilot.pairs import SHARD_PAIRS, load_shard
from gaussmarker.schemes.pilot.restorers import VERSION_2_KIND
from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES
from gaussmarker.schemes.pilot.v2.noise.directions import directions_of
from gaussmarker.schemes.pilot.v2.noise.projection import project
from gaussmarker.schemes.pilot.v2.noise.rebuilding import rebuild
from gaussmarker.schemes.pilot.v2.reading.networks import NoiseNetwork
from gaussmarker.schemes.pilot.v2.reading.restorer import FieldCard
from gaussmarker.schemes.pilot.v2.reading.views import COLOURS, lowpass, observe, scaled_for_reading

Pair = tuple[Image, Tensor]  # A picture, and its field (3, 128, 128).

MOST_PAIRS = 2000
# Edited copies are made beforehand: about this many, or one of each picture if that is more.
EXAMPLES = 640
SIDE, PATCH = 3 * GRID, 48
# Whitening correlates about this well with the field, so the network starts at the right scale.
SCALE = 0.25


class FieldTrainConfig(BaseModel, frozen=True):
    """The defaults made the restorer that ships. `pairs` and `prompts` are for a model's pictures."""

    pairs: int = Field(default=64, ge=SHARD_PAIRS, le=MOST_PAIRS)
    steps: int = Field(default=700, ge=1)
    width: int = Field(default=24, ge=1)
    batch: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=3e-3, gt=0)
    seed: int = Field(default=0, ge=0)
    prompts: tuple[str, ...] = ()


def generated_pairs(
    adapter: PipelineAdapter, config: FieldTrainConfig, context: TrainContext
) -> Iterator[Pair]:
    indices = range(-(-config.pairs // SHARD_PAIRS))
    for index in context.track(indices, "Generating pairs", len(indices)):
        shard = load_shard(adapter, context.folder, index, config.seed, config.prompts)
        for noise, image in zip(*shard, strict=True):
            yield fromarray(image.numpy()), project(noise, directions_of(adapter))


def rebuilt_pairs(paths: Sequence[str], context: TrainContext) -> Iterator[Pair]:
    """From ComfyUI's PNGs. A file that does not show its seed's noise is reported and left out."""
    if len(paths) > MOST_PAIRS:
        raise UserError(
            f"There are {len(paths):,} pictures to train on; give up to {MOST_PAIRS:,}."
        )
    for path in context.track(paths, "Rebuilding noise", len(paths)):
        try:
            rebuilt = rebuild(Path(path))
        except NoNoiseError as error:
            context.report(str(error))
            continue
        if rebuilt.is_visible:
            yield rebuilt.picture, project(rebuilt.noise, rebuilt.directions)
        else:
            context.report(f"Passed over {path}: the picture does not show its seed's noise.")


def _example(picture: Image, field: Tensor, draws: np.random.Generator) -> Tensor:
    """(9, 128, 128): what the network sees of an edited copy, and then that copy's field."""
    pixels, fields = to_pixels([picture]), field[None]
    if draws.random() < 0.15:  # As after a top-up, whose field is not the noise's.
        fields = torch.from_numpy(draws.standard_normal(fields.shape, np.float32))
        smooth = lowpass(lowpass(fields, GRID // 3, GRID // 3), GRID, GRID)
        pattern = lowpass(fields + 2 * smooth, SIDE, SIDE) * draws.uniform(0.2, 0.6) / 127.5
        pixels = pixels + torch.einsum("pc,bphw->bchw", COLOURS, pattern)
    if draws.random() < 0.5:  # A zoom of 2 gives the cells of a 512×512 picture.
        pixels, fields = move(pixels, fields, draws, most_zoom=2)
    if draws.random() < 0.15:
        pixels, fields = damage(pixels, fields, draws)
    [picture] = to_images(pixels)
    if draws.random() < 0.35:
        shrunk = edits.resize(draws.uniform(0.55, 1))(picture, draws)
        picture = edits.compress("JPEG", draws.uniform(55, 98))(shrunk, draws)
    if draws.random() < 0.07:
        picture = edits.grey()(picture, draws)
    return torch.cat([observe(scaled_for_reading(picture)), fields[0]]).half()


def train_field_restorer(
    pairs: Iterable[Pair],
    trained_on: str,
    out: Path,
    config: FieldTrainConfig,
    context: TrainContext,
) -> None:
    """Hold a sixteenth of the pairs out for validation, and train on patches of the rest."""
    small = [(picture.resize((SIDE, SIDE), reducing_gap=2), field) for picture, field in pairs]
    if len(small) < 2:
        raise UserError(
            f"Training needs at least 2 pictures whose noise is known, and has {len(small)}; "
            "give PNG files as ComfyUI saved them."
        )
    draws, held, device = np.random.default_rng(config.seed), -(-len(small) // 16), best_device()
    small = [small[index] for index in draws.permutation(len(small))]
    checks = [(observe(scaled_for_reading(picture)), field) for picture, field in small[:held]]
    copies = small[held:] * max(1, EXAMPLES // len(small))
    examples = [_example(*pair, draws) for pair in context.track(copies, "Editing", len(copies))]
    network = weights.initialised(lambda: NoiseNetwork(config.width), config.seed).to(device)

    def batch_at(step: int) -> Sequence[Tensor]:
        draws, patches = np.random.default_rng([config.seed, step]), []
        for index in draws.integers(len(examples), size=config.batch):
            top, left = draws.integers(GRID - PATCH + 1, size=2)
            patch = examples[index][:, top : top + PATCH, left : left + PATCH]
            patch = patch.flip([axis for axis in (1, 2) if draws.random() < 0.5])
            patches.append(patch.mT if draws.random() < 0.5 else patch)
        return torch.stack(patches).float().to(device).split(2 * PLANES, dim=1)

    def validate() -> str:
        seen, fields = (torch.stack(parts).to(device) for parts in zip(*checks, strict=True))
        restored, white = (
            F.cosine_similarity(each.flatten(1), fields.flatten(1)).mean()
            for each in (torch.cat([network(row[None]) for row in seen]), seen[:, PLANES:])
        )
        return f"held-out correlation {restored:.3f}, against {white:.3f} by whitening"

    digest = hashlib.sha256(b"".join(picture.tobytes()[::97] for picture, _ in small))
    fit(
        network,
        Schedule(config.steps, config.learning_rate, warm_up=100, cooling=2 / 3),
        batch_at=batch_at,
        loss=lambda estimate, field: F.mse_loss(SCALE * estimate, field),
        validate=validate,
        recipe={"pictures": digest.hexdigest(), **config.model_dump(mode="json")},
        context=context,
    )
    halved = {name: tensor.half() for name, tensor in network.state_dict().items()}
    weights.save(out, VERSION_2_KIND, FieldCard(width=config.width, trained_on=trained_on), halved)


def train_for_noise(
    source: LazyPipeline | Sequence[str], out: Path, context: TrainContext, settings: dict[str, Any]
) -> None:
    """Train on a model's own pictures, or on ComfyUI's files."""
    refuse_unknown(settings, FieldTrainConfig)
    config = changed(FieldTrainConfig(), settings)
    unused = settings.keys() & {"pairs", "prompts"}
    if isinstance(source, LazyPipeline):
        name, pairs = source.name, generated_pairs(source.adapter, config, context)
    elif unused:
        raise UserError(f"Training on images generates none; leave {min(unused)} out.")
    else:
        name, pairs = "ComfyUI's pictures", rebuilt_pairs(source, context)
    train_field_restorer(pairs, name, out, config, context)
