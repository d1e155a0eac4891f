"""The `pilot` scheme's reader."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor

from gaussmarker import recovery
from gaussmarker.diffusion import Source
from gaussmarker.keys import Key
from gaussmarker.placement import Placement
from gaussmarker.readers.reader import Finding, RestorerChoice, check_made_for
from gaussmarker.restorer.trained import Restorer, shipped
from gaussmarker.schemes.pilot.read import Sighting, sight
from gaussmarker.schemes.pilot.whiten import whiten
from gaussmarker.schemes.results import Size
from gaussmarker.sizes import Sizes, posed_framings

# A VAE's cells are off centre, so the shift that it shows in a turned picture is slightly wrong. The
# first look, being upright, shows by how much.
LOOKS_AGAIN = 2


class PilotReader:
    full_inversion_steps = None
    framings = staticmethod(posed_framings)

    def __init__(self, source: Source, key: Key, restorer: RestorerChoice) -> None:
        self._source, self.key, self.restorer = source, key, None
        path = shipped(source.name) if restorer is None else restorer
        if path:
            self.restorer = Restorer.load(Path(path), source.device)
            check_made_for(Path(path), self.restorer.card.model, self.restorer.card.shape, source)

    @property
    def method(self) -> str:
        return "a learned restorer" if self.restorer else "inversion and whitening"

    @cached_property
    def fingerprint(self) -> str:
        return self.restorer.fingerprint if self.restorer else ""

    @cached_property
    def sizes(self) -> Sizes:
        if self.restorer and not self.restorer.card.needs_model:
            channels, height, width = self.restorer.card.shape
            return Sizes(self._source.name, (Size(width, height),), None, 1, channels)
        return Sizes.of(self._source.family)

    @torch.no_grad()
    def estimate(self, pictures: Sequence[Image]) -> list[Tensor]:
        restorer = self.restorer
        if restorer is None:
            observed = recovery.observe_fitted(self._source.family, pictures, inversion=True)
            return [whiten(both[self.sizes.channels :]) for both in observed]
        if not restorer.card.needs_model:
            return [restorer(recovery.to_pixels([picture])) for picture in pictures]
        family, inversion = self._source.family, restorer.card.inversion
        observed = recovery.observe_fitted(family, pictures, inversion=inversion)
        return [restorer(inputs[None]) for inputs in observed]

    def from_inversion(self, noise: Tensor) -> Tensor:
        return whiten(noise)

    def read(self, estimate: Tensor, picture: Image, frame: Size, fpr: float) -> Finding:
        sighting = sight(estimate, self.key, self.sizes.shape(frame), fpr)
        if sighting.p_value <= fpr and not sighting.message and self.sizes.cell > 1:
            sighting = self._look_again(sighting, picture, frame)
        return Finding(sighting.reading(fpr), picture, frame, sighting)

    def _look_again(self, sighting: Sighting, picture: Image, frame: Size) -> Sighting:
        """Undo the pose in pixels, and read the payload from a new estimate.

        A VAE keeps the pilot's coarse pattern under a turn, a zoom or a shift of part of a cell,
        but not the payload's fine one. Only the payload is taken from this look: it depends on the
        key, so it could not support a p-value.
        """
        peak, cell = sighting.sharpest, self.sizes.cell
        whole = round(peak.shift[0]), round(peak.shift[1])
        part = peak.shift[0] - whole[0], peak.shift[1] - whole[1]
        for _ in range(LOOKS_AGAIN):
            pixels, covered = Placement(picture, frame, cell, peak.pose, part).undone()
            [views] = self.estimate(recovery.to_images(pixels[None]))
            estimate = views[0] * (F.avg_pool2d(covered, cell).to(views.device) > 0.9)
            sighting = sighting.with_aligned(estimate, whole)
            down, right = sighting.misalignment(estimate, whole)
            if sighting.message or down == right == 0:
                break
            part = part[0] + down, part[1] + right
        return sighting
