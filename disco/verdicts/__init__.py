"""From a table of answers to a verdict for each work, with error rates that hold."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from disco.verdicts.marking import mark
    from disco.verdicts.records import (
        Baseline,
        Gain,
        Group,
        Knob,
        Method,
        Scores,
        Verdict,
        WorkScore,
    )
    from disco.verdicts.scoring import score

__all__ = [
    "Baseline",
    "Gain",
    "Group",
    "Knob",
    "Method",
    "Scores",
    "Verdict",
    "WorkScore",
    "mark",
    "score",
]
__getattr__ = exports(
    __name__,
    {
        "Baseline": "records",
        "Gain": "records",
        "Group": "records",
        "Knob": "records",
        "Method": "records",
        "Scores": "records",
        "Verdict": "records",
        "WorkScore": "records",
        "mark": "marking",
        "score": "scoring",
    },
)
