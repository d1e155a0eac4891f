"""The search of one region of a picture, for every key, at every scale that its detectors ask for."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL.Image import Image

from gaussmarker.schemes import registry
from gaussmarker.schemes.detector import Detector
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.keys import Key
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
    """The search of one region. Its detectors and canvases divide its part of the rate equally.

    One key's mark ends the search for that key alone, so the keys' order changes nothing.

    Attributes:
        share, still_share: Its share of the rate for all its still's regions, and their share of `fpr`.
        settled: The keys whose payloads were read from the same picture, in an earlier region.
    """

    region: Region
    scaled: list[ScaledImage]
    fpr: float
    share: float
    still_share: float = 1
    found: dict[Key, list[tuple[Evidence, Image]]] = field(default_factory=dict)
    settled: set[Key] = field(default_factory=set)

    @property
    def searches(self) -> float:
        """How many searches like one of these the whole rate would pay for."""
        return sum(len(each.searches) for each in self.scaled) / (self.share * self.still_share)

    @property
    def picture(self) -> Image:
        """At the largest of its scales."""
        return max((each.picture for each in self.scaled), key=lambda x: x.width * x.height)

    def _is_enough(self, evidence: Evidence) -> bool:
        return decide(evidence, self.fpr, self.searches).marked

    def best(self, key: Key) -> tuple[Evidence, Image]:
        """A mark with its payload, or else the strongest. Of equals, the later has tried more."""

        def rank(evidence: Evidence) -> tuple[bool, float, float]:
            is_whole = bool(evidence.payload) and self._is_enough(evidence)
            return not is_whole, evidence.p_value, -evidence.score

        return min(reversed(self.found[key]), key=lambda each: rank(each[0]))

    def keys_read_at(self, box: Box) -> Iterator[Key]:
        """Those whose payloads it has read from the picture that lies there."""
        for key in self.found:
            best, _ = self.best(key)
            is_there = shared(box, self.region.box_around(best.outline or WHOLE)) > SAME_PLACE
            if is_there and best.payload and self._is_enough(best):
                yield key

    def due(self, turn: int) -> list[tuple[Detector, Size]]:
        """The searches at that scale, if there is one, that could still change a reading."""
        searches = self.scaled[turn].searches if turn < len(self.scaled) else []
        return [each for each in searches if self._is_due(each[0])]

    def _is_due(self, detector: Detector) -> bool:
        if detector.key not in self.found:
            return detector.key not in self.settled
        best, _ = self.best(detector.key)
        return not self._is_enough(best) or (detector.is_second_look and not best.payload)

    def search(self, turn: int, estimate: Any, gate: float) -> None:
        """All searches make their cheapest pass, then their next, until one finds their key's mark.

        A detector of serials goes on to the payload if the p-value is within `gate`.
        """
        picture = self.scaled[turn].picture
        running: deque[tuple[Key, Iterator[Evidence]]] = deque()
        for detector, canvas in self.due(turn):
            has_serials = registry.scheme(detector.key.scheme).has_serials
            rate = (gate if has_serials else self.fpr) / self.searches
            running.append((detector.key, detector.search(estimate, picture, canvas, rate)))
        while running:
            key, passes = running.popleft()
            evidence = next(passes, None)
            if evidence is None:
                continue
            self.found.setdefault(key, []).append((evidence, picture))
            if self._is_enough(evidence):
                running = deque(each for each in running if each[0] != key)
            running.append((key, passes))


def _search_together(regions: Sequence[RegionSearch], gate: float) -> None:
    """Search every region at its first scale in one batch, then those not yet found at their second."""
    for turn in range(max(len(each.scaled) for each in regions)):
        waiting = [each for each in regions if each.due(turn)]
        for detector in dict.fromkeys(each.scaled[turn].estimator for each in waiting):
            due = [each for each in waiting if each.scaled[turn].estimator is detector]
            estimates = deque(detector.estimate([each.scaled[turn].picture for each in due]))
            for each in due:  # An estimate grows as it is searched, so each is then let go.
                each.search(turn, estimates.popleft(), gate)


def search_in_order(pictures: Sequence[Sequence[RegionSearch]], gate: float) -> None:
    """Search the first region of every picture together, then the second, and so on."""
    for index in range(max(map(len, pictures), default=0)):
        remaining = [regions for regions in pictures if index < len(regions)]
        for regions in remaining:
            for earlier in regions[:index]:
                regions[index].settled.update(earlier.keys_read_at(regions[index].region.box))
        _search_together([regions[index] for regions in remaining], gate)
