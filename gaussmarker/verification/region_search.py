"""The search of one region of a file, at every scale that its detectors ask for."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL.Image import Image

from gaussmarker.schemes import registry
from gaussmarker.schemes.detector import Detector
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.types import Box, Size
from gaussmarker.verification.decide import decide
from gaussmarker.verification.regions.region import SAME_PLACE, WHOLE, Region, shared


@dataclass(frozen=True)
class ScaledImage:
    """A picture at one scale. It takes one estimate, which serves all its detectors and canvases."""

    picture: Image
    searches: list[tuple[Detector, Size]]

    @property
    def estimator(self) -> Detector:
        return self.searches[0][0]


@dataclass
class RegionSearch:
    """The search of one region. Its detectors and canvases divide its `share` of the rate equally."""

    region: Region
    scaled: list[ScaledImage]
    fpr: float
    share: float
    found: list[tuple[Evidence, Image]] = field(default_factory=list)

    @property
    def searches(self) -> float:
        """How many searches like one of these the whole rate would pay for."""
        return sum(len(each.searches) for each in self.scaled) / self.share

    def _is_enough(self, evidence: Evidence) -> bool:
        return decide(evidence, self.fpr, self.searches).marked

    @property
    def best(self) -> tuple[Evidence, Image]:
        """A mark with its payload, or else the strongest. Of equals, the later has tried more."""

        def rank(evidence: Evidence) -> tuple[bool, float, float]:
            is_whole = bool(evidence.payload) and self._is_enough(evidence)
            return not is_whole, evidence.p_value, -evidence.score

        return min(reversed(self.found), key=lambda each: rank(each[0]))

    def has_read(self, box: Box) -> bool:
        """Whether it has read a payload from the picture that lies there."""
        if not self.found or not ((best := self.best[0]).payload and self._is_enough(best)):
            return False
        return shared(box, self.region.box_around(best.outline or WHOLE)) > SAME_PLACE

    def is_due(self, turn: int) -> bool:
        """Whether there is such a scale, and it could still change the reading."""
        if turn >= len(self.scaled):
            return False
        if not self.found or not self._is_enough(best := self.best[0]):
            return True
        detector = self.scaled[turn].estimator
        return detector.is_second_look and not best.payload

    def search(self, scaled: ScaledImage, estimate: Any, gate: float) -> None:
        """All searches make their cheapest pass, then their next, until one of them finds a mark.

        A detector of serials goes on to the payload if the p-value is within `gate`.
        """
        running: deque[Iterator[Evidence]] = deque()
        for detector, canvas in scaled.searches:
            has_serials = registry.scheme(detector.key.scheme).has_serials
            rate = (gate if has_serials else self.fpr) / self.searches
            running.append(detector.search(estimate, scaled.picture, canvas, rate))
        while running:
            passes = running.popleft()
            if evidence := next(passes, None):
                self.found.append((evidence, scaled.picture))
                if self._is_enough(evidence):
                    running.clear()
                running.append(passes)


def search_together(regions: Sequence[RegionSearch], gate: float) -> None:
    """Search every region at its first scale in one batch, then those not yet found at their second."""
    for turn in range(max((len(each.scaled) for each in regions), default=0)):
        waiting = [each for each in regions if each.is_due(turn)]
        for detector in dict.fromkeys(each.scaled[turn].estimator for each in waiting):
            due = [each for each in waiting if each.scaled[turn].estimator is detector]
            estimates = deque(detector.estimate([each.scaled[turn].picture for each in due]))
            for each in due:  # An estimate grows as it is searched, so each is then let go.
                each.search(each.scaled[turn], estimates.popleft(), gate)
