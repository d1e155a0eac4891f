"""The `paper` scheme, and its detector."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL.Image import Image
from pydantic import BaseModel
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker._common.train_loop import TrainContext, begun_recipe, changed, refuse_unknown
from gaussmarker.errors import RestorerError, UserError
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes.detector import Detector, RestorerChoice, Scaling
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.inverting import ModelDetector
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper import mixtures, sign_maps
from gaussmarker.schemes.paper.calibration import Calibration, calibrate, inversions
from gaussmarker.schemes.paper.inject import inject, write_ring, write_signs
from gaussmarker.schemes.paper.inpainting import inpainted
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.read import read, smallest_rate
from gaussmarker.schemes.paper.trained import PaperRestorer
from gaussmarker.schemes.scheme import Scheme
from gaussmarker.types import MarkedNoise, Size


class PaperDetector(ModelDetector):
    """Without a restorer calibrated at the size, it falls to the exact test that any key allows."""

    def __init__(self, pipeline: LazyPipeline, key: Key, restorer: RestorerChoice) -> None:
        super().__init__(pipeline, key)
        material = material_for(key, pipeline.adapter.noise_shape(), pipeline.device)
        self._trained, self._inpaints = None, False
        if restorer:
            loaded = PaperRestorer.load(Path(restorer), key, pipeline.device)
            self.check_made_for(Path(restorer), loaded.card.model, loaded.card.shape)
            self._inpaints = loaded.is_gated
            if loaded.fuser:
                self._trained, self.is_trained = loaded, True
            self.full_inversion_steps = loaded.card.inversion_steps or self.full_inversion_steps
        negatives = {"negatives": self._trained.negatives} if self._trained else {}
        self.weights_hash = weights.checksum("", negatives)
        self.smallest_rate = smallest_rate(key, material, self._trained)[0]

    @property
    def method(self) -> str:
        if not self._trained:
            return super().method
        steps, width = self.full_inversion_steps, self._trained.card.width
        return f"{steps}-step inversion, a restorer of width {width} and the fuser"

    def scalings_to(self, picture: Size, canvases: Sequence[Size]) -> list[Scaling]:
        # An imported key has only one shape.
        return super().scalings_to(picture, [self.sizes.own] if self.key.shape else canvases)

    def to_invert(self, picture: Image) -> Image:
        return to_images(inpainted(to_pixels([picture])))[0] if self._inpaints else picture

    def restored(self, picture: Image, inverted: Tensor) -> Tensor | None:
        if not self._trained:
            return None
        network = self._trained.network
        return network(network.prepared(inverted[None]))[0].sigmoid()

    def search(
        self, estimate: Tensor, picture: Image, canvas: Size, fpr: float
    ) -> Iterator[Evidence]:
        trained = self._trained if canvas == self.sizes.own else None
        yield replace(read(estimate, self.key, fpr, trained), canvas=canvas)


class _Recipe(BaseModel):
    published: bool


def _chosen_recipe(
    settings: dict[str, Any], begun: dict[str, Any]
) -> tuple[bool, sign_maps.SignTrainConfig]:
    """Whether to train as published, and how. Such a training that was begun goes on as it was."""
    resumed = bool(begun) and not begun.get("inversions")
    published = changed(_Recipe(published=resumed), settings).published
    defaults = changed(sign_maps.SignTrainConfig(), begun) if published else mixtures.DEFAULTS
    return published, changed(defaults, settings)


class Paper(Scheme):
    name, version, default_fpr, key_free_restorer = "paper", 1, 0.01, False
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
    ) -> None:
        assert key
        assert pipeline
        if key.domain:
            raise UserError(f"A {key.domain}-only key has nothing to train; use it as it is.")
        refuse_unknown(settings, _Recipe, sign_maps.SignTrainConfig, Calibration)
        calibration = changed(Calibration(), settings)
        published, schedule = _chosen_recipe(
            settings, {} if out.exists() else begun_recipe(context)
        )
        adapter = pipeline.adapter
        material_for(key, adapter.noise_shape(), adapter.device)  # Refuses a key of another shape.
        if out.exists():
            restorer = PaperRestorer.load(out, key, adapter.device)
            card = restorer.card
            if card.shape != adapter.noise_shape() or card.model not in (None, adapter.name):
                raise RestorerError(
                    f"{out} was made for {card.model}; save this one under another name."
                )
            if unused := settings.keys() - Calibration.model_fields.keys():
                raise RestorerError(
                    f"{out} holds a trained restorer; leave out {', '.join(sorted(unused))} to "
                    "calibrate it anew, or delete it to train another."
                )
            if card.inversion_steps:
                calibration = changed(
                    calibration, {"inversion_steps": card.inversion_steps} | settings
                )
        elif published:
            restorer = sign_maps.train_sign_restorer(
                key, adapter.noise_shape(), schedule, adapter.device, context
            )
        else:
            unmarked = inversions(adapter, key, "unmarked", calibration, context, inpaint=True)
            restorer = mixtures.train_gated_restorer(
                key, unmarked, schedule, adapter.device, context
            )
        calibrate(adapter, key, restorer, calibration, context).save(out)


SCHEME = Paper()
