"""From an estimate of the initial noise to evidence."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.evidence import PilotEvidence, p_value_of
from gaussmarker.schemes.pilot.signs import gather_bits
from gaussmarker.schemes.pilot.v1.layout import Layout, band_window, layout_for
from gaussmarker.schemes.pilot.v1.search import Peak, Search, correlate
from gaussmarker.schemes.pilot.v1.warp import outline_of, unwarp
from gaussmarker.types import Pose, Shape, Size


def _soft_bits(estimate: Tensor, layout: Layout, peak: Peak) -> Tensor:
    """Undo a peak's pose, drop the pilot, and sum each coded bit's cells: (N,), positive for 0."""
    canvas = layout.plan.shape[1:]
    down, right = (round(shift) for shift in peak.shift)
    aligned = unwarp(
        estimate,
        (estimate.shape[1], estimate.shape[2]),
        canvas,
        estimate.new_tensor([peak.pose]),
        canvas,
        offset=(peak.shift[0] - down, peak.shift[1] - right),
        mode="bicubic",
    )[0]
    return _gathered(aligned, layout, (down, right), peak.z)


def _gathered(aligned: Tensor, layout: Layout, shift: tuple[int, int], sign: float) -> Tensor:
    spectrum = torch.fft.rfft2(aligned.roll((-shift[0], -shift[1]), dims=(1, 2)))
    spectrum[band_window(layout.plan, aligned.device)] *= layout.pilot == 0
    cells = torch.fft.irfft2(spectrum, s=aligned.shape[1:])
    return math.copysign(1, sign) * gather_bits(cells, layout)


def _pose(peak: Peak) -> Pose:
    angle, zoom, mirror = peak.pose
    rotation = round(180 - (180 - round(math.degrees(angle), 1)) % 360, 1)
    return Pose(rotation_deg=rotation, zoom=round(zoom, 3), mirrored=mirror < 0)


@dataclass(frozen=True, kw_only=True, repr=False)
class NoiseEvidence(PilotEvidence[Peak]):
    """`sharpest` is the most precise pose that is marked, or else the one that sets the p-value."""

    layout: Layout
    sharpest: Peak
    picture: Size | None = None

    def placed(self) -> Self:
        assert self.picture
        assert self.canvas
        sides, shifts = self.layout.plan.shape[1:], self.peak.shift
        down, right = (
            (shift - rolled + side / 2) % side - side / 2
            for shift, rolled, side in zip(shifts, self.roll or shifts, sides, strict=True)
        )
        cell = self.canvas.width // sides[1]
        outline = outline_of(self.picture, self.canvas, cell, self.peak.pose, (down, right))
        return replace(self, outline=outline)

    def with_aligned(self, estimate: Tensor, shift: tuple[int, int]) -> Self:
        """Try an estimate (C, H, W) whose pose is undone, but for a shift of whole cells."""
        return self.with_bits(
            self.sharpest, _gathered(estimate, self.layout, shift, self.sharpest.z)
        )

    def misalignment(self, estimate: Tensor, shift: tuple[int, int]) -> tuple[float, float]:
        """How much further down and right the pilot lies in such an estimate, to an eighth of a cell."""
        centred = estimate.roll((1 - shift[0], 1 - shift[1]), dims=(1, 2))
        surface = correlate(centred[None], self.layout.pilot[None], self.layout, 8)[0, 0]
        down, right = divmod(int(surface[:17, :17].abs().argmax()), 17)
        return down / 8 - 1, right / 8 - 1


def _scored(peak: Peak) -> dict[str, Any]:
    return {
        "p_value": p_value_of(peak.log_p),
        "score": -peak.log_p,
        "pose": _pose(peak),
        "peak": peak,
    }


def find_pilot(views: Tensor, key: Key, shape: Shape, fpr: float) -> NoiseEvidence:
    """Look for the key's mark in an estimate of noise that had `shape`.

    The estimate comes as float32 views (V, C, h, w), the keenest first. They must have been made
    without the key, or the p-value does not hold.
    """
    layout = layout_for(key, shape, views.device)
    search = Search(views, layout)
    upright = search.upright()
    found = NoiseEvidence(
        key=key, plan=layout.plan, layout=layout, sharpest=upright, **_scored(upright)
    )
    if found.p_value <= fpr:
        found = found.with_bits(upright, _soft_bits(views[0], layout, upright))
        if found.payload:
            return found
    # A slight turn or crop leaves the pilot visible upright, but not the payload.
    posed = search.posed()
    best = min(upright, *posed, key=lambda peak: peak.log_p)
    sharpest = posed[-1] if p_value_of(posed[-1].log_p) <= fpr else best
    found = replace(found, sharpest=sharpest, **_scored(best))
    for peak in dict.fromkeys([sharpest, best]):
        if found.p_value <= fpr and not found.payload and peak is not upright:
            found = found.with_bits(peak, _soft_bits(views[0], layout, peak))
    return found
