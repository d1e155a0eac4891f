"""The HTML page: its template's values."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from disco.report.comparison import Comparison
from disco.report.formats import template
from disco.report.gallery import arrange
from disco.report.knobs import knob_plots
from disco.report.plots import plots
from disco.verdicts import Scores
from disco.works import Work

MOST_CAPTIONS = 3000  # Each is a fold-out, and tens of thousands slow a browser down.


def render(
    scores: Scores,
    marked: pd.DataFrame,
    works: Sequence[Work],
    settings: Mapping[str, Mapping[str, Any]],
    companions: Sequence[str],
) -> str:
    models = {
        model: [each for each in scores.works if each.model == model]
        for model in dict.fromkeys(each.model for each in scores.works)
    }
    return template("report.html").render(
        scores=scores,
        works=works,
        anchors={work.id: f"work-{number}" for number, work in enumerate(works, 1)},
        models=models,
        plots={model: list(plots(each, scores.tolerance)) for model, each in models.items()},
        knob_plots={model: list(knob_plots(model, scores.knobs)) for model in models},
        comparison=Comparison.of([("", scores)]) if len(models) > 1 else None,
        gallery=arrange(marked),
        with_captions=(marked["input"] == "caption").sum() <= MOST_CAPTIONS,
        settings=settings,
        companions=companions,
    )
