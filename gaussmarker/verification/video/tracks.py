"""The track: one mark in one pose, followed through a clip's samples to the spans that hold it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from PIL.Image import Image
from torch import Tensor

from gaussmarker.schemes.evidence import Evidence
from gaussmarker.verification.regions.region import Region
from gaussmarker.verification.video.samples import Sample, in_windows, total_of

# A sample holds a mark at the first z, or at the second if all of its second reaches the first.
CLEAR_Z, FAINT_Z = 4, 1.5
# Chance does not reach this z. Each span but a mark's strongest needs it.
SURE_Z = 6.5
LONGEST_GAP = 1.5  # seconds within a span
# A span keeps a picture each second, or after this share of its length so far.
PICTURE_STEP, PICTURE_SIDE = 1 / 16, 96


class Finding(NamedTuple):
    """The evidence of one window. The whole rate would pay for `searches` like it."""

    evidence: Evidence
    searches: float
    window: Sequence[Sample]

    @property
    def rank(self) -> tuple[bool, float]:
        """The best is the least."""
        return not self.evidence.payload, self.evidence.p_value * self.searches


@dataclass
class Span:
    """Seconds that hold a mark, its highest z in them, and some of their pictures, by time."""

    start: float
    end: float
    z: float = 0
    pictures: dict[float, Image] = field(default_factory=dict)

    def add(self, sample: Sample, z: float) -> None:
        self.end, self.z = sample.end, max(self.z, z)
        step = max(1, PICTURE_STEP * (sample.start - self.start))
        if not self.pictures or sample.start >= max(self.pictures) + step:
            self.pictures[sample.start] = sample.picture.resize((PICTURE_SIDE, PICTURE_SIDE))


@dataclass
class Track:
    best: Finding
    gauge: Callable[[Tensor], float]
    _spans: list[Span] = field(default_factory=list)
    _followed: float = -1

    @property
    def region(self) -> Region:
        return self.best.window[0].region

    @property
    def end(self) -> float:
        """When it was last seen."""
        return max([self.best.window[-1].end, *(each.end for each in self._spans[-1:])])

    def explains(self, finding: Finding) -> bool:
        own, other = self.best.evidence, finding.evidence
        if own.key != other.key or self.region != finding.window[0].region:
            return False
        if own.payload and other.payload and own.serial != other.serial:
            return False
        return finding.window is self.best.window or self.gauge(total_of(finding.window)) >= CLEAR_Z

    def follow(self, samples: Sequence[Sample]) -> None:
        """Through those of the samples that it has not seen."""
        new = [x for x in samples if x.region == self.region and x.start > self._followed]
        for second in in_windows(new, 1):
            together, self._followed = self.gauge(total_of(second)), second[-1].start
            for sample in second if together >= FAINT_Z else ():
                z = self.gauge(sample.estimate)
                if z >= (FAINT_Z if together >= CLEAR_Z else CLEAR_Z):
                    if not self._spans or sample.start - self._spans[-1].end > LONGEST_GAP:
                        self._spans.append(Span(sample.start, sample.end))
                    self._spans[-1].add(sample, max(z, together))

    def spans(self) -> Iterator[Span]:
        """A mark that no one second shows is given the window that it was found in."""
        if not self._spans:
            whole = Span(self.best.window[0].start, 0)
            for sample in self.best.window:
                whole.add(sample, 0)
            yield whole
        least = min([SURE_Z, max((each.z for each in self._spans), default=0)])
        yield from (each for each in self._spans if each.z >= least)
