"""The detector that reads through a model, at each size that the model makes."""

import math
from collections.abc import Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, Self

from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.devices import batch_size
from gaussmarker.errors import RestorerError
from gaussmarker.pipelines import LazyPipeline, inversion
from gaussmarker.pipelines.sizes import Sizes
from gaussmarker.schemes.detector import Detector, Scaling
from gaussmarker.schemes.keys import Key
from gaussmarker.types import Shape, Size, shape_text


def _mismatch(picture: Size, canvas: Size) -> float:
    """How far apart two aspect ratios are, ignoring what rounding to whole pixels explains."""
    ratio = picture.width * canvas.height / (picture.height * canvas.width)
    return round(abs(math.log(ratio)) / 0.03)


def likeliest_first(picture: Size, canvases: Sequence[Size]) -> list[Size]:
    return sorted(canvases, key=lambda canvas: (_mismatch(picture, canvas), canvas != picture))


class ModelDetector(Detector):
    """A detector that needs the model. By default its estimate is a full inversion.

    Attributes:
        full_inversion_steps: If the estimate is a plain inversion over the whole schedule.
        smallest_rate: The lowest false-positive rate that its p-values can support.
        is_trained: Whether it reads with a restorer that was trained for its key.
    """

    full_inversion_steps: int | None = inversion.FULL_INVERSION_STEPS
    needs_model = True
    smallest_rate = 0.0
    is_trained = False
    _named: Sequence[Size] = ()
    _only_named = False

    def __init__(self, pipeline: LazyPipeline, key: Key) -> None:
        super().__init__(key)
        self.pipeline = pipeline

    @property
    def method(self) -> str:
        return f"{self.full_inversion_steps}-step inversion, with no restorer"

    @property
    def sizes(self) -> Sizes:
        return Sizes.of(self.pipeline.adapter)

    @property
    def batch_size(self) -> int:
        return batch_size(self.sizes.own, self.pipeline.device)

    def for_sizes(
        self, given: Sequence[tuple[int, int]], recorded: Sequence[Size], only: bool
    ) -> Self:
        twin = copy(self)
        twin._named, twin._only_named = self.sizes.named(given, recorded), only
        return twin

    def scalings(self, picture: Size) -> list[Scaling]:
        canvases = self._named if self._only_named else self.sizes.candidates(picture, self._named)
        return self.scalings_to(picture, canvases) if canvases else []

    def scalings_to(self, picture: Size, canvases: Sequence[Size]) -> list[Scaling]:
        """By default, the picture stretched to each canvas of the nearest aspect."""
        ordered = likeliest_first(picture, canvases)
        nearest = _mismatch(picture, ordered[0])
        return [Scaling(each, each) for each in ordered if _mismatch(picture, each) == nearest]

    def estimate(self, pictures: Sequence[Image]) -> list[Any]:
        return self.inverted(pictures)

    def inverted(self, pictures: Sequence[Image]) -> list[Tensor]:
        """The full inversion (C, H, W) of each picture."""
        steps = self.full_inversion_steps or inversion.FULL_INVERSION_STEPS
        invert = partial(inversion.invert_fully, self.pipeline.adapter, steps=steps)
        pictures = [self.to_invert(each) for each in pictures]
        return inversion.in_batches(invert, pictures, [Size(*each.size) for each in pictures])

    def to_invert(self, picture: Image) -> Image:
        """What a full inversion is given of a scaled picture."""
        return picture

    def from_inversion(self, noise: Tensor) -> Any:
        """The estimate that a full inversion (C, H, W) gives."""
        return noise

    def restored(self, picture: Image, inverted: Tensor) -> Tensor | None:
        """The cells (C, H, W) that are searched, to be shown, unless they are the inversion itself."""
        return None

    def check_made_for(self, path: Path, model: str | None, shape: Shape) -> None:
        name = self.pipeline.name
        if model not in (None, name):
            raise RestorerError(f"{path} was made for {model}, not {name}; train one for it.")
        if self.pipeline.is_loaded and shape != (own := self.pipeline.adapter.noise_shape()):
            raise RestorerError(
                f"{path} was made for noise of {shape_text(shape)}, not {shape_text(own)}; "
                "train one for this model."
            )
