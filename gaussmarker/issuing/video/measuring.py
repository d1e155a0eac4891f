"""Measure a clip's encoded copy: how much of it shows the mark, and how far it is from its source."""

import math
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from gaussmarker._common.pictures import is_blank, laid_over
from gaussmarker._common.video.clip import ROUNDING, Clip
from gaussmarker.issuing.drafts import Mark
from gaussmarker.schemes.detector import FrameReader
from gaussmarker.verification.video.samples import SAMPLED_SIDE, scaled

RATE = 1e-7
# The rate fits no usual frame rate, so that the samples fall on every kind of frame.
SAMPLES_A_SECOND, MOST_COMPARED = 2.3, 8
# The z of the payload that a frame is to reach by itself. It is read from about 11.
MARGIN = 14
# Of the frames that are not blank, this share must meet the margin.
SOUND_SHARE = 0.9


class Measured(NamedTuple):
    is_read: bool
    meets_margin: bool


def measured(copy: Clip, reader: FrameReader, mark: Mark) -> Measured:
    """The frames before the first second that gives the mark have missed the margin."""
    gauge, sound = None, []
    for _, frames in groupby(
        copy.samples(SAMPLES_A_SECOND, sparse=False), lambda frame: int(frame.start)
    ):
        pictures = [scaled(laid_over(copy.view(frame, SAMPLED_SIDE))) for frame in frames]
        estimates = [reader.estimate(each) for each in pictures if not is_blank(each)]
        if not estimates:
            continue
        if gauge is None:
            found = reader.search(reader.total(estimates), copy.size, RATE, "whole")
            gauge = reader.gauge(found) if found.serial == mark.serial else None
        sound += [gauge is not None and gauge(each) >= MARGIN for each in estimates]
    return Measured(gauge is not None, any(sound) and sum(sound) >= SOUND_SHARE * len(sound))


def psnr(source: Clip, copy: Clip) -> float | None:
    """Of a frame from each of the first seconds, with all that the encoding lost."""
    errors = []
    for old in islice(source.samples(1), MOST_COMPARED):
        new = copy.at(old.start + ROUNDING)
        before, after = map(np.asarray, map(laid_over, (source.view(old), copy.view(new))))
        errors.append(np.square(np.subtract(before, after, dtype=np.float32)).mean())
    return round(10 * math.log10(255**2 / np.mean(errors)), 2) if any(errors) else None
