"""The clip: a video, an animation or a pipeline's frames, read one frame at a time."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from PIL.Image import Image

from gaussmarker._common import files
from gaussmarker._common.pictures import Picture
from gaussmarker.errors import ImageError
from gaussmarker.types import Size

MAX_HOURS, MAX_FRAMES = 4, 1_000_000
ROUNDING = 0.002  # seconds, by which a copy may show a frame later than its source
FULL_SIZE = 2**16  # A side that no frame reaches.


class Frame(NamedTuple):
    """A frame as its decoder gives it, and the seconds between which it is shown."""

    start: float
    end: float
    stored: Any
    is_keyframe: bool = False


class Clip(ABC):
    """Moving pictures. Their times count from the first, never fall, and are within `seconds`.

    Attributes:
        source, kind: Its file and that file's media type, if it has one.
        size: As it is shown.
        count: Of its frames.
    """

    source: files.Content = b""
    kind = ""
    seconds: float
    size: Size
    count: int

    @abstractmethod
    def frames(self, start: float = 0, *, sparse: bool = False) -> Generator[Frame, None, None]:
        """From `start` or earlier. With `sparse`, those that no other is decoded from may be left out."""

    @abstractmethod
    def view(self, frame: Frame, side: int = FULL_SIZE) -> Image:
        """A frame upright and in sRGB, shrunk to that longest side. It has alpha only if it needs it."""

    @abstractmethod
    def picture(self, frame: Frame) -> Picture:
        """A frame with the clip's metadata."""

    @property
    def name(self) -> str | None:
        return str(self.source) if isinstance(self.source, Path) else None

    @cached_property
    def sha256(self) -> str:
        if isinstance(self.source, Path):
            return files.sha256(self.source)
        return hashlib.sha256(self.source).hexdigest()

    def samples(self, rate: float, *, sparse: bool = True) -> Iterator[Frame]:
        """A keyframe, or else the first frame, of each 1 / `rate` of a second. Each lasts until that ends."""
        last = None
        with closing(self.frames(sparse=sparse)) as frames:
            for frame in frames:
                if last and int(frame.start * rate) == int(last.start * rate):
                    if frame.is_keyframe and not last.is_keyframe:
                        last = frame
                    continue
                if last:
                    yield last._replace(end=frame.start)
                last = frame
        if last:
            yield last._replace(end=self.seconds)

    def at(self, time: float) -> Frame:
        """The frame that is shown then."""
        with closing(self.frames(time)) as frames:
            shown = next(frames)
            for frame in frames:
                if frame.start > time:
                    break
                shown = frame
        return shown


def refuse_if_too_long(seconds: float, frames: int) -> None:
    if seconds > 3600 * MAX_HOURS or frames > MAX_FRAMES:
        raise ImageError(f"it is over {MAX_HOURS} hours or {MAX_FRAMES:,} frames long; split it")
