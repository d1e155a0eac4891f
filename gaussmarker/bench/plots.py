"""The report's plots, as SVG."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gaussmarker.bench.results import Results, Row

COLOURS = ("#b4480b", "#22609e", "#23775c", "#7a7f89")
MARKERS = "osD^"


def _svg(figure: Figure, axes: Axes) -> bytes:
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_ylim(-0.04, 1.04)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def _recalls(rows: list[Row], scheme: str) -> tuple[np.ndarray, np.ndarray]:
    """Values (N,), and the lengths (2, N) of their intervals' arms."""
    recalls = [row.cells[scheme].recall for row in rows]
    value, low, high = np.array([(each.value, each.low, each.high) for each in recalls]).T
    return value, np.array([value - low, high - value])


def distortions(results: Results) -> bytes:
    rows = [row for row in results.rows if row.section == "distortion"]
    figure = Figure((10, 3.4), layout="constrained")
    axes = figure.subplots()
    for index, scheme in enumerate(results.schemes):
        value, arms = _recalls(rows, scheme)
        places = np.arange(len(rows)) + 0.2 * index - 0.3
        axes.bar(
            places, value, 0.18, yerr=arms, color=COLOURS[index], label=scheme, ecolor="#1d2430"
        )
    axes.set_xticks(range(len(rows)), [row.name for row in rows])
    axes.set_ylabel("Recall at 1%")
    return _svg(figure, axes)


def sweeps(results: Results) -> bytes:
    swept = [row for row in results.rows if row.strength is not None]
    figure = Figure((10, 5.2), layout="constrained")
    names = dict.fromkeys(row.name for row in swept)
    for name, axes in zip(names, figure.subplots(2, 4, sharey=True).flat, strict=True):
        rows = sorted((row for row in swept if row.name == name), key=lambda row: row.strength or 0)
        strengths = [row.strength for row in rows]
        for index, scheme in enumerate(results.schemes):
            value, arms = _recalls(rows, scheme)
            axes.plot(
                strengths,
                value,
                color=COLOURS[index],
                marker=MARKERS[index],
                label=scheme,
                zorder=9 - index,
            )
            axes.fill_between(
                strengths,
                value - arms[0],
                value + arms[1],
                color=COLOURS[index],
                alpha=0.08,
                linewidth=0,
            )
        axes.set(title=name, xlabel=rows[0].unit, xticks=strengths)
    return _svg(figure, figure.axes[0])
