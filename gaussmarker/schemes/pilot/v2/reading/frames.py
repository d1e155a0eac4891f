"""Version 2's reader of frames. One field lies in all of them, so their estimates are added up."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.pixels import to_pixels
from gaussmarker.schemes.detector import FrameReader, Poses
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.payload import Message
from gaussmarker.schemes.pilot.signs import symbols_of
from gaussmarker.schemes.pilot.v2.layout import PLANES, layout_for
from gaussmarker.schemes.pilot.v2.reading.evidence import (
    FieldEvidence,
    posed_pass,
    read,
    soft_bits,
    template_for,
    whole_pass,
)
from gaussmarker.schemes.pilot.v2.reading.poses import upright_crops_for, with_small_crops
from gaussmarker.schemes.pilot.v2.reading.restorer import FieldRestorer
from gaussmarker.schemes.pilot.v2.reading.search import FINENESS, View
from gaussmarker.schemes.pilot.v2.reading.spectrum import Spectrum
from gaussmarker.schemes.pilot.v2.reading.views import observed_in
from gaussmarker.schemes.whiten import level_locally
from gaussmarker.types import Size

# A codec spends its bits on keyframes, and moves their mark along with the scene in the frames that
# follow. So a window's keyframes count this much again, beside all of its frames together.
KEYFRAME_WEIGHT = 0.6


def _levelled_sum(estimates: Sequence[Tensor]) -> Tensor:
    return torch.stack([level_locally(each) for each in sum(estimates[1:], estimates[0])])


@dataclass(frozen=True)
class FieldFrames(FrameReader):
    """Its estimates (V, 3, h, w) are those of its restorers, and then whitening's, which is quick."""

    key: Key
    restorers: tuple[FieldRestorer, ...]

    def estimate(self, picture: Image, *, quick: bool = False) -> Tensor:
        pixels = to_pixels([picture])[0]
        observed = observed_in(pixels)
        restored = [] if quick else [each(observed, pixels) for each in self.restorers]
        return torch.stack([*restored, observed[PLANES:]])

    def total(self, estimates: Sequence[Tensor], of_keyframes: Sequence[Tensor] = ()) -> Tensor:
        total = _levelled_sum(estimates)
        return total + KEYFRAME_WEIGHT * _levelled_sum(of_keyframes) if of_keyframes else total

    def search(self, total: Tensor, size: Size, fpr: float, poses: Poses) -> Evidence:
        layout = layout_for(self.key)
        template, views = template_for(layout), [cache(partial(View, each)) for each in total]

        passes = [
            whole_pass(views[0], template),
            posed_pass(views[0], template, partial(upright_crops_for, size)),
            *(whole_pass(each, template) for each in views[1:]),
            posed_pass(views[0], template, partial(with_small_crops, size)),
        ]
        found = read(passes, self.key, layout, size, fpr)
        *_, last = islice(found, {"whole": 1, "upright": 2, "any": None}[poses])
        return last

    def gauge(self, evidence: Evidence) -> Callable[[Tensor], float]:
        """It goes by the payload if that is known, since two marks may have their pilots alike."""
        assert isinstance(evidence, FieldEvidence)
        layout, peak, symbols = layout_for(self.key), evidence.peak, None
        fineness = 1 if torch.equal(peak.pose, peak.pose.round()) else FINENESS
        if evidence.payload and evidence.serial:
            message = Message.of(self.key, evidence.payload, evidence.serial)
            symbols = symbols_of(self.key, layout.plan, message)

        def z_in(estimate: Tensor) -> float:
            spectrum = Spectrum(estimate[0], fineness)
            if symbols is None:
                place = peak.pose[None, None], peak.shift[None], torch.zeros(1, 2)
                bands = template_for(layout).around(spectrum, *place)
                return float((math.copysign(1, peak.z) * bands).max())
            soft = soft_bits(replace(peak, spectrum=spectrum), layout)
            return float(soft @ symbols / soft.norm().clamp(min=1e-12))

        return z_in
