"""The frames of a clip that are read, and the windows that they are added up in. None sees a key."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from PIL import Image
from torch import Tensor

from gaussmarker._common.pictures import Values, is_blank, laid_over
from gaussmarker._common.video.clip import Clip
from gaussmarker.schemes.detector import FrameReader, Poses
from gaussmarker.schemes.known import FRAME
from gaussmarker.types import Box
from gaussmarker.verification.regions.region import Region

SAMPLED_SIDE = 512
# A clip gives about this many samples, unless that is fewer in a second than the least.
SAMPLES, LEAST_RATE = 40, 2
# Up to this rate, the frames that others are decoded from are enough.
SPARSE_RATE = 4
# The seconds of each size of window, and the poses that it is tried in. Memory holds two chunks.
CHUNK = 16
WINDOWS: dict[int, Poses] = {CHUNK: "any", 4: "upright", 1: "whole"}
# The same for the quick look that decides whether a long clip's chunk is worth those.
QUICK_WINDOWS: dict[int, Poses] = {2: "whole", 8: "upright"}
# A bar's levels differ by no more than this, and it takes at least this share of the side.
EVEN, THINNEST_BAR = 12, 0.03
# Bars that have moved by no more pixels of a sample are the same.
SAME_BARS = 3


@dataclass(frozen=True, eq=False)
class Sample:
    """One region of one frame, which stands for the seconds from `start` to `end`."""

    start: float
    end: float
    region: Region
    picture: Image.Image
    reader: FrameReader
    is_keyframe: bool

    @cached_property
    def estimate(self) -> Tensor:
        return self.reader.estimate(self.picture)

    @cached_property
    def quick_estimate(self) -> Tensor:
        return self.reader.estimate(self.picture, quick=True)


def scaled(picture: Image.Image) -> Image.Image:
    """All frames get one size, so that their estimates can be added."""
    return picture.resize((FRAME, FRAME), Image.Resampling.HAMMING)


def _rounded(edges: Values) -> Box:
    left, top, right, bottom = map(round, edges)
    return left, top, right, bottom


def _within_bars(picture: Image.Image) -> Box:
    """Bars lie on both sides, and have the colour of the corner."""
    levels = np.asarray(picture.convert("L"))
    is_drawn = np.abs(levels - np.int16(levels[0, 0])) > EVEN
    bars = []
    for lines in is_drawn.any(0), is_drawn.any(1):
        width = int(min(lines.argmax(), lines[::-1].argmax()))
        bars.append(width if THINNEST_BAR <= width / len(lines) <= 0.4 else 0)
    return bars[0], bars[1], picture.width - bars[0], picture.height - bars[1]


def samples_of(clip: Clip, whole: Region, rate: float, reader: FrameReader) -> Iterator[Sample]:
    """Each sampled frame gives the region, and also what lies within bars that have stayed a while."""
    side, last = round(SAMPLED_SIDE * max(clip.size) / max(whole.size)), (0, 0, 0, 0)
    for frame in clip.samples(rate, sparse=rate <= SPARSE_RATE):
        view = laid_over(clip.view(frame, side))
        zoom = np.tile(np.divide(view.size, clip.size), 2)
        picture = view.crop(_rounded(np.multiply(whole.box, zoom)))
        if is_blank(picture):
            continue
        parts, box = [(whole, picture)], _within_bars(picture)
        if np.abs(np.subtract(box, last)).max() > SAME_BARS:
            last = box
        elif any(last[:2]):
            inner = whole.part(Region.of(_rounded(np.divide(last, zoom))))
            parts.append((inner, picture.crop(last)))
        for region, part in parts:
            yield Sample(frame.start, frame.end, region, scaled(part), reader, frame.is_keyframe)


def in_windows(samples: Sequence[Sample], seconds: float) -> list[list[Sample]]:
    """Each region's samples, in groups of that many seconds."""
    windows = defaultdict(list)
    for each in samples:
        windows[each.region, each.start // seconds].append(each)
    return list(windows.values())


def total_of(samples: Sequence[Sample], *, quick: bool = False) -> Tensor:
    estimates = [each.quick_estimate if quick else each.estimate for each in samples]
    of_keyframes = compress(estimates, (each.is_keyframe for each in samples))
    return samples[0].reader.total(estimates, list(of_keyframes))
