"""The `paper` scheme, and its detector."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL.Image import Image
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker._common.train_loop import TrainContext
from gaussmarker.errors import UserError
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes.detector import Detector, RestorerChoice, Scaling
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.inverting import ModelDetector
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper import training
from gaussmarker.schemes.paper.inject import inject, write_ring, write_signs
from gaussmarker.schemes.paper.inpainting import inpainted
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.network import NoiseRestorer
from gaussmarker.schemes.paper.read import (
    DEFAULT_RATE,
    calibrated_floor,
    read,
    redrawn,
    restore,
    untrained_floor,
)
from gaussmarker.schemes.paper.trained import PaperRestorer
from gaussmarker.schemes.scheme import HeldOut, Scheme
from gaussmarker.types import MarkedNoise, Size


class PaperDetector(ModelDetector):
    """It reads a key with its restorer, if it has one. A fuser serves only the model's own size."""

    def __init__(self, pipeline: LazyPipeline, key: Key, restorer: RestorerChoice) -> None:
        super().__init__(pipeline, key)
        material = material_for(key, pipeline.adapter.noise_shape(), pipeline.device)
        self._trained, self._inpaints = None, False
        self.smallest_rate = untrained_floor(key, material)[0]
        parts: dict[str, Tensor] = {}
        if restorer:
            loaded = PaperRestorer.load(Path(restorer), key, pipeline.device)
            self.check_made_for(Path(restorer), loaded.card.model, loaded.card.shape)
            self._inpaints = loaded.is_gated
            self.full_inversion_steps = loaded.card.inversion_steps or self.full_inversion_steps
            if isinstance(loaded.network, NoiseRestorer):
                self._trained, self.smallest_rate = loaded, 0
                parts = loaded.network.state_dict()
            elif loaded.fuser:
                self._trained, self.smallest_rate = loaded, calibrated_floor(loaded)
                parts = {"negatives": loaded.negatives}
        self.is_trained = self._trained is not None
        self.weights_hash = weights.checksum("", parts)

    @property
    def method(self) -> str:
        if not self._trained:
            return super().method
        steps, width = self.full_inversion_steps, self._trained.card.width
        return f"{steps}-step inversion, a restorer of width {width} and the fuser"

    @property
    def estimate_kind(self) -> Hashable:
        return type(self), self.full_inversion_steps, self._inpaints

    def scalings_to(self, picture: Size, canvases: Sequence[Size]) -> list[Scaling]:
        # An imported key has only one shape.
        return super().scalings_to(picture, [self.sizes.own] if self.key.shape else canvases)

    def to_invert(self, picture: Image) -> Image:
        return to_images(inpainted(to_pixels([picture])))[0] if self._inpaints else picture

    def _encoded(self, picture: Image) -> Tensor:
        return self.pipeline.adapter.encode(inpainted(to_pixels([picture])))[0]

    def restored(self, picture: Image, inverted: Tensor) -> Tensor | None:
        if not self._trained:
            return None
        network = self._trained.network
        if not isinstance(network, NoiseRestorer):
            return network(network.prepared(inverted[None]))[0].sigmoid()
        material = material_for(self.key, tuple(inverted.shape), inverted.device)
        aligned = restore(inverted, self._encoded(picture), network, material)
        return redrawn(aligned.noise[None], material)[0].float()

    def search(
        self, estimate: Tensor, picture: Image, canvas: Size, fpr: float
    ) -> Iterator[Evidence]:
        trained, encoded = self._trained, None
        if trained and isinstance(trained.network, NoiseRestorer):
            encoded = self._encoded(picture)
        elif canvas != self.sizes.own:
            trained = None
        yield replace(read(estimate, self.key, fpr, trained, encoded), canvas=canvas)


class Paper(Scheme):
    name, version, default_fpr, key_free_restorer = "paper", 1, DEFAULT_RATE, False
    detect = staticmethod(read)

    def embed(self, noise: Tensor, key: Key, payload: bytes | None, request: bytes) -> MarkedNoise:
        return inject(noise, key, payload)

    def detectors(
        self, pipeline: LazyPipeline | None, key: Key, restorer: RestorerChoice
    ) -> list[Detector]:
        return [PaperDetector(pipeline, key, restorer)] if pipeline else []

    def stages(self, noise: Tensor, key: Key) -> tuple[Tensor, Tensor, Tensor]:
        material = material_for(key, tuple(noise.shape[1:]), noise.device)
        signed = write_signs(noise, material)
        return noise, signed, write_ring(signed, material)

    def train(
        self,
        pipeline: LazyPipeline | None,
        key: Key | None,
        out: Path,
        context: TrainContext,
        /,
        **settings: Any,
    ) -> list[HeldOut]:
        assert key
        assert pipeline
        if key.domain:
            raise UserError(f"A {key.domain}-only key has nothing to train; use it as it is.")
        return training.train(pipeline.adapter, key, out, context, settings)


SCHEME = Paper()
