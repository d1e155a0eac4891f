"""The choice of a picture's change: the least that meets the margin, and never one that is seen."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker._common.pictures import Values, laid_over
from gaussmarker._common.pixels import to_levels
from gaussmarker.schemes.change import Change, Mark, applied
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.payload import Message
from gaussmarker.schemes.pilot.restorers import PAIR_KIND
from gaussmarker.schemes.pilot.v2.pixels import margin
from gaussmarker.schemes.pilot.v2.pixels.embedder import load_embedder
from gaussmarker.schemes.pilot.v2.pixels.host import Host, as_seen
from gaussmarker.schemes.pilot.v2.pixels.margin import Trials
from gaussmarker.schemes.pilot.v2.pixels.meter import Meter
from gaussmarker.schemes.pilot.v2.reading.restorer import (
    SHIPPED_PAIR,
    FieldRestorer,
    load_for_pixels,
)

# In the eye's units: the change that is measured, and the most that an aim may call for.
TRIAL_VISIBILITY, AIM_VISIBILITY = 0.62, 0.9
# The hard limits, which no strength passes. The second is a root mean square, of about 41 dB.
MOST_VISIBILITY, MOST_LEVELS = 0.95, 2.2
# The least share of the measured change that is used. Rounding and codecs eat a fainter one.
LEAST_SHARE = 0.3
# An aim, or a part of the margin, is given up if it would take more than this many times its limit.
AIM_REACH, MARGIN_REACH = 1.3, 2
# Scores are foretold from one measurement, so the margin is overshot by this much.
SPARE = 1.1
# If the file's own codec takes too much, the next change is this much stronger.
RAISE = 1.3
# A video's frames have the first at strength 1, and never more than the second.
FRAME_VISIBILITY, MOST_FRAME_VISIBILITY = 0.72, 0.88
# A video's codec takes fine detail and colour first. So a frame's change gains this many times a blur
# of itself, and this share of its brightness.
BLUR_SIGMA, BLUR_GAIN, BRIGHTNESS_GAIN = 1.4, 4, 0.35
# About the z that whitening finds of a new pilot.
USUAL_Z = 20


def pair_for(choice: RestorerChoice) -> Path:
    """The user's file if it holds an embedder, and else the one that ships."""
    if choice and weights.kind_of(Path(choice)) == PAIR_KIND:
        return Path(choice)
    return weights.shipped(SHIPPED_PAIR)


def trials_for(seen: Image, key: Key, mark: Mark, restorer: FieldRestorer | None) -> Trials:
    """A model may draw its noise inverted. The detector reads that too, so it is taken as it is."""
    assert mark.serial
    message = Message.of(key, mark.payload, mark.serial)
    trials = Trials(seen, Meter(key, message), restorer)
    if mark.in_noise and trials.scores("clean", False).pilot <= -margin.LEAST_RIVAL:
        return Trials(seen, Meter(key, message, is_inverted=True), restorer)
    return trials


def meets_margin(shown: Image, key: Key, mark: Mark, pair: Path) -> bool:
    """A mark in the noise must do so by whitening, since the restorer for the pixels is dearer."""
    restorer = None if mark.in_noise else load_for_pixels(pair)
    return trials_for(as_seen(shown), key, mark, restorer).meets_margin()


class _Picture:
    """One picture on its way to being marked."""

    def __init__(self, picture: Image, key: Key, mark: Mark, pair: Path) -> None:
        self._seen, self._restorer = as_seen(picture), load_for_pixels(pair)
        self._before = trials_for(laid_over(self._seen), key, mark, self._restorer)
        self._meter, self._in_noise = self._before.meter, mark.in_noise
        self.host = Host.of(self._seen)

    def wanted_field(self) -> Tensor:
        """The new mark, less as much of a parent's pilot as would about cancel it."""
        if not self._before.has_rival:
            return self._meter.field
        rival = self._before.rival()
        return self._meter.field - min(1, rival.z / USUAL_Z) * rival.field

    def _most(self, change: Tensor) -> float:
        """The multiple of a change that reaches a hard limit. Its cost is nearly in proportion."""
        share = MOST_VISIBILITY / TRIAL_VISIBILITY
        for _ in range(2):
            cost = self.host.cost(share * change, MOST_VISIBILITY / MOST_LEVELS)
            share *= MOST_VISIBILITY / max(float(cost), 0.01)
        return share

    def changes(self, pattern: Tensor, strength: float) -> Iterator[Change]:
        """Measure one change, and scale it to what the margin and the aims need."""
        trial = pattern * TRIAL_VISIBILITY / self.host.cost(pattern)
        marked = laid_over(applied(self._seen, to_levels(trial)[0]))
        wanted, needed = self._shares(Trials(marked, self._meter, self._restorer), strength)
        most = self._most(trial)
        within_reach = [SPARE * each for each in needed if each <= MARGIN_REACH * most]
        share = strength * max([wanted, *within_reach])
        for each in share, RAISE * share, most:
            yield Change(
                to_levels(min(each, most) * trial)[0], min(each, most) >= SPARE * max(needed)
            )
            if each >= most:
                return

    def _shares(self, after: Trials, strength: float) -> tuple[float, list[float]]:
        """The multiple of the measured change that the aims call for, and those for the margin."""
        before = self._before if self._in_noise else None
        wanted, most = LEAST_SHARE, AIM_VISIBILITY / TRIAL_VISIBILITY
        for aim in margin.AIMS:
            share = margin.share_for(aim, before, after, wanted)
            if share <= AIM_REACH * most:
                wanted = max(wanted, min(share, most))
        if before is None and wanted < 1:
            wanted = math.sqrt(wanted)  # A codec takes a larger part of a fainter change.
        enough = min(wanted, strength * wanted)
        needed = [margin.share_for(need, before, after, enough) for need in margin.MARGIN]
        if self._before.has_rival:
            needed.append(margin.share_to_reach(margin.LEAD, self._before.lead, after.lead))
        return wanted, needed


def frame_change(
    frame: Image, key: Key, mark: Mark, strength: float, device: torch.device, pair: Path
) -> Values:
    draft = _Picture(frame, key, mark, pair)
    host, field = Host.batch([draft.host], device), draft.wanted_field()[None].to(device)
    pattern = load_embedder(pair, device)(host, field).cpu()
    blurred = np.array([cv2.GaussianBlur(each, (0, 0), BLUR_SIGMA) for each in pattern[0].numpy()])
    pattern = pattern + BLUR_GAIN * torch.from_numpy(blurred)
    pattern = pattern + BRIGHTNESS_GAIN * pattern.mean(1, keepdim=True)
    visibility = min(strength * FRAME_VISIBILITY, MOST_FRAME_VISIBILITY)
    return to_levels(pattern * visibility / draft.host.cost(pattern))[0]


def changes(
    pictures: Sequence[Image],
    key: Key,
    marks: Sequence[Mark],
    strength: float,
    device: torch.device,
    pair: Path,
) -> list[Iterator[Change]]:
    """The embedder runs once for them all, on the device. Measuring is light, and stays on the CPU."""
    drafts = [_Picture(each, key, mark, pair) for each, mark in zip(pictures, marks, strict=True)]
    if not drafts:
        return []
    hosts = Host.batch([each.host for each in drafts], device)
    fields = torch.stack([each.wanted_field() for each in drafts]).to(device)
    patterns = load_embedder(pair, device)(hosts, fields).cpu().split(1)
    return [each.changes(pattern, strength) for each, pattern in zip(drafts, patterns, strict=True)]
