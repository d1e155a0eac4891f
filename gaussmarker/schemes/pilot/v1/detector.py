"""Version 1's detector, and the scales that it tries."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker.pipelines import LazyPipeline, inversion
from gaussmarker.pipelines.sizes import Sizes
from gaussmarker.schemes.detector import MOST_REGIONS, RestorerChoice, Scaling
from gaussmarker.schemes.inverting import ModelDetector, likeliest_first
from gaussmarker.schemes.keys import MAX_VERSION_2_BITS, Key
from gaussmarker.schemes.pilot.evidence import NEEDS_MODEL
from gaussmarker.schemes.pilot.restorers import shipped
from gaussmarker.schemes.pilot.v1.read import NoiseEvidence, find_pilot
from gaussmarker.schemes.pilot.v1.restorer import Restorer
from gaussmarker.schemes.pilot.v1.search import MAX_ZOOM
from gaussmarker.schemes.pilot.v1.warp import outline_of, rectified
from gaussmarker.schemes.whiten import whiten
from gaussmarker.types import Size

# A VAE's cells are off centre, so the shift that it shows in a turned picture is slightly wrong. The
# first look, being upright, shows by how much.
LOOKS_AGAIN = 2
# A smaller piece of a canvas holds too little of the pilot to be worth a search.
SMALLEST_PIECE = 1 / 10
# Crops of a quarter to half of the area lie within the search's own range of this zoom.
SMALL_CROP_ZOOM = 1.7


def posed_scalings(picture: Size, canvases: Sequence[Size], zoom: float = 1) -> list[Scaling]:
    """For a detector that searches rotation and zoom.

    The picture just fits each canvas, upright or after a quarter turn. If that enlarges it more than
    the search can undo, it may be a piece cut out and never resized, so it is also taken as it is.
    A `zoom` that the picture is thought to have is undone first.
    """
    scalings = []
    for canvas in likeliest_first(picture, canvases):
        scales = [
            min(a / picture.width, b / picture.height) / zoom for a, b in (canvas, canvas[::-1])
        ]
        if min(scales) > MAX_ZOOM and math.prod(picture) >= SMALLEST_PIECE * math.prod(canvas):
            scales.append(1)
        scalings += [
            Scaling(canvas, Size(*(max(1, round(side * scale)) for side in picture)))
            for scale in scales
        ]
    return list(dict.fromkeys(scalings))


class PilotDetector(ModelDetector):
    """Version 1's detector. An attacker can run its `public_restorer` too, with no model."""

    full_inversion_steps = None
    most_regions = 3
    _zoom = 1.0

    def __init__(self, pipeline: LazyPipeline, key: Key, restorer: RestorerChoice) -> None:
        super().__init__(pipeline, key)
        self.restorer = self.public_restorer = None
        if path := shipped(pipeline.name) if restorer is None else restorer:
            self.restorer = loaded = Restorer.load(Path(path), pipeline.device)
            self.check_made_for(Path(path), loaded.card.model, loaded.card.shape)
            self.weights_hash = loaded.weights_hash
            if not loaded.card.needs_model:
                self.public_restorer, self.most_regions = loaded, MOST_REGIONS
                self.needs_model = False

    @property
    def method(self) -> str:
        how = "a learned restorer" if self.restorer else "inversion and whitening"
        return f"version 1 of {self.pipeline.name}, by {how}"

    def caveat(self, picture: Size) -> str | None:
        if self.key.payload_bits <= MAX_VERSION_2_BITS or self.pipeline.is_loaded:
            return None
        return NEEDS_MODEL

    @cached_property
    def sizes(self) -> Sizes:
        if self.restorer and not self.restorer.card.needs_model:
            channels, height, width = self.restorer.card.shape
            return Sizes(self.pipeline.name, (Size(width, height),), None, 1, channels)
        return super().sizes

    def scalings_to(self, picture: Size, canvases: Sequence[Size]) -> list[Scaling]:
        if self.pipeline.is_loaded and not self.pipeline.adapter.inverts:
            return []  # Such a model never wrote this version.
        return posed_scalings(picture, canvases, self._zoom)

    def for_small_crops(self) -> Self:
        twin = copy(self)
        twin._zoom = SMALL_CROP_ZOOM
        return twin

    @torch.no_grad()
    def estimate(self, pictures: Sequence[Image]) -> list[Tensor]:
        restorer = self.restorer
        if restorer and not restorer.card.needs_model:
            return [restorer(to_pixels([picture])) for picture in pictures]
        inverted = not restorer or restorer.card.inversion
        observed = inversion.observe_fitted(self.pipeline.adapter, pictures, inversion=inverted)
        if restorer:
            return [restorer(inputs[None]) for inputs in observed]
        return [whiten(both[self.sizes.channels :]) for both in observed]

    def from_inversion(self, noise: Tensor) -> Tensor:
        return whiten(noise)

    def restored(self, picture: Image, inverted: Tensor) -> Tensor:
        return self.estimate([picture])[0][0]

    def search(
        self, estimate: Tensor, picture: Image, canvas: Size, fpr: float
    ) -> Iterator[NoiseEvidence]:
        found = find_pilot(estimate, self.key, self.sizes.shape(canvas), fpr)
        if found.p_value <= fpr and not found.payload and self.sizes.cell > 1:
            found = self._look_again(found, picture, canvas)
        yield replace(found, picture=Size(*picture.size), canvas=canvas).placed()

    def _look_again(self, found: NoiseEvidence, picture: Image, canvas: Size) -> NoiseEvidence:
        """Undo the pose in pixels, and read the payload from a new estimate.

        A VAE keeps the pilot's coarse pattern under a turn, a zoom or a shift of part of a cell,
        but not the payload's fine one. Only the payload is taken from this look: it depends on the
        key, so it could not support a p-value.
        """
        peak, cell = found.sharpest, self.sizes.cell
        whole = round(peak.shift[0]), round(peak.shift[1])
        part = peak.shift[0] - whole[0], peak.shift[1] - whole[1]
        for _ in range(LOOKS_AGAIN):
            outline = outline_of(Size(*picture.size), canvas, cell, peak.pose, part)
            pixels, covered = rectified(picture, outline, canvas)
            [views] = self.estimate(to_images(pixels[None]))
            estimate = views[0] * (F.avg_pool2d(covered, cell).to(views.device) > 0.9)
            found = found.with_aligned(estimate, whole)
            down, right = found.misalignment(estimate, whole)
            if found.payload or down == right == 0:
                break
            part = part[0] + down, part[1] + right
        return found
