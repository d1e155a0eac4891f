"""From peaks of the pilot to a payload, and to evidence."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import torch
from torch import Tensor

from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.evidence import PilotEvidence, p_value_of
from gaussmarker.schemes.pilot.signs import LIST_SIZES, gather_bits
from gaussmarker.schemes.pilot.v2.layout import GRID, INNER_BAND, PLANES, Layout, half_plane
from gaussmarker.schemes.pilot.v2.reading import poses
from gaussmarker.schemes.pilot.v2.reading.search import (
    MIDDLE_REACH,
    POSED_SHARE,
    SWEEP_KEPT,
    Peak,
    Template,
    View,
)
from gaussmarker.schemes.pilot.v2.reading.spectrum import centred, waves
from gaussmarker.types import Size

# The share of the false-positive rate that goes to a pilot and a valid tag together.
TAG_SHARE = 0.2
# Each plane's survival is measured out to these frequencies in turn.
RINGS = torch.tensor([INNER_BAND[1], MIDDLE_REACH, 47])

template_for = lru_cache(maxsize=64)(Template)


def soft_bits(peak: Peak, layout: Layout) -> Tensor:
    """Undo a peak's pose and shift, and sum each coded bit's cells: (N,), positive for 0.

    Each ring of each plane is weighed by how well its own pilots came through, which leaves out
    what small noise never had, and what grey, a blur or a codec has taken.
    """

    def aligned(cells: Tensor) -> tuple[Tensor, Tensor]:
        undone = (
            waves(cells, peak.shift)[:, None] * centred(cells).conj() * math.copysign(1, peak.z)
        )
        ring = torch.bucketize(cells.abs().amax(1), RINGS)
        return peak.spectrum.at(peak.pose[None], cells)[0] * undone, ring

    seen, ring = aligned(layout.cells)
    terms = torch.stack([(seen * layout.pilot.conj()).real, seen.abs() ** 2 / 2], dim=2)
    agreement, variance = (
        torch.zeros(len(RINGS) + 1, PLANES, 2).index_add_(0, ring, terms).unbind(2)
    )
    agreement, variance = agreement.clamp(min=0), variance.clamp(min=1e-9)
    # The matched filter, shrunk towards 0 where chance could explain the agreement.
    weights = agreement / variance * agreement**2 / (agreement**2 + variance)
    seen, ring = aligned(half_plane())
    spectrum = seen.new_zeros(PLANES, GRID, GRID)
    spectrum[:, *half_plane().T] = (seen * weights[ring]).T
    spectrum[:, *layout.cells.T] = 0
    return gather_bits(torch.fft.ifft2(spectrum).real, layout)


def tag_log_p(layout: Layout, attempts: int) -> float:
    """The chance that any tag of an unrelated image holds. It is independent of the pilot."""
    return math.log(attempts * sum(LIST_SIZES) / 256**layout.plan.tag_bytes)


@dataclass(frozen=True, kw_only=True, repr=False)
class FieldEvidence(PilotEvidence[Peak]):
    version: int = 2
    picture: Size

    def placed(self) -> Self:
        shift, pose = self.peak.shift, self.peak.pose
        offset = torch.tensor(self.roll) / GRID - shift if self.roll else torch.zeros(2)
        outline = poses.outline_of(pose, (offset + 0.5) % 1 - 0.5)
        return replace(self, outline=outline, pose=poses.described(pose, self.picture))


class Pass(NamedTuple):
    """One pass of a search.

    Attributes:
        peaks: Makes the pass, and gives its peaks from coarse to fine.
        share: The part of one estimate's false-positive rate that their own bounds assume.
    """

    peaks: Callable[[], list[Peak]]
    share: float


def whole_pass(view: Callable[[], View], template: Template) -> Pass:
    return Pass(lambda: [view().whole(template)], 1 - POSED_SHARE)


def posed_pass(
    view: Callable[[], View],
    template: Template,
    grid: Callable[[], poses.PoseGrid],
    kept: int = SWEEP_KEPT,
) -> Pass:
    """Neither the view nor the grid is made unless the pass is."""
    return Pass(lambda: view().posed(template, grid(), kept), POSED_SHARE)


def read(
    passes: Sequence[Pass], key: Key, layout: Layout, picture: Size, fpr: float, layouts: int = 1
) -> Iterator[FieldEvidence]:
    """Yield the evidence so far after each pass of a search, until the payload is read.

    Every pass is counted, made or not, and so is each of the `layouts` that this one was chosen from.
    """
    found, pilot_log_p = None, math.inf
    count = layouts * sum(each.share for each in passes)
    for each in passes:
        peaks = each.peaks()
        best = min(peaks, key=lambda peak: peak.log_p)
        log_p = best.log_p + math.log(count)
        if found is None:
            found = FieldEvidence(
                key=key, plan=layout.plan, picture=picture, peak=best, p_value=1, score=0
            )
        elif log_p < pilot_log_p:
            found = replace(found, peak=best)
        pilot_log_p = min(pilot_log_p, log_p)
        with_tag = pilot_log_p + tag_log_p(layout, len(passes)) - math.log(TAG_SHARE)
        if log_p < 0 and with_tag <= math.log(fpr):
            found = found.with_bits(peaks[-1], soft_bits(peaks[-1], layout))
        log_p = with_tag if found.payload else pilot_log_p - math.log(1 - TAG_SHARE)
        yield replace(found, p_value=p_value_of(log_p), score=-log_p).placed()
        if found.payload:
            return
