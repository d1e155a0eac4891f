"""The second look for version 2's mark, through a model's VAE."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.pixels import to_pixels
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes.detector import Scaling
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.inverting import ModelDetector
from gaussmarker.schemes.pilot.v2.layout import MIN_SIDE, is_large_enough
from gaussmarker.schemes.pilot.v2.noise.directions import LATENT_FLOOR, directions_of
from gaussmarker.schemes.pilot.v2.noise.projection import project
from gaussmarker.schemes.pilot.v2.reading.detector import FieldDetector, Views
from gaussmarker.schemes.pilot.v2.reading.search import View
from gaussmarker.schemes.whiten import whiten_keenly
from gaussmarker.types import Size


class AutoencoderDetector(ModelDetector):
    """A detector that gives the first one's search an estimate from the model's VAE.

    A VAE sees detail within a noise cell, which triples the evidence in a 512×512 picture.
    """

    version, is_second_look, most_regions = 2, True, 2
    full_inversion_steps = None

    def __init__(self, pipeline: LazyPipeline, first: FieldDetector) -> None:
        super().__init__(pipeline, first.key)
        self._first = first

    @property
    def method(self) -> str:
        return "version 2 through the model's VAE"

    def scalings_to(self, picture: Size, canvases: Sequence[Size]) -> list[Scaling]:
        """To the one likeliest size, since encoding is dear."""
        canvases = [each for each in canvases if is_large_enough(*self.sizes.shape(each)[1:])]
        if self.sizes.cell == 1 or not canvases or min(picture) < MIN_SIDE:
            return []
        return [Scaling(picture, super().scalings_to(picture, canvases)[0].fitted)]

    @torch.no_grad()
    def estimate(self, pictures: Sequence[Image]) -> list[Views]:
        encode = self.pipeline.adapter.encode
        return [self.from_inversion(encode(to_pixels([picture]))[0]) for picture in pictures]

    def from_inversion(self, noise: Tensor) -> Views:
        field = project(
            whiten_keenly(noise.cpu(), LATENT_FLOOR), directions_of(self.pipeline.adapter)
        )
        return Views([cache(partial(View, field))])

    def restored(self, picture: Image, inverted: Tensor) -> Tensor:
        return self._first.estimate([picture])[0].keen[-1]().estimate

    def search(
        self, estimate: Views, picture: Image, canvas: Size, fpr: float
    ) -> Iterator[Evidence]:
        return self._first.search(estimate, picture, canvas, fpr)
