"""A video file. Its times are seconds from its first picture, on the clock of its `Timeline`."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from disco.frames.readers import Astray, SeekingReader, Shown, StraightReader
from disco.frames.timeline import Timeline, measure
from gaussmarker._common.video.stream import PictureStream
from gaussmarker.errors import UserError

_SPOT_CHECKS = 8


class Video:
    """Give the `timeline` of an earlier opening, if any: measuring may read the whole file."""

    def __init__(self, path: Path, timeline: Timeline | None = None) -> None:
        self.path, self._known = path, timeline
        self._scout = PictureStream(path)
        self._scout.origin = timeline.origin if timeline else self._scout.first_time()
        self.stream = self._scout.stream

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._scout.container.close()

    @cached_property
    def timeline(self) -> Timeline:
        return self._known or measure(self.path, self._scout.origin)

    @property
    def seconds(self) -> float:
        return self.timeline.seconds

    def refusal(self, cause: str) -> UserError:
        return self._scout.refusal(cause)

    def check(self) -> None:
        """Refuse a file that ends before it says it does, or whose keyframes do not decode."""
        self._scout.refuse_if_cut_off()
        stated = self._scout.stated_end()
        times = np.linspace(0, max(stated, 0), _SPOT_CHECKS, endpoint=False).tolist()
        # What seeking cannot reach is left to the survey, which reads it another way.
        with self._reopened() as pictures, suppress(Astray):
            reader = SeekingReader(pictures, Timeline(pictures.origin), self._scout)
            if sum(reader.at(time, math.inf) is None for time in times) > 1:
                raise self.refusal("its pictures are damaged or encrypted; get a playable copy")

    def frames(self, times: Iterable[float], slack: float = 0) -> Iterator[Shown | None]:
        """For each of the rising `times`, the first frame from then on and its true time.

        A frame up to `slack` earlier will do, which mostly is a keyframe and saves decoding.
        Past the end the last frame repeats. None stands for a damaged spot.
        """
        line, waiting = self.timeline, list(times)[::-1]
        if self.stream.format and self.stream.format.has_palette:
            line.seeks = line.skips = False  # A palette is stored only where it changes.
        while waiting:
            with self._reopened() as pictures:
                reader = (
                    SeekingReader(pictures, line, self._scout)
                    if line.seeks
                    else StraightReader(pictures, line)
                )
                try:
                    while waiting:
                        yield reader.at(waiting[-1], slack)
                        waiting.pop()
                except Astray:
                    line.seeks = line.skips = False

    def _reopened(self) -> PictureStream:
        return PictureStream(self.path, self._scout.origin)
