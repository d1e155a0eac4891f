"""Version 2 of the `pilot` scheme."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.devices import chosen_device
from gaussmarker._common.pictures import Values
from gaussmarker._common.train_loop import TrainContext
from gaussmarker.errors import RestorerError, UserError
from gaussmarker.pipelines import LazyPipeline, PipelineAdapter
from gaussmarker.schemes.change import Change, Mark, checked_strength
from gaussmarker.schemes.detector import Detector, RestorerChoice
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.keys import MAX_VERSION_2_BITS, Key
from gaussmarker.schemes.known import Framed, KnownMark
from gaussmarker.schemes.pilot.payload import Message, code_of, compose
from gaussmarker.schemes.pilot.restorers import shipped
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
from gaussmarker.schemes.pilot.v2.noise.directions import (
    directions_of,
    from_autoencoder,
    named_directions,
)
from gaussmarker.schemes.pilot.v2.noise.inject import inject, write_pilot
from gaussmarker.schemes.pilot.v2.noise.second_look import AutoencoderDetector
from gaussmarker.schemes.pilot.v2.reading import known
from gaussmarker.schemes.pilot.v2.reading.blends import further_payloads
from gaussmarker.schemes.pilot.v2.reading.detector import FieldDetector
from gaussmarker.schemes.pilot.v2.reading.evidence import FieldEvidence
from gaussmarker.schemes.pilot.v2.reading.restorer import restorers_for
from gaussmarker.schemes.scheme import PixelScheme
from gaussmarker.types import MarkedNoise, Shape, shape_text

# A glance must be as sure as `verify` is by default, which divides its rate among regions and versions.
GLANCE_RATE = 1e-7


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

    def through(self, encode: Callable[[Tensor], Tensor], cell_pixels: int) -> "FieldPilot":
        return FieldPilot(from_autoencoder(encode, cell_pixels))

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
        chosen = restorers_for(restorer, with_model=bool(pipeline))
        first = FieldDetector(key, chosen, is_alone=pipeline is None)
        # The models that a version 1 restorer ships for have no VAE, and need never load.
        if pipeline is None or shipped(pipeline.name):
            return [first]
        return [first, AutoencoderDetector(pipeline, first)]

    def beside(self, evidence: Evidence) -> list[Evidence]:
        assert isinstance(evidence, FieldEvidence)
        return list(further_payloads(evidence))

    def warnings(self, sizes: object, canvas: object) -> list[str]:
        return []

    def code(self, key: Key, shape: Shape, payload: bytes, serial: bytes) -> bytes:
        return code_of(key, plan_for(key), Message.of(key, payload, serial))

    def new_payload(self, key: Key, payload: bytes | None, request: bytes) -> tuple[bytes, bytes]:
        message = compose(key, plan_for(key), payload, np.zeros(0, np.uint8), request)
        return message.payload, message.serial

    def finds_mark(
        self, shown: Image, key: Key, restorer: RestorerChoice = None
    ) -> Evidence | None:
        detector = FieldDetector(key, restorers_for(restorer or None, with_model=True))
        return detector.glance(shown, GLANCE_RATE)

    def reads(self, shown: Image, key: Key, mark: Mark, restorer: RestorerChoice = None) -> bool:
        found = self.finds_mark(shown, key, restorer)
        return found is not None and found.serial == mark.serial

    def meets_margin(
        self, shown: Image, key: Key, mark: Mark, restorer: RestorerChoice = None
    ) -> bool:
        from gaussmarker.schemes.pilot.v2.pixels import marking  # OpenCV is slow to import.

        is_strong = marking.meets_margin(shown, key, mark, marking.pair_for(restorer))
        return is_strong and self.reads(shown, key, mark, restorer)

    def e_values(
        self, framed: Framed, key: Key, marks: Sequence[KnownMark], restorer: RestorerChoice = None
    ) -> list[float]:
        return known.e_values(framed, key, marks, restorers_for(restorer, with_model=True))

    def changes(
        self,
        pictures: Sequence[Image],
        key: Key,
        marks: Sequence[Mark],
        *,
        strength: float = 1,
        device: str | torch.device | None = None,
        restorer: RestorerChoice = None,
    ) -> list[Iterator[Change]]:
        from gaussmarker.schemes.pilot.v2.pixels import marking

        pair = marking.pair_for(restorer)
        return marking.changes(
            pictures, key, marks, checked_strength(strength), chosen_device(device), pair
        )

    def frame_change(
        self,
        frame: Image,
        key: Key,
        mark: Mark,
        *,
        strength: float = 1,
        device: str | torch.device | None = None,
        restorer: RestorerChoice = None,
    ) -> Values:
        from gaussmarker.schemes.pilot.v2.pixels import marking

        pair = marking.pair_for(restorer)
        return marking.frame_change(frame, key, mark, strength, chosen_device(device), pair)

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
        # Verifying need not wait for these to load.
        from gaussmarker.schemes.pilot.v2.noise.training import train_for_noise
        from gaussmarker.schemes.pilot.v2.pixels.training import train_pair

        if out.exists():
            raise RestorerError(f"{out} already exists; delete it, or choose another name.")
        if "pictures" in settings:
            train_pair(settings.pop("pictures"), out, context, settings)
        else:
            train_for_noise(pipeline or settings.pop("images"), out, context, settings)


SCHEME = FieldPilot()
