"""Version 2 of the `pilot` scheme."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker._common.discovery import find_images
from gaussmarker._common.train_loop import TrainContext, changed, refuse_unknown
from gaussmarker.errors import RestorerError, UserError
from gaussmarker.pipelines import LazyPipeline, PipelineAdapter
from gaussmarker.schemes.detector import Detector, RestorerChoice
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.keys import MAX_VERSION_2_BITS, Key
from gaussmarker.schemes.pilot.payload import Message, code_of, compose
from gaussmarker.schemes.pilot.restorers import VERSION_1_KIND, VERSION_2_KIND, shipped
from gaussmarker.schemes.pilot.signs import write_signs
from gaussmarker.schemes.pilot.v2.layout import (
    MIN_CELLS,
    MIN_SIDE,
    PLANES,
    is_large_enough,
    layout_for,
    plan_for,
)
from gaussmarker.schemes.pilot.v2.noise.detect import read_noise
from gaussmarker.schemes.pilot.v2.noise.directions import directions_of, named_directions
from gaussmarker.schemes.pilot.v2.noise.inject import inject, write_pilot
from gaussmarker.schemes.pilot.v2.noise.second_look import AutoencoderDetector
from gaussmarker.schemes.pilot.v2.pixels.margin import Margin
from gaussmarker.schemes.pilot.v2.pixels.top_up import top_ups
from gaussmarker.schemes.pilot.v2.reading import restorer as restorers
from gaussmarker.schemes.pilot.v2.reading.detector import FieldDetector
from gaussmarker.schemes.pilot.v2.reading.restorer import FieldRestorer
from gaussmarker.schemes.scheme import PixelScheme
from gaussmarker.types import MarkedNoise, Shape, shape_text


@cache
def _shipped_restorer() -> FieldRestorer:
    return FieldRestorer.load(weights.shipped(restorers.SHIPPED))


def restorer_for(choice: RestorerChoice, *, with_model: bool = False) -> FieldRestorer | None:
    """A file that holds another version's restorer leaves this version the one that ships."""
    if choice is False:
        return None
    if choice is None or (kind := weights.kind_of(Path(choice))) == VERSION_1_KIND:
        return _shipped_restorer()
    if with_model and kind != VERSION_2_KIND:
        return None  # Version 1 says what is wrong with it.
    return FieldRestorer.load(Path(choice))


class FieldPilot(PixelScheme):
    name, version, has_serials = "pilot", 2, True

    def __init__(self, directions: Tensor | None = None) -> None:
        self._directions = directions

    def objection(self, key: Key, shape: Shape | None = None) -> str | None:
        if key.payload_bits > MAX_VERSION_2_BITS:
            return f"carries up to {MAX_VERSION_2_BITS} bits of your own, not {key.payload_bits}"
        if shape and (shape[0] < PLANES or not is_large_enough(*shape[1:])):
            return (
                f"needs noise of {PLANES} channels, {MIN_SIDE} cells a side and {MIN_CELLS:,} in "
                f"area, and this is {shape_text(shape)}"
            )
        return None

    def in_space(self, space: str | PipelineAdapter | None) -> "FieldPilot | None":
        if space is None:
            return None
        return FieldPilot(
            named_directions(space) if isinstance(space, str) else directions_of(space)
        )

    def embed(self, noise: Tensor, key: Key, payload: bytes | None, request: bytes) -> MarkedNoise:
        assert self._directions is not None
        if (channels := len(self._directions)) != noise.shape[1]:
            raise UserError(
                f"That latent space has {channels} channels and the noise has {noise.shape[1]}; "
                "name the model's own space, and give its noise unpacked."
            )
        return inject(noise, key, payload, request, self._directions)

    def detect(self, noise: Tensor, key: Key, fpr: float) -> Evidence:
        return read_noise(noise, key, layout_for(key), fpr)

    def detectors(
        self, pipeline: LazyPipeline | None, key: Key, restorer: RestorerChoice
    ) -> list[Detector]:
        chosen = restorer_for(restorer, with_model=bool(pipeline))
        first = FieldDetector(key, chosen, is_alone=pipeline is None)
        # The models that a version 1 restorer ships for have no VAE, and need never load.
        if pipeline is None or shipped(pipeline.name):
            return [first]
        return [first, AutoencoderDetector(pipeline, first)]

    def warnings(self, sizes: object, canvas: object) -> list[str]:
        return []

    def code(self, key: Key, shape: Shape, payload: bytes, serial: bytes) -> bytes:
        return code_of(key, plan_for(key), Message.of(key, payload, serial))

    def new_payload(self, key: Key, payload: bytes | None, request: bytes) -> tuple[bytes, bytes]:
        message = compose(key, plan_for(key), payload, np.zeros(0, np.uint8), request)
        return message.payload, message.serial

    def meets_margin(self, shown: Image, key: Key, payload: bytes, serial: bytes) -> bool:
        return Margin(key, Message.of(key, payload, serial)).is_met(shown)

    def top_ups(
        self, picture: Image, key: Key, payload: bytes, serial: bytes, in_noise: bool
    ) -> Iterator[Image]:
        return top_ups(picture, Margin(key, Message.of(key, payload, serial), in_noise))

    def stages(self, noise: Tensor, key: Key) -> tuple[Tensor, Tensor, Tensor]:
        layout, draws = layout_for(key), np.random.default_rng()
        field = torch.from_numpy(draws.standard_normal((1, *layout.plan.shape), np.float32))
        signed = write_signs(
            field, draws.integers(2, size=(1, layout.plan.code_bits), dtype=np.uint8), layout
        )
        return field, signed, write_pilot(signed[0], layout.cells, layout.pilot)[None]

    def train(
        self,
        pipeline: LazyPipeline | None,
        key: Key | None,
        out: Path,
        context: TrainContext,
        /,
        **settings: Any,
    ) -> None:
        from gaussmarker.schemes.pilot.v2.noise import (
            training,  # Verifying need not wait for kornia.
        )

        images = settings.pop("images", None)
        refuse_unknown(settings, training.FieldTrainConfig)
        if out.exists():
            raise RestorerError(f"{out} already exists; delete it, or choose another name.")
        config = changed(training.FieldTrainConfig(), settings)
        if pipeline:
            source, pairs = (
                pipeline.name,
                training.generated_pairs(pipeline.adapter, config, context),
            )
        elif unused := settings.keys() & {"pairs", "prompts"}:
            raise UserError(f"Training on images generates none; leave {min(unused)} out.")
        else:
            source, pairs = (
                "ComfyUI's pictures",
                training.rebuilt_pairs(list(find_images(images)), context),
            )
        training.train_field_restorer(pairs, source, config, context).save(out)


SCHEME = FieldPilot()
