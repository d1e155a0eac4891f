"""When a video's pictures are shown, by their own timestamps and not by the file's headers."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from gaussmarker._common.video.stream import REORDERED, Packet, PictureStream

GAP = 10.0  # seconds with no picture, from which the clock is taken to have jumped
SPARSEST_KEYFRAMES = 30.0  # seconds; seeking that lands further off may have met a jump
_PROBES = 32
_INDEX_ENTRY = 32  # bytes for each picture, which a container may keep at its end


class Jump(NamedTuple):
    """From the packet with this number, `shift` seconds are added, which brings it to `time`."""

    packet: int
    time: float
    shift: float


@dataclass
class Timeline:
    """A clock that starts at the first picture and runs on steadily where the file's jumps.

    Attributes:
        origin: The first picture's time on the file's clock.
        keyframes: Each one's time and packet number, if all packets were read.
        longest_wait: Between two pictures, in seconds. More than that is a jump.
        reach: The share of the file's bytes that come before the end of the pictures.
        seeks, skips: Whether readers may seek, and whether they may start at any keyframe.
    """

    origin: float
    seconds: float = 0
    jumps: list[Jump] = field(default_factory=list)
    keyframes: list[tuple[float, int]] = field(default_factory=list)
    longest_wait: float = GAP
    reach: float = 1
    is_joinable: bool = False
    seeks: bool = True
    skips: bool = True

    def as_played(self, time: float) -> float:
        """A player waits through a gap, but in a format whose clock may jump."""
        before = bisect_right(self.jumps, time, key=lambda jump: jump.time)
        shift = self.jumps[before - 1].shift if before and not self.is_joinable else 0
        return time - shift if shift < GAP else time  # A clock that starts again counts on.

    @property
    def paused(self) -> float:
        """The seconds that a player would spend in gaps."""
        return 0 if self.is_joinable else -min([0, *(jump.shift for jump in self.jumps)])


class _Stamp(NamedTuple):
    number: int
    shown: float
    decoded: int | None  # in ticks
    is_keyframe: bool


def measure(path: Path, origin: float) -> Timeline:
    """Seek to the last picture. If the clock may jump on the way, read every packet instead."""
    with PictureStream(path, origin) as pictures:
        if not pictures.is_joinable and (last := pictures.keyframe_before(pictures.stated_end())):
            offset, start = last
            tail = _traced(pictures, pictures.packets_after(offset), start)
            if not tail.jumps and _is_steady(pictures, tail.seconds):
                return replace(tail, keyframes=[])
    with PictureStream(path, origin) as pictures:
        return _traced(pictures, pictures.packets(), 0)


def _is_steady(pictures: PictureStream, seconds: float) -> bool:
    """Whether seeks to rising times land near them, and ever further into the file."""
    positions = []
    for time in np.linspace(0, seconds, _PROBES).tolist():
        found = pictures.keyframe_before(time)
        if not found or abs(time - found[1]) > SPARSEST_KEYFRAMES:
            return False
        positions += [next((each.pos or 0 for each in pictures.packets_after(found[0])), 0)]
    return positions == sorted(positions)


def _traced(pictures: PictureStream, packets: Iterable[Packet], start: float) -> Timeline:
    """Follow the clock through `packets`, of which the first is due at `start`."""
    stamps, position = [], None
    for number, packet in enumerate(packets):
        position = None if packet.pos is None else packet.pos + packet.size
        if not packet.is_discard and (time := pictures.time(packet)) is not None:
            stamps.append(_Stamp(number, time, packet.dts, packet.is_keyframe))
    steps = [b - a for a, b in pairwise(sorted({stamp.shown for stamp in stamps[:1000]}))]
    step = median(steps) if len(steps) > 2 else 1 / float(pictures.stream.guessed_rate or 25)
    line = Timeline(pictures.origin, is_joinable=pictures.is_joinable)
    line.longest_wait = max(GAP, REORDERED * step)
    latest, shift, previous = start - step, 0.0, None
    for stamp in stamps:
        is_far = abs(stamp.shown + shift - latest) > line.longest_wait
        if is_far or (previous and _starts_again(previous, stamp)):
            shift = latest + step - stamp.shown
            line.jumps.append(Jump(stamp.number, latest + step, shift))
        if stamp.is_keyframe:
            line.keyframes.append((stamp.shown + shift, stamp.number))
        latest, previous = max(latest, stamp.shown + shift), stamp
    line.seconds, line.seeks = latest + min(step, GAP), not line.jumps
    # An MP4 lists all its pictures, and may store them anywhere.
    if position and not pictures.container.format.name.startswith("mov"):
        index = _INDEX_ENTRY * line.seconds / step
        line.reach = min(1, (position + index) / pictures.size)
    return line


def _starts_again(previous: _Stamp, stamp: _Stamp) -> bool:
    """A step back too small to tell from the reordering of pictures, or a clock that stands."""
    if (previous.shown, previous.decoded) == (stamp.shown, stamp.decoded):
        return True
    if previous.decoded is None or stamp.decoded is None:
        return False
    return stamp.is_keyframe and stamp.decoded < previous.decoded
