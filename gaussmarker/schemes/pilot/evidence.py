"""What both versions' searches give: a peak of the pilot, and attempts at the payload."""

import math
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
from torch import Tensor

from gaussmarker.schemes.evidence import Codes, Evidence
from gaussmarker.schemes.pilot import signs
from gaussmarker.schemes.pilot.identify import identify
from gaussmarker.schemes.pilot.payload import Coding, Message, code_of, unseal, variety
from gaussmarker.types import SMALLEST_P, Basis

Peak = TypeVar("Peak")

NEEDS_MODEL = (
    "This key may have written version 1 of the mark, so the model may be needed; add --model."
)


def log_p_value(peak: float, hypotheses: float) -> float:
    """Bound the chance that an image unrelated to the key peaks this high.

    A correlation is a sum of a_k cos(φ_k) with fixed a_k and the key's uniform phases φ_k. Divided
    by its standard deviation it is sub-Gaussian, so
    P(max |z| >= peak) <= 2 * hypotheses * exp(-peak**2 / 2). The bound may exceed 1.
    """
    return math.log(2 * hypotheses) - peak**2 / 2


def p_value_of(log_p: float) -> float:
    return max(math.exp(min(log_p, 0)), SMALLEST_P)


@dataclass(frozen=True, kw_only=True, repr=False)
class PilotEvidence(Evidence, Generic[Peak]):
    """What the search for one key's pilot saw. Its score is minus the log of its p-value.

    Attributes:
        peak: Where the payload was read, or else the peak that sets the p-value.
        attempts: Each attempt at the payload: its peak, and its soft bits (N,).
        roll: How far down and right the payload says that the cells were rolled.
    """

    basis: Basis = "pilot"
    plan: Coding
    peak: Peak
    attempts: tuple[tuple[Peak, Tensor], ...] = ()
    roll: tuple[int, int] | None = None

    def score_among(self, searches: float) -> float:
        return self.score - math.log(searches)

    def identify(self, listed: Codes) -> tuple[Self, float] | None:
        """Every code is a candidate at every attempt, and all are counted."""
        if not self.attempts:
            return None
        if not len(codes := listed(self.key.id, self.canvas, self.plan.message_bits // 8)):
            return None
        tries = [(*identify(soft, codes), peak) for peak, soft in self.attempts]
        row, log_p, peak = min(tries, key=lambda found: found[1])
        message = unseal(self.key, self.plan, [np.unpackbits(codes[row])])
        p_value = p_value_of(log_p + math.log(len(tries)))
        return (self._with_message(message, peak).placed(), p_value) if message else None

    def with_bits(self, peak: Peak, soft: Tensor) -> Self:
        """Make another attempt at the payload."""
        tried = replace(self, attempts=(*self.attempts, (peak, soft)))
        message = signs.decode(soft, self.key, self.plan)
        return tried._with_message(message, peak) if message else tried

    def placed(self) -> Self:
        """Give it an outline. The pilot's shift is a roll plus a crop, and the payload parts them."""
        raise NotImplementedError

    def _with_message(self, message: Message, peak: Peak) -> Self:
        code, roll = code_of(self.key, self.plan, message), variety(self.key, self.plan, message)[0]
        return replace(
            self, payload=message.payload, serial=message.serial, code=code, roll=roll, peak=peak
        )
