"""`results.json`: what the audit found at each exposure, against the truth."""

from typing import Literal

from pydantic import BaseModel

from disco.experiment.design import is_trained_on
from disco.runs.run import Run
from disco.scoring import MethodScore, score
from disco.scoring.rules import FALSE_POSITIVES

Frames = Literal["trained", "other", "all"]


class ExposureResult(BaseModel):
    """One exposure, judged on some of each work's frames. Pairs count members, then non-members.

    Attributes:
        exposure: How often each trained frame was shown with its title.
        recognised: By the audit's verdict; None with too few scenes for one.
        ranked, ranked_by_gain: With a conformal p-value within 5%, from naming and from the gain.
    """

    exposure: int
    frames: Frames
    methods: list[MethodScore]
    recognised: tuple[int, int] | None
    ranked: tuple[int, int] | None
    ranked_by_gain: tuple[int, int]
    missing_share: float
    set_aside_share: float


class ExperimentResults(BaseModel):
    format: Literal["disco-experiment-results"] = "disco-experiment-results"
    version: Literal[1] = 1
    model: str
    members: int
    non_members: int
    frames: int
    findings: list[ExposureResult]


def findings(run: Run, models: dict[int, str]) -> list[ExposureResult]:
    """`models` has each exposure's name in the run."""
    answers, measures = run.answers(), run.measures()
    members = {work.id for work in run.works if work.label == "suspect"}

    def tally(works: list[str]) -> tuple[int, int]:
        return len(members.intersection(works)), len(set(works) - members)

    def low(p_value: float | None) -> bool:
        return p_value is not None and p_value <= FALSE_POSITIVES

    found = []
    parts: dict[Frames, list[bool]] = {"trained": [True], "other": [False], "all": [True, False]}
    for exposure, model in models.items():
        for frames, sides in parts.items():
            named, measured = (
                table[(table["model"] == model) & table["scene"].map(is_trained_on).isin(sides)]
                for table in (answers, measures)
            )
            scores = score(named, run.works, measures=measured)
            decided = [each for each in scores.works if each.adjusted_p_value is not None]
            recognised = [each.work for each in decided if each.verdict == "recognised"]
            ranked = [each.work for each in decided if low(each.conformal_p_value)]
            status = named["status"][named["input"] == "image"]
            found.append(
                ExposureResult(
                    exposure=exposure,
                    frames=frames,
                    methods=scores.methods,
                    recognised=tally(recognised) if decided else None,
                    ranked=tally(ranked) if decided else None,
                    ranked_by_gain=tally([each.work for each in scores.gains if low(each.p_value)]),
                    missing_share=(status == "missing").mean(),
                    set_aside_share=(status == "set_aside").mean(),
                )
            )
    return found
