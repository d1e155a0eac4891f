"""Version 1 of the `pilot` scheme."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker._common.train_loop import TrainContext, changed, refuse_unknown
from gaussmarker.errors import RestorerError
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes.detector import Detector, RestorerChoice
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.payload import Message, code_of
from gaussmarker.schemes.pilot.restorers import PAIR_KIND, SHIPPED, VERSION_2_KIND
from gaussmarker.schemes.pilot.signs import write_signs
from gaussmarker.schemes.pilot.v1.detector import PilotDetector
from gaussmarker.schemes.pilot.v1.inject import inject, write_pilot
from gaussmarker.schemes.pilot.v1.layout import SMALL_PAYLOAD_BITS, layout_for, plan_for
from gaussmarker.schemes.pilot.v1.read import find_pilot
from gaussmarker.schemes.pilot.v1.restorer import Restorer
from gaussmarker.schemes.scheme import Scheme
from gaussmarker.schemes.whiten import whiten
from gaussmarker.types import Shape


class Pilot(Scheme):
    name, version, has_serials = "pilot", 1, True
    embed = staticmethod(inject)

    def detect(self, noise: Tensor, key: Key, fpr: float) -> Evidence:
        channels, height, width = noise.shape
        return find_pilot(whiten(noise), key, (channels, height, width), fpr)

    def detectors(
        self, pipeline: LazyPipeline | None, key: Key, restorer: RestorerChoice
    ) -> list[Detector]:
        """Without a model, it reads with the given restorer if that needs none, or else the DDPM's."""
        if restorer and weights.kind_of(Path(restorer)) in (VERSION_2_KIND, PAIR_KIND):
            restorer = None
        if pipeline:
            return [PilotDetector(pipeline, key, restorer)]
        if restorer is False:
            return []
        if (
            restorer
            and not (card := Restorer.load(Path(restorer), torch.device("cpu")).card).needs_model
        ):
            return [PilotDetector(LazyPipeline(card.model, device="cpu"), key, restorer)]
        if key.payload_bits > SMALL_PAYLOAD_BITS:  # The DDPM's noise cannot carry so many.
            return []
        return [PilotDetector(LazyPipeline(each, device="cpu"), key, None) for each in SHIPPED]

    def code(self, key: Key, shape: Shape, payload: bytes, serial: bytes) -> bytes:
        message = Message.of(key, payload, serial)
        return code_of(key, plan_for(shape, key.payload_bits), message)

    def stages(self, noise: Tensor, key: Key) -> tuple[Tensor, Tensor, Tensor]:
        layout = layout_for(key, tuple(noise.shape[1:]), noise.device)
        size = len(noise), layout.plan.code_bits
        signed = write_signs(
            noise, np.random.default_rng().integers(2, size=size, dtype=np.uint8), layout
        )
        return noise, signed, write_pilot(signed, layout)

    def train(
        self,
        pipeline: LazyPipeline | None,
        key: Key | None,
        out: Path,
        context: TrainContext,
        /,
        **settings: Any,
    ) -> None:
        from gaussmarker.schemes.pilot.v1.training import TrainConfig, train_restorer

        assert pipeline
        refuse_unknown(settings, TrainConfig)
        if out.exists():
            raise RestorerError(f"{out} already exists; delete it, or choose another name.")
        config = changed(TrainConfig.suited_to(pipeline.adapter), settings)
        train_restorer(pipeline.adapter, config, context).save(out)


SCHEME = Pilot()
