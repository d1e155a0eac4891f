"""Early stopping: a p-value that holds whenever one looks, and the rule for when to stop asking."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np
from scipy import stats

from disco.scoring.inference import Floats, adjust
from disco.scoring.rules import FDR, FUTILE, MAX_SHOTS, TOLERANCE, scenes_needed

T = TypeVar("T")
_SLACK = 1e-9  # Equal ratios, summed in another order, must compare as equal.


def _steps(tolerance: float) -> tuple[float, float]:
    """What a named and an unnamed scene add to the log likelihood ratio.

    The alternative lies 3/8 of the way from the tolerance to all scenes. At the usual 20% that is
    a half, about the least that an audit of 30 scenes reliably finds.
    """
    share = tolerance + 3 / 8 * (1 - tolerance)
    return math.log(share / tolerance), math.log((1 - share) / (1 - tolerance))


def _chance_of_reaching(level: float, scenes: int, shares: Floats, tolerance: float) -> Floats:
    """The chance that the ratio rises by `level` within `scenes`, for each share (S,) named."""
    up, down = _steps(tolerance)
    below = np.ones((1, len(shares)))  # By the number of scenes named so far.
    reached = np.zeros(len(shares))
    for asked in range(1, scenes + 1):
        below = np.pad(below * (1 - shares), ((0, 1), (0, 0))) + np.pad(
            below * shares, ((1, 0), (0, 0))
        )
        named = np.arange(len(below))
        there = named * up + (asked - named) * down >= level - _SLACK
        reached += below[there].sum(0)
        below = below[~there]
    return reached


@lru_cache(2**14)
def _p_of_peak(peak: float, horizon: int, tolerance: float) -> float:
    chance = _chance_of_reaching(peak, horizon, np.array([tolerance]), tolerance)
    return min(1.0, float(chance[0])) if peak > 0 else 1.0


def _ratios(named: Iterable[bool], tolerance: float) -> Iterator[float]:
    up, down = _steps(tolerance)
    hits = 0
    yield 0.0
    for asked, hit in enumerate(named, 1):
        hits += hit
        yield hits * up + (asked - hits) * down


def anytime_p_value(named: Iterable[bool], horizon: int, tolerance: float = TOLERANCE) -> float:
    """The exact chance that guessing lifts the ratio as high at any of `horizon` planned scenes.

    It never rises as scenes are added, and its last value is a p-value. So is every earlier one,
    whatever the reason for stopping there.
    """
    return _p_of_peak(max(_ratios(named, tolerance)), horizon, tolerance)


@lru_cache(2**14)
def _hope(hits: int, asked: int, horizon: int, tolerance: float, fdr: float) -> float:
    """The chance of a p-value within `fdr` by the last scene, if any share was as likely at first."""
    up, down = _steps(tolerance)
    low, high = 0.0, horizon * up
    for _ in range(30):  # The least peak that gives such a p-value.
        middle = (low + high) / 2
        low, high = (
            (low, middle) if _p_of_peak(middle, horizon, tolerance) <= fdr else (middle, high)
        )
    shares = stats.beta.ppf((np.arange(400) + 0.5) / 400, 1 + hits, 1 + asked - hits)
    rise = high - hits * up - (asked - hits) * down
    return (
        float(_chance_of_reaching(rise, horizon - asked, shares, tolerance).mean())
        if rise > 0
        else 1
    )


@dataclass
class _Progress(Generic[T]):
    """One work's scenes so far.

    Attributes:
        named: For each finished scene that counts.
        unsure, aside: How many of those are open, and how many others were wholly set aside.
    """

    scenes: Sequence[Sequence[T]]
    scene: int = 0
    shots: list[str] = field(default_factory=list)
    named: list[bool] = field(default_factory=list)
    unsure: int = 0
    aside: int = 0
    void: bool = False

    def record(self, status: str, named: bool) -> None:
        self.shots.append(status)
        if named or len(self.shots) == min(MAX_SHOTS, len(self.scenes[self.scene])):
            if set(self.shots) != {"set_aside"}:
                self.named.append(named)
                self.unsure += not named and set(self.shots) != {"answered"}
            else:
                self.aside += 1
            self.scene, self.shots = self.scene + 1, []


class Stopper(Generic[T]):
    """Chooses each open work's next frame. `scenes` lists each work's shots, scenes in random order.

    A work is left when the false-discovery step already flags it, and is taken up again if another
    work's loss of its verdict undoes that; or when it is futile, by its own answers alone. So the
    works flagged are those that the same step would flag had none been left for being flagged,
    and its rate holds.
    """

    def __init__(
        self,
        scenes: Mapping[str, Sequence[Sequence[T]]],
        tolerance: float = TOLERANCE,
        fdr: float = FDR,
    ) -> None:
        self._works = {work: _Progress(each) for work, each in scenes.items()}
        self._tolerance, self._fdr = tolerance, fdr

    def next_round(self) -> dict[str, T]:
        """By work; empty once all are done. `record` each one's answer before the next round."""
        p_values = [self._p_value(each) for each in self._works.values()]
        return {
            work: each.scenes[each.scene][len(each.shots)]
            for (work, each), adjusted in zip(self._works.items(), adjust(p_values), strict=True)
            if each.shots or (adjusted > self._fdr and self._is_worth_asking(each))
        }

    def record(self, work: str, status: str, named: bool) -> None:
        """Any status but `answered` leaves the scene open, unless it is named."""
        self._works[work].record(status, named)

    def void(self, work: str) -> None:
        """The model gives this title for unrelated pictures, so no answer can bring a verdict."""
        self._works[work].void = True

    def _p_value(self, work: _Progress[T]) -> float:
        """As the verdict will count it: 1 for a work that is inconclusive as it stands."""
        usable = len(work.scenes) - work.scene + len(work.named)
        if work.void or usable < scenes_needed(self._tolerance, self._fdr):
            return 1.0
        return anytime_p_value(work.named, len(work.scenes), self._tolerance)

    def _is_worth_asking(self, work: _Progress[T]) -> bool:
        hits, horizon = sum(work.named) + work.unsure + work.aside, len(work.scenes)
        return (
            not work.void
            and work.scene < horizon
            and (_hope(hits, work.scene, horizon, self._tolerance, self._fdr) >= FUTILE)
        )
