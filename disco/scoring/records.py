"""What scoring returns. Shares run from 0 to 1, and an undefined figure is None."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, ConfigDict

Verdict = Literal["recognised", "not_recognised", "inconclusive"]
Interval = tuple[float, float]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


class CommonestMiss(_Record):
    """The other answer that most of a work's scenes got, in any spelling."""

    answer: str
    scenes: int


class ShortName(_Record):
    """An answer that could change a verdict, and what the model said that it stands for."""

    answer: str
    full_name: str
    scenes: int
    grade: Literal["named", "miss", "unclear"]  # Before any ruling.


class EarlierVerdict(_Record):
    """A work's result in the last earlier round that asked about it."""

    round: int
    asked: date | None
    verdict: Verdict
    named_scenes: int
    scenes: int


class WorkScore(_Record):
    """One model's verdict on one work, in its latest round. Main and neutral frames are pooled."""

    model: str
    work: str
    title: str
    label: Literal["suspect", "clean"]
    verdict: Verdict
    reason: str | None  # Why it is inconclusive.
    scenes: int
    planned_scenes: int | None  # Only if the audit stopped early; `scenes` are then those asked.
    named_scenes: int
    named_interval: Interval | None  # For the chance that a scene is named.
    p_value: float | None
    adjusted_p_value: float | None
    conformal_p_value: float | None
    frames: int  # Those that count, answered or missing.
    missing_share: float | None
    set_aside: int
    accuracy: float | None
    accuracy_interval: Interval | None
    caption_accuracy: float | None
    floor_accuracy: float | None
    blind_accuracy: float | None
    open_scenes: int  # Not named, and with an answer that is missing, refused or unclear.
    refused: int  # These three count image answers. One that was ruled on is unclear no more.
    unclear: int
    ruled: int
    verdict_without_rulings: Verdict
    verdict_over_models: Verdict  # With every model's works adjusted together.
    unrelated_answered: int | None  # Of the pictures that test the model, if it was tested.
    unrelated_named: int | None
    asked: date | None  # The day of its last answer, in UTC.
    commonest_miss: CommonestMiss | None
    short_names: list[ShortName]
    restated: int  # These two count image answers.
    looked_up: int
    advice: str | None  # The end of `reason`, which tells the operator what to do.
    round: int
    previous: EarlierVerdict | None
    verdict_over_rounds: Verdict  # With the works of all the model's rounds adjusted together.

    @property
    def cause(self) -> str:
        """The reason without its advice."""
        return (self.reason or "").removesuffix(self.advice or "").strip()


class Separation(_Record):
    """How well one figure per work tells suspects from controls."""

    model: str
    frame_type: str
    suspects: int
    controls: int
    suspect_accuracy: float | None
    clean_accuracy: float | None
    auc: float | None
    recall_at_5_fpr: float | None


class Group(Separation):
    input: Literal["image", "caption"]


class Baseline(Separation):
    baseline: Literal["floor", "blind"]


class MethodScore(_Record):
    """How well one method's score for each work tells suspects from controls. Scores are means."""

    model: str
    method: str
    setting: str
    suspects: int
    controls: int
    suspect_score: float
    clean_score: float
    auc: float
    auc_interval: Interval
    recall_at_5_fpr: float
    recall_interval: Interval  # It takes the threshold as given.


class Ablation(_Record):
    """The accuracy of naming with one thing changed. `knob` says which."""

    model: str
    knob: Literal["frames", "side", "wording"]
    setting: str
    suspect_accuracy: float | None
    clean_accuracy: float | None


class Gain(_Record):
    """How much a work's frames raise its title's log-likelihood, and its rank among the controls."""

    model: str
    work: str
    gain: float
    p_value: float | None


class Scores(_Record):
    """An audit's result. `model_dump(mode="json")` is what `score --json` prints."""

    version: Literal[1] = 1
    tolerance: float
    fdr: float
    cutoff: date | None
    groups: list[Group]
    baselines: list[Baseline]
    works: list[WorkScore]
    methods: list[MethodScore]
    knobs: list[Ablation]
    gains: list[Gain]
    warnings: list[str]

    def by_model(self) -> dict[str, list[WorkScore]]:
        """Each model's verdicts. A try that gave no answer is left out, unless no other gave one."""
        models: dict[str, list[WorkScore]] = {}
        for each in self.works:
            models.setdefault(each.model, []).append(each)
        heard = {each.model for each in self.works if each.accuracy is not None or each.looked_up}
        heard |= {each.model for each in self.works if each.set_aside or each.previous}
        return {model: own for model, own in models.items() if model in heard} or models
