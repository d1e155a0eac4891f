"""A plot for each knob that a model's audit turned."""

from collections.abc import Iterator, Sequence

from matplotlib.ticker import PercentFormatter

from disco.report.canvas import BLUE, ORANGE, RULE, Plot, canvas, svg
from disco.verdicts import Knob

_ABOUT = {
    "frames": (
        "Several frames in one question",
        "Frames shown",
        "Each frame is joined by others from different scenes of its work.",
    ),
    "side": (
        "Resolution",
        "Longer side, in pixels",
        "Frames are never enlarged, and the model may scale them again.",
    ),
    "wording": ("Rewordings", "Wording", "The first sets the verdict."),
}


def knob_plots(model: str, knobs: Sequence[Knob]) -> Iterator[Plot]:
    for name, (heading, axis, caption) in _ABOUT.items():
        points = [each for each in knobs if (each.model, each.knob) == (model, name)]
        if not points:
            continue
        ticks, worded = [each.setting for each in points], name == "wording"
        if worded:
            caption += "".join(f" ({n}) “{text}”" for n, text in enumerate(ticks, 1))
            ticks = [str(n + 1) for n in range(len(ticks))]
        figure, axes = canvas()
        for label, colour, marker, shares in (
            ("Suspects", ORANGE, "o", [each.suspect_accuracy for each in points]),
            ("Controls", BLUE, "D", [each.clean_accuracy for each in points]),
        ):
            if known := {x: share for x, share in enumerate(shares) if share is not None}:
                line = marker if worded else f"{marker}-"
                axes.plot(list(known), list(known.values()), line, color=colour, label=label)
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set(xlabel=axis, ylabel="Answers that name the work", ylim=(-0.04, 1.04))
        axes.margins(x=0.1)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y", color=RULE)
        yield Plot(heading, caption, svg(figure, axes))
