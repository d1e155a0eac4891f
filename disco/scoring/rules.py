"""The numbers that a verdict rests on, and what is said wherever one is given."""

import math
from enum import StrEnum
from typing import Self

from disco.works import MAX_SHOTS as MAX_SHOTS

TOLERANCE = 0.2  # The share of scenes that a model may name by guessing.
FDR = 0.01  # The false discovery rate over one model's works.
MIN_SCENES = 10
USUAL_SCENES = 30  # The size of audit for which the tolerance was chosen.
MAX_MISSING = 0.2  # Of the figures of a method that stands beside the verdict.
UNRELATED, MIN_UNRELATED = 5, 3  # Pictures that test the model, and how many must get an answer.
CONFIDENCE = 0.95
FALSE_POSITIVES = 0.05  # Where recall is read off the ROC curve.
FUTILE = 0.05  # Early stopping leaves a work once it is less likely than this to be recognised.

CAVEAT = (
    "Recognising a work does not prove that a model was trained on it, "
    "and not recognising it clears nobody."
)


class Doubt(StrEnum):
    """Why a model is no sound witness, so that its misses cannot make a work `not_recognised`."""

    CANNOT_READ = "cannot_read"  # It failed the reading test just before or after the answer.
    ONE_REPLY = "one_reply"  # It gives most frames, and unrelated pictures too, one same reply.
    UNTESTED = "untested"  # One of those tests is due, or a question about a short name.


class Caution(str):
    """A warning: a fact for any reader, and then any advice for whoever runs the audit."""

    fact: str
    advice: str

    def __new__(cls, fact: str, advice: str = "") -> Self:
        self = super().__new__(cls, f"{fact} {advice}".strip())
        self.fact, self.advice = fact, advice
        return self


def scenes_needed(tolerance: float, fdr: float) -> int:
    """With fewer, a work could not be recognised even if every scene were named."""
    return max(MIN_SCENES, math.ceil(math.log(fdr) / math.log(tolerance)))
