"""A quick trial of the mark on the user's own model and settings."""

import time
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np

from gaussmarker._common import edits
from gaussmarker._common.progress import Track, untracked
from gaussmarker.generation.batches import counted
from gaussmarker.generation.marker import Marker
from gaussmarker.types import Outcome, Size, Trial
from gaussmarker.verification.decide import false_positive_rate

EDITS = {
    "none": edits.clean(),
    "JPEG 75": edits.compress("JPEG", 75),
    "off-centre crop to 75%": edits.crop(0.75, corner=True),
    "rotated 15°": edits.rotate(15),
    "mirrored": edits.mirror(),
    "resized to 75%": edits.resize(0.75),
}


@dataclass(frozen=True)
class Checkup:
    """`trials` begin with the untouched images. `seconds` is the time to verify one of those."""

    fpr: float
    size: Size
    seconds: float
    trials: list[Trial]

    @property
    def works(self) -> bool:
        """Whether every untouched image was found, with its payload if the scheme reads one."""
        clean = self.trials[0]
        return clean.found == clean.payloads == clean.images

    @property
    def weak_under(self) -> list[str]:
        return [trial.edit for trial in self.trials[1:] if trial.found < trial.images]


def check(
    marker: Marker,
    *,
    count: int = 4,
    fpr: float | None = None,
    track: Track = untracked,
    **request: Any,
) -> Checkup:
    """Mark `count` images, edit them, and verify. Other keywords go to `Marker.generate`."""
    rate = false_positive_rate(fpr, marker.key)
    if marker.key.payload_bits:
        request.setdefault("payload", b"\x01")
    made = [marker.generate(**request) for _ in track(range(counted(count)), "Generating", count)]
    size = Size(*made[0].images[0].size)
    draws, trials, times = np.random.default_rng(0), [], []
    for name, edit in track(EDITS.items(), "Editing and verifying", len(EDITS)):
        outcomes = []
        for each in made:
            edited, start = edit(each.images[0], draws), time.perf_counter()
            reading = marker.verify(edited, fpr=rate, sizes=[size])
            times.append(time.perf_counter() - start)
            is_whole = reading.basis == "score" or reading.payload == each.payloads[0]
            outcomes.append(Outcome(reading.marked, is_whole, reading.p_value))
        trials.append(Trial.of(name, outcomes, rate))
    return Checkup(rate, size, median(times[:count]), trials)
