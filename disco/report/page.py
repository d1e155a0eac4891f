"""The HTML page: its template's values, and how each kind of figure is written."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from disco.report.gallery import arrange
from disco.report.plots import plots
from disco.verdicts import Scores, rules
from disco.works import Work
from gaussmarker import pages

UNDEFINED = "–"
LONGEST_TEXT = 300  # Of an answer or a caption on the page. The CSV has all of it.
MOST_CAPTIONS = 3000  # Each is a fold-out, and tens of thousands slow a browser down.


def render(
    scores: Scores,
    marked: pd.DataFrame,
    works: Sequence[Work],
    settings: Mapping[str, Mapping[str, Any]],
    companions: Sequence[str],
) -> str:
    environment = pages.environment("disco.report")
    environment.filters.update(
        percent=percent, p_value=p_value, decimal=decimal, clock=clock, excerpt=excerpt
    )
    models = {
        model: [each for each in scores.works if each.model == model]
        for model in dict.fromkeys(each.model for each in scores.works)
    }
    return environment.get_template("report.html").render(
        scores=scores,
        works=works,
        anchors={work.id: f"work-{number}" for number, work in enumerate(works, 1)},
        models=models,
        plots={model: list(plots(each, scores.tolerance)) for model, each in models.items()},
        gallery=arrange(marked),
        with_captions=(marked["input"] == "caption").sum() <= MOST_CAPTIONS,
        settings=settings,
        companions=companions,
        rules=rules,
    )


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return UNDEFINED
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%") if share < 0.1 or share > 0.99 else f"{share:.0%}"


def p_value(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:.2g}" if value >= 1e-4 else "<0.0001"


def decimal(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.3f}"


def clock(seconds: float) -> str:
    """Hours, minutes, seconds and tenths."""
    minutes, tenths = divmod(round(max(seconds, 0) * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def excerpt(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…"
