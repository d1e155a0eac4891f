"""The bench's report: one page that needs no script, network or other file."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from gaussmarker._common import pages
from gaussmarker._common.images import encode_image
from gaussmarker.bench.quality import FEATURES
from gaussmarker.bench.results import Results, Row

SHOWN = 10
THUMBNAIL = 256
COLOURS = ("#b4480b", "#22609e", "#23775c", "#7a7f89")
MARKERS = "osD^"


def _svg(figure: Figure, axes: Axes) -> str:
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_ylim(-0.04, 1.04)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return pages.data_uri(buffer.getvalue(), "image/svg+xml")


def _recalls(rows: list[Row], scheme: str) -> tuple[np.ndarray, np.ndarray]:
    """Values (N,), and the lengths (2, N) of their intervals' arms."""
    recalls = [row.cells[scheme].recall for row in rows]
    value, low, high = np.array([(each.value, each.low, each.high) for each in recalls]).T
    return value, np.array([value - low, high - value])


def _distortions_plot(results: Results) -> str:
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


def _sweeps_plot(results: Results) -> str:
    swept = [row for row in results.rows if row.strength is not None]
    figure = Figure((10, 5.2), layout="constrained")
    names = dict.fromkeys(row.name for row in swept)
    for name, axes in zip(names, figure.subplots(2, 4, sharey=True).flat, strict=True):
        rows = sorted((row for row in swept if row.name == name), key=lambda row: row.strength or 0)
        strengths = [row.strength for row in rows]
        for index, scheme in enumerate(results.schemes):
            value, arms = _recalls(rows, scheme)
            colour, marker = COLOURS[index], MARKERS[index]
            axes.plot(strengths, value, color=colour, marker=marker, label=scheme, zorder=9 - index)
            low, high = value - arms[0], value + arms[1]
            axes.fill_between(strengths, low, high, color=colour, alpha=0.08, linewidth=0)
        axes.set(title=name, xlabel=rows[0].unit, xticks=strengths)
    return _svg(figure, figure.axes[0])


def _picture(image: Image.Image) -> str:
    small = image.copy()
    small.thumbnail((THUMBNAIL, THUMBNAIL))
    return pages.data_uri(encode_image(small), "image/png")


def _beaten_by(row: Row) -> list[str]:
    """The schemes that do better than the first, ours, in a row. Against a forgery, lower is better."""
    sign = -1 if row.section == "forgery" else 1
    ours = sign * next(iter(row.cells.values())).recall.value
    return [name for name, cell in row.cells.items() if sign * cell.recall.value > ours]


def render(
    results: Results, sets: Mapping[str, Sequence[Image.Image]], samples: Mapping[str, Image.Image]
) -> str:
    environment = pages.environment("gaussmarker.bench")
    environment.filters.update(picture=_picture, beaten_by=_beaten_by)
    return environment.get_template("report.html").render(
        results=results,
        sets={name: images[:SHOWN] for name, images in sets.items()},
        samples=samples,
        features=FEATURES,
        distortions=_distortions_plot(results),
        sweeps=_sweeps_plot(results),
    )
