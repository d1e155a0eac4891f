"""Train a paper key by either recipe, and measure on held-out images what it has gained."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from gaussmarker._common.train_loop import TrainContext, begun_recipe, changed, refuse_unknown
from gaussmarker.errors import RestorerError, UserError
from gaussmarker.pipelines import PipelineAdapter, inversion
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper import denoising
from gaussmarker.schemes.paper.calibration import calibrate
from gaussmarker.schemes.paper.examples import Edited, Examples, standard_edits
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.network import NoiseRestorer, SignRestorer
from gaussmarker.schemes.paper.read import DEFAULT_RATE, read
from gaussmarker.schemes.paper.sign_maps import SignTrainConfig, train_sign_restorer
from gaussmarker.schemes.paper.trained import PaperCard, PaperRestorer
from gaussmarker.schemes.scheme import HeldOut

# One marked image is held out for so many examples.
EXAMPLES_PER_HELD_OUT = 5
# The fewest whose rank can reach the default rate, on half of it.
PUBLISHED_NEGATIVES = 200


class _Recipe(BaseModel):
    published: bool


class _Images(BaseModel, frozen=True):
    examples: int = Field(default=100, ge=EXAMPLES_PER_HELD_OUT)
    negatives: int = Field(default=20, ge=1)
    inversion_steps: int = Field(default=inversion.FULL_INVERSION_STEPS, ge=1)


def _kept(out: Path, key: Key, adapter: PipelineAdapter, settings: dict[str, Any]) -> PaperRestorer:
    """The restorer that `out` already holds, if these settings can go on from it."""
    restorer = PaperRestorer.load(out, key, adapter.device)
    card = restorer.card
    if card.shape != adapter.noise_shape() or card.model not in (None, adapter.name):
        raise RestorerError(f"{out} was made for {card.model}; save this one under another name.")
    if restorer.is_gated:
        raise RestorerError(
            f"{out} is of an earlier recipe, which is still read; move it away to train another."
        )
    unused = settings.keys() - _Images.model_fields.keys()
    steps = settings.get("inversion_steps", card.inversion_steps)
    if isinstance(restorer.network, NoiseRestorer) and steps != card.inversion_steps:
        unused.add("inversion_steps")
    if unused:
        raise RestorerError(
            f"{out} holds a trained restorer; leave out {', '.join(sorted(unused))} to keep it, "
            "or delete it to train another."
        )
    return restorer


def _by_default_recipe(
    key: Key, source: Examples, examples: int, settings: dict[str, Any]
) -> PaperRestorer:
    if "angle" in settings:
        raise UserError("Only the published recipe has an angle; the default reads every one.")
    config, adapter = changed(denoising.DEFAULTS, settings), source.adapter
    unmarked = source.edited("training", examples)
    network = denoising.train_noise_restorer(unmarked, config, adapter.device, source.context)
    card = PaperCard(key_id=key.id, shape=adapter.noise_shape(), width=config.width)
    return PaperRestorer(card, network)


def _held_out(
    restorer: PaperRestorer, key: Key, source: Examples, marked: int, unmarked: int
) -> list[HeldOut]:
    device = source.adapter.device

    def found(images: Edited, row: int, trained: PaperRestorer | None) -> int:
        pairs = zip(images.inverted[row].to(device), images.encoded[row].to(device), strict=True)
        readings = (read(noise, key, DEFAULT_RATE, trained, encoded) for noise, encoded in pairs)
        return sum(each.p_value <= DEFAULT_RATE for each in readings)

    ours, others = source.edited("held-out", marked, key), source.edited("held-out", unmarked)
    return [
        HeldOut(
            edit=name,
            marked=marked,
            untrained=found(ours, row, None),
            trained=found(ours, row, restorer),
            unmarked=unmarked,
            false_alarms=found(others, row, restorer),
        )
        for row, name in enumerate(standard_edits(source.adapter))
    ]


def train(
    adapter: PipelineAdapter, key: Key, out: Path, context: TrainContext, settings: dict[str, Any]
) -> list[HeldOut]:
    """A training that was begun goes on by its recipe. A restorer that `out` holds is kept."""
    refuse_unknown(settings, _Recipe, SignTrainConfig, _Images)
    shape, device = adapter.noise_shape(), adapter.device
    material_for(key, shape, device)  # Refuses a key of another shape.
    defaults, restorer, begun = _Images(), None, {}
    if out.exists():
        restorer = _kept(out, key, adapter, settings)
        published = isinstance(restorer.network, SignRestorer)
        if restorer.card.inversion_steps:
            defaults = _Images(inversion_steps=restorer.card.inversion_steps)
    else:
        begun = begun_recipe(context)
        was_published = bool(begun) and not begun.get("inversions")
        published = changed(_Recipe(published=was_published), settings).published
    if published:
        defaults = changed(defaults, {"negatives": PUBLISHED_NEGATIVES})
    images = changed(defaults, settings)
    source = Examples(adapter, images.inversion_steps, context)
    if restorer is None and published:
        config = changed(SignTrainConfig(), begun | settings)
        restorer = train_sign_restorer(key, shape, config, device, context)
    elif restorer is None:
        restorer = _by_default_recipe(key, source, images.examples, settings)
    fitted_to = {"model": adapter.name, "inversion_steps": images.inversion_steps}
    restorer = replace(restorer, card=restorer.card.model_copy(update=fitted_to))
    marked, unmarked = images.examples // EXAMPLES_PER_HELD_OUT, images.negatives
    if isinstance(restorer.network, SignRestorer):
        fuser, negatives = calibrate(restorer.network, key, source, images.examples, unmarked)
        restorer, unmarked = replace(restorer, fuser=fuser, negatives=negatives), marked
    table = _held_out(restorer, key, source, marked, unmarked)
    restorer.save(out)
    return table
