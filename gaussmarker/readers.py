"""Each scheme's way from pictures to readings, with the restorer that it uses, if any."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

from PIL import Image
from torch import Tensor

from gaussmarker import recovery, weights
from gaussmarker.diffusion import Source
from gaussmarker.errors import RestorerError
from gaussmarker.keys import Key
from gaussmarker.paper.trained import PaperRestorer
from gaussmarker.restorer.trained import Restorer, shipped
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.read import read as read_paper
from gaussmarker.schemes.paper.read import smallest_rate
from gaussmarker.schemes.pilot.read import read as read_pilot
from gaussmarker.schemes.pilot.whiten import whiten
from gaussmarker.schemes.results import Reading, Shape, shape_text

# A restorer's file; None for the one that ships for the model, if any; False for none.
RestorerChoice = str | os.PathLike[str] | Literal[False] | None


class Reader(Protocol):
    @property
    def method(self) -> str:
        """How it reads, in words."""

    @property
    def fingerprint(self) -> str:
        """Changes whenever the trained parts that it reads with do."""

    @property
    def full_inversion_steps(self) -> int | None:
        """If its estimate is a plain inversion over the whole schedule, in how many steps."""

    @property
    def image_size(self) -> tuple[int, int]:
        """The height and width of the model's images, in pixels."""

    def fit(self, image: Image.Image) -> Image.Image:
        """Bring a picture down to the model's size."""

    def estimate(self, pictures: Sequence[Image.Image]) -> list[Tensor]:
        """Recover what `read` needs from fitted pictures. It does not depend on the key."""

    def read(self, estimate: Tensor, fpr: float) -> Reading: ...


def _check_made_for(path: Path, model: str | None, shape: Shape, source: Source) -> None:
    if model not in (None, source.name):
        raise RestorerError(f"{path} was made for {model}, not {source.name}; train one for it.")
    if source.is_loaded and shape != source.family.noise_shape():
        raise RestorerError(
            f"{path} was made for noise of {shape_text(shape)}, not "
            f"{shape_text(source.family.noise_shape())}; train one for this model."
        )


class PilotReader:
    full_inversion_steps = None

    def __init__(self, source: Source, key: Key, restorer: RestorerChoice) -> None:
        self._source, self.key, self.restorer = source, key, None
        path = Path(restorer) if restorer else shipped(source.name) if restorer is None else None
        if path:
            self.restorer = Restorer.load(path, source.device)
            _check_made_for(path, self.restorer.card.model, self.restorer.card.shape, source)

    @property
    def method(self) -> str:
        return "a learned restorer" if self.restorer else "inversion and whitening"

    @cached_property
    def fingerprint(self) -> str:
        return self.restorer.fingerprint if self.restorer else ""

    @property
    def _shape(self) -> Shape:
        return self.restorer.card.shape if self.restorer else self._source.family.noise_shape()

    @property
    def image_size(self) -> tuple[int, int]:
        cell = (self.restorer.card if self.restorer else self._source.family).cell_pixels
        return self._shape[1] * cell, self._shape[2] * cell

    def fit(self, image: Image.Image) -> Image.Image:
        return recovery.fit(image, *self.image_size)

    def estimate(self, pictures: Sequence[Image.Image]) -> list[Tensor]:
        restorer = self.restorer
        if restorer is None:
            observed = recovery.observe_fitted(self._source.family, pictures, inversion=True)
            return [whiten(both[self._shape[0] :]) for both in observed]
        if not restorer.needs_model:
            return [restorer(recovery.to_pixels([picture])) for picture in pictures]
        family, inversion = self._source.family, restorer.card.inversion
        observed = recovery.observe_fitted(family, pictures, inversion=inversion)
        return [restorer(inputs[None]) for inputs in observed]

    def read(self, estimate: Tensor, fpr: float) -> Reading:
        return read_pilot(estimate, self.key, self._shape, fpr)


class PaperReader:
    """Without a calibrated restorer, it falls to the exact test that any paper key allows."""

    def __init__(self, source: Source, key: Key, restorer: RestorerChoice) -> None:
        self._family, self.key, self._detector = source.family, key, None
        self._material = material_for(key, self._family.noise_shape(), self._family.device)
        self.full_inversion_steps = recovery.FULL_INVERSION_STEPS
        if restorer:
            loaded = PaperRestorer.load(Path(restorer), key, source.device)
            _check_made_for(Path(restorer), loaded.card.model, loaded.card.shape, source)
            self._detector = loaded.detector
            self.full_inversion_steps = loaded.card.inversion_steps or self.full_inversion_steps

    @property
    def method(self) -> str:
        inversion = f"{self.full_inversion_steps}-step inversion"
        if not self._detector:
            return f"{inversion}, with no restorer"
        return f"{inversion}, a restorer of width {self._detector.restorer.width} and the fuser"

    @cached_property
    def fingerprint(self) -> str:
        return weights.checksum(
            "", {"negatives": self._detector.negatives} if self._detector else {}
        )

    @property
    def is_trained(self) -> bool:
        return self._detector is not None

    @property
    def smallest_rate(self) -> float:
        return smallest_rate(self.key, self._material, self._detector)[0]

    @property
    def image_size(self) -> tuple[int, int]:
        _, rows, columns = self._family.noise_shape()
        return rows * self._family.cell_pixels, columns * self._family.cell_pixels

    def fit(self, image: Image.Image) -> Image.Image:
        return image.resize(self.image_size[::-1], Image.Resampling.LANCZOS)

    def estimate(self, pictures: Sequence[Image.Image]) -> list[Tensor]:
        clean = self._family.encode(recovery.to_pixels(pictures))
        return list(recovery.invert(self._family, clean, self.full_inversion_steps, depth=1))

    def read(self, estimate: Tensor, fpr: float) -> Reading:
        return read_paper(estimate, self.key, fpr, self._detector)


def reader_for(source: Source, key: Key, restorer: RestorerChoice) -> Reader:
    return (PaperReader if key.scheme == "paper" else PilotReader)(source, key, restorer)
