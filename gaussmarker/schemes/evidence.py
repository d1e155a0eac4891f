"""Evidence: what a search for a mark saw, before any verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gaussmarker.schemes.keys import Key
from gaussmarker.types import Basis, Outline, Pose, Size

# A ledger's codes for a key's id, an image's size or any, and a length in bytes.
Codes = Callable[[str, Size | None, int], NDArray[np.uint8]]


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What one search for one key's mark saw. It is no verdict: `decide` gives those.

    Attributes:
        p_value: For this search alone. Other fields are as in `Reading`.
        basis: What the mark rests on where no payload was read.
        code: How the ledger lists the payload and serial.
        canvas: The size that the image was generated at, if the search assumed one.
    """

    key: Key
    p_value: float
    score: float
    version: int = 1
    basis: Basis = "score"
    payload: bytes | None = None
    serial: bytes | None = None
    code: bytes = field(default=b"", repr=False)
    pose: Pose | None = None
    outline: Outline | None = None
    canvas: Size | None = None
    bit_accuracy: float | None = None
    ring_score: float | None = None

    def score_among(self, searches: float) -> float:
        """The score, once it is known to be the best of this many searches."""
        return self.score

    def identify(self, listed: Codes) -> tuple[Self, float] | None:
        """The same with the likeliest of a ledger's codes as its payload, and that one's p-value."""
        return None
