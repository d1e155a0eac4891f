"""The front door: a table of answers in, `Scores` out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import chain
from statistics import fmean
from typing import Any

import pandas as pd

from disco.scoring import comparing, deciding, inference, warnings
from disco.scoring.answers import REPLIED, by_round, day_of
from disco.scoring.grading import (
    WORK,
    commonest_misses,
    grade,
    short_names,
    tally_notes,
    tally_probes,
    tally_scenes,
    tally_stopped,
    tally_unrelated,
)
from disco.scoring.records import Baseline, EarlierVerdict, Group, Scores, WorkScore
from disco.scoring.rules import FDR, TOLERANCE
from disco.works import Work
from gaussmarker.errors import UserError


def score(
    answers: pd.DataFrame,
    works: Sequence[Work],
    *,
    measures: pd.DataFrame | None = None,
    cutoff: date | None = None,
    tolerance: float = TOLERANCE,
    fdr: float = FDR,
) -> Scores:
    """Give each model's verdict on each work, and the paper's figures over all of them.

    A work is recognised if an exact binomial test finds it named in more than `tolerance` of its
    scenes, at the false discovery rate `fdr` over the model's works. It is inconclusive if its open
    scenes could change that. `cutoff`, the end of the
    model's training data, only adds warnings. `measures`, from `Run.measures`, add methods to
    compare, and change no verdict.
    """
    for name, value in ("tolerance", tolerance), ("false discovery rate", fdr):
        if not 0 < value < 1:
            raise UserError(f"The {name} cannot be {value}; give a share between 0 and 1.")
    by_id = {work.id: work for work in works}
    if len(by_id) < len(works):
        [(twice, _)] = Counter(work.id for work in works).most_common(1)
        raise UserError(f"Two works have the id {twice!r}; give each its own.")
    latest, earlier = by_round(answers)
    graded = grade(latest, works)
    before = [_tests(grade(each, works), by_id, tolerance, fdr) for each in earlier]
    probes = tally_probes(graded, works)
    scores = list(_work_scores(graded, before, probes, by_id, tolerance, fdr))
    crowded = set(graded["work"][~graded["counted"] & graded["status"].isin([*REPLIED, "missing"])])
    measures, gaps = (None, []) if measures is None else comparing.usable(measures)
    by_method = comparing.work_scores(probes, measures)

    def separation(model: str, frame_type: str, probe: str) -> dict[str, Any]:
        tally = probes[probe].reset_index()
        tally = tally[(tally["model"] == model) & (tally["frame_type"] == frame_type)]
        return {"model": model, "frame_type": frame_type, **_separation(tally, by_id)}

    asked = sorted(graded.groupby(["model", "frame_type", "input"]).indices)
    baselines = [
        Baseline(baseline=baseline, **separation(model, frame_type, baseline))
        for model, frame_type, probe in asked
        for baseline in ("floor", "blind")
        if probe == "image"
    ]
    return Scores(
        tolerance=tolerance,
        fdr=fdr,
        cutoff=cutoff,
        groups=[Group(input=group[2], **separation(*group)) for group in asked],
        baselines=[each for each in baselines if each.suspects or each.controls],
        works=scores,
        methods=list(comparing.methods(by_method, by_id)),
        knobs=list(comparing.ablations(by_method, by_id)),
        gains=list(comparing.gains(by_method, by_id)),
        warnings=[
            *warnings.about_evidence(scores, tolerance),
            *warnings.about_kinds(works),
            *warnings.about_statistics(scores),
            *gaps,
            *warnings.about_dates(works, cutoff),
            *warnings.about_shots([work for work in works if work.id in crowded]),
        ],
    )


def _tests(
    graded: pd.DataFrame, works: Mapping[str, Work], tolerance: float, fdr: float
) -> pd.DataFrame:
    """A row of tallies and p-values for each model and work."""
    models = sorted(graded["model"].unique())
    everything = pd.MultiIndex.from_product([models, list(works)], names=WORK)
    images = graded[graded["input"] == "image"]
    by_work = images.groupby(WORK)
    last = pd.DataFrame({"time": by_work["time"].max(), "round": by_work["round"].max()})
    parts = tally_stopped(graded, tolerance), tally_unrelated(graded), tally_notes(graded), last
    tallies = pd.concat(
        [
            tally_scenes(graded).reindex(everything, fill_value=0),
            *(part.reindex(everything) for part in parts),
        ],
        axis="columns",
    ).assign(
        asked=everything.isin(last.index),
        time=lambda table: table["time"].fillna(""),
        round=lambda table: table["round"].fillna(1).astype(int),
        control=[works[work].label == "clean" for _, work in everything],
    )
    return deciding.tested(tallies, tolerance=tolerance, fdr=fdr)


def _over_rounds(
    table: pd.DataFrame, before: Sequence[pd.DataFrame], fdr: float
) -> tuple[pd.Series, dict[tuple[str, str], EarlierVerdict]]:
    """The verdicts with each model's rounds adjusted as one family, and each work's last one."""
    previous, rounds = {}, defaultdict(list)
    for model, tests in chain.from_iterable(each.groupby("model") for each in before):
        tests = tests.join(deciding.verdicts(tests, fdr))
        for row in tests[(tests["missing"] < tests["frames"]) | (tests["time"] != "")].itertuples():
            previous[row.Index] = EarlierVerdict(
                round=row.round,
                asked=day_of(row.time),
                verdict=row.verdict,
                named_scenes=row.named_scenes,
                scenes=row.scenes,
            )
        rounds[model].append(tests)
    together = table["verdict"].copy()
    for model, earlier in rounds.items():
        family = pd.concat([table.loc[[model]], *earlier], keys=range(1 + len(earlier)))
        together.update(deciding.verdicts_together(family, family["verdict"], fdr).loc[0])
    return together, previous


def _work_scores(
    graded: pd.DataFrame,
    before: Sequence[pd.DataFrame],
    probes: Mapping[str, pd.DataFrame],
    works: Mapping[str, Work],
    tolerance: float,
    fdr: float,
) -> Iterator[WorkScore]:
    if graded.empty:
        return
    tests = _tests(graded, works, tolerance, fdr)
    misses, names = commonest_misses(graded), short_names(graded)
    tests["open_name"] = [
        next((each.answer for each in names.get(key, []) if each.grade == "unclear"), "")
        for key in tests.index
    ]
    table = pd.concat(
        deciding.figures(own, tolerance=tolerance, fdr=fdr) for _, own in tests.groupby("model")
    )
    table["verdict_over_models"] = deciding.verdicts_together(tests, table["verdict"], fdr)
    table["verdict_over_rounds"], previous = _over_rounds(table, before, fdr)
    table["verdict_without_rulings"] = table["verdict"]
    if table["ruled"].any():
        unruled = _tests(
            grade(graded.assign(ruling=""), list(works.values())), works, tolerance, fdr
        )
        table["verdict_without_rulings"] = pd.concat(
            deciding.verdicts(own, fdr)["verdict"] for _, own in unruled.groupby("model")
        )
    for probe, tally in probes.items():
        pooled = tally.groupby(WORK).sum().reindex(table.index)
        field = "accuracy" if probe == "image" else f"{probe}_accuracy"
        table[field] = pooled["named"] / pooled["answered"]
    table["asked"] = table["time"].map(day_of)
    table = table[[field for field in WorkScore.model_fields if field in table]]
    rows = table.astype(object).where(table.notna(), None).to_dict("index")
    for (model, work), row in rows.items():
        yield WorkScore(
            model=model,
            work=work,
            title=works[work].title,
            label=works[work].label,
            commonest_miss=misses.get((model, work)),
            short_names=names.get((model, work), []),
            previous=previous.get((model, work)),
            **row,
        )


def _separation(tally: pd.DataFrame, works: Mapping[str, Work]) -> dict[str, Any]:
    """Each work weighs the same, as in the paper, however many answers it has."""
    shares: dict[str, list[float]] = {"suspect": [], "clean": []}
    for row in tally.itertuples():
        shares[works[row.work].label].append(row.named / row.answered)
    suspects, controls = shares.values()
    auc, recall = inference.separation(suspects, controls)
    return {
        "suspects": len(suspects),
        "controls": len(controls),
        "suspect_accuracy": fmean(suspects) if suspects else None,
        "clean_accuracy": fmean(controls) if controls else None,
        "auc": auc,
        "recall_at_5_fpr": recall,
    }
