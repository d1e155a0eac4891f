"""A change for every frame of a clip. It is worked out for some, and blended for those between."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from gaussmarker._common.pictures import Values, laid_over
from gaussmarker._common.video.clip import Clip, Frame
from gaussmarker.ledger.fingerprint import Moments

LONGEST_BLEND = 6  # frames
GLANCE_SIDE = 32
# In mean levels of a glance: a step from one frame to the next that is a cut, and how far a scene
# may move within a blend.
CUT, MOVED = 28, 18
# A scene is still while no place of its glance has changed by more levels.
STILL = 3


@dataclass
class Blender:
    """A clip's changed frames, to be iterated once. `moments` then holds what it showed."""

    clip: Clip
    change_of: Callable[[Frame], Values]
    moments: Moments = field(default_factory=Moments)
    _held: list[Frame] = field(default_factory=list)
    # The glance and the change that the held frames are blended from.
    _start: tuple[Values, Values] | None = None

    def __iter__(self) -> Iterator[tuple[Frame, Values]]:
        last: Values = np.zeros(())
        for frame in self.clip.frames():
            view = self.clip.view(frame, 4 * GLANCE_SIDE)
            self.moments.add(view)
            small = laid_over(view).resize((GLANCE_SIDE, GLANCE_SIDE), Image.Resampling.BOX)
            glance = np.asarray(small, np.float32)
            if np.abs(glance - last).mean() > CUT:
                yield from self._blended(last)
                self._start = None
            self._held.append(frame)
            has_moved = self._start is None or np.abs(glance - self._start[0]).mean() > MOVED
            if has_moved or len(self._held) == LONGEST_BLEND:
                yield from self._blended(glance)
            last = glance
        yield from self._blended(last)

    def _blended(self, glance: Values) -> Iterator[tuple[Frame, Values]]:
        """The held frames, of which the last has this glance."""
        held, self._held, start = self._held, [], self._start
        if not held:
            return
        if self._start is None or np.abs(glance - self._start[0]).max() > STILL:
            self._start = glance, self.change_of(held[-1])
        first, last = (start or self._start)[1], self._start[1]
        for number, frame in enumerate(held, start=1):
            yield frame, first + (last - first) * (number / len(held))
