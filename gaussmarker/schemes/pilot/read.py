"""From an estimate of the initial noise to a reading."""

import math

import torch
from torch import Tensor

from gaussmarker.keys import Key
from gaussmarker.schemes.pilot import polar
from gaussmarker.schemes.pilot.layout import Layout, band_window, layout_for
from gaussmarker.schemes.pilot.payload import Message, unseal
from gaussmarker.schemes.pilot.search import Peak, Search
from gaussmarker.schemes.pilot.warp import unwarp
from gaussmarker.schemes.results import SMALLEST_P, Pose, Reading, Shape

# A reading decodes at three peaks at most, so it tries under 3 * 257 tags. With the shortest tag, of
# 24 bits, a wrong payload passes with a chance under 5e-5.
LIST_SIZES = (1, 256)


def soft_bits(estimate: Tensor, layout: Layout, peak: Peak) -> Tensor:
    """Undo a peak's pose, drop the pilot, and sum each coded bit's cells: (N,), positive for 0."""
    frame = layout.plan.shape[1:]
    down, right = (round(shift) for shift in peak.shift)
    aligned = unwarp(
        estimate,
        (estimate.shape[1], estimate.shape[2]),
        frame,
        estimate.new_tensor([peak.pose]),
        frame,
        offset=(peak.shift[0] - down, peak.shift[1] - right),
        mode="bicubic",
    )[0].roll((-down, -right), dims=(1, 2))
    spectrum = torch.fft.rfft2(aligned)
    spectrum[band_window(layout.plan, estimate.device)] *= layout.pilot == 0
    cells = torch.fft.irfft2(spectrum, s=frame).flatten() * layout.flips * math.copysign(1, peak.z)
    return cells.new_zeros(layout.plan.code_bits).index_add_(0, layout.slots, cells)


def decode(soft: Tensor, key: Key, layout: Layout) -> Message | None:
    """List-decode soft bits (N,), and return the message whose tag holds, if any."""
    plan = layout.plan
    # Beliefs are scaled for the weakest signal that can be decoded, where their scale matters:
    # a payload correlation z with z^2 = 1.5 K, shared among N bits.
    snr = 1.5 * plan.message_bits / plan.code_bits
    unit = soft / soft.square().mean().sqrt().clamp(min=1e-12)
    llr = (2 * math.sqrt(snr * (1 + snr)) * unit).cpu().numpy()
    candidates = (
        bits for paths in LIST_SIZES for bits in polar.decode(llr, plan.message_bits, paths)
    )
    return unseal(key, plan, candidates)


def _pose(peak: Peak) -> Pose:
    angle, zoom, mirror = peak.pose
    rotation = round(180 - (180 - round(math.degrees(angle), 1)) % 360, 1)
    return Pose(rotation_deg=rotation, zoom=round(zoom, 3), mirrored=mirror < 0)


def read(views: Tensor, key: Key, shape: Shape, fpr: float) -> Reading:
    """Look for the key's mark in an estimate of noise that had `shape`.

    The estimate comes as float32 views (V, C, h, w), the keenest first. They must have been made
    without the key, or the p-value does not hold.
    """
    layout = layout_for(key, shape, views.device)
    search = Search(views, layout)

    def marked(peak: Peak) -> bool:
        return _p_value(peak) <= fpr

    def message_at(peak: Peak) -> Message | None:
        return decode(soft_bits(views[0], layout, peak), key, layout)

    best = upright = search.upright()
    message = message_at(upright) if marked(upright) else None
    if message is None:
        # A slight turn or crop leaves the pilot visible upright, but not the payload.
        posed = search.posed()
        best = min(upright, *posed, key=lambda peak: peak.log_p)
        if not marked(best):
            return Reading(marked=False, p_value=_p_value(best), score=-best.log_p)
        untried = dict.fromkeys(peak for peak in (best, posed[-1]) if peak is not upright)
        message = next(filter(None, map(message_at, untried)), None)
    return Reading(
        marked=True,
        p_value=_p_value(best),
        score=-best.log_p,
        basis="payload" if message else "pilot",
        payload=message.payload if message else None,
        serial=message.serial if message else None,
        pose=_pose(best),
        scheme=key.scheme,
        key_id=key.id,
    )


def _p_value(peak: Peak) -> float:
    return max(math.exp(min(peak.log_p, 0)), SMALLEST_P)
