"""Plots of one model's figures, as SVG."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import stats

from disco.report.canvas import BLUE, GREEN, GREY, ORANGE, RULE, Plot, canvas, svg
from disco.scoring import Ablation, WorkScore

PROBES = {
    "Image": ("accuracy", ORANGE, "-"),
    "Floor": ("floor_accuracy", GREEN, "-."),
    "Caption": ("caption_accuracy", BLUE, "--"),
    "Blind": ("blind_accuracy", GREY, ":"),
}
_ABLATIONS = {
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


def plots(works: Sequence[WorkScore], tolerance: float) -> Iterator[Plot]:
    """Those plots for which there are figures."""
    scored = [work for work in works if work.accuracy is not None]
    if scored:
        yield _accuracies(scored)
    if len({work.label for work in scored}) == 2:
        yield _roc(scored)
    elif len(scored) == 1 and scored[0].verdict != "inconclusive" and not scored[0].planned_scenes:
        yield _guessing(scored[0], tolerance)


def _accuracies(works: Sequence[WorkScore]) -> Plot:
    figure, axes = canvas()
    probes = [probe for probe in PROBES if _shares(works, probe)]
    kinds = [("suspect", "Audited work", ORANGE, "o", -0.2), ("clean", "Control", BLUE, "D", 0.2)]
    kinds = [kind for kind in kinds if any(work.label == kind[0] for work in works)]
    for label, name, colour, marker, offset in kinds:
        x: list[float] = []
        y: list[float] = []
        for row, probe in enumerate(probes):
            shares = _shares(works, probe, label)
            spread = np.linspace(-0.18, 0.18, len(shares) + 2)[1:-1]
            x += shares
            y += list(row + offset * (len(kinds) - 1) + spread)
        size, alpha = (40, 0.9) if len(works) <= 10 else (13, 0.6)
        axes.scatter(x, y, size, colour, marker=marker, alpha=alpha, linewidths=0, label=name)
    axes.set_yticks(range(len(probes)), probes)
    axes.set(
        xlim=(-0.03, 1.03), ylim=(len(probes) - 0.5, -0.5), xlabel="Answers that name the work"
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", color=RULE)
    for row in range(0, len(probes), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f4f6", linewidth=0, zorder=0)
    caption = (
        "Each mark is a work. Images are telling where they do much better than captions and "
        "blind guesses."
    )
    return Plot("Accuracy and its baselines", caption, svg(figure, axes))


def _roc(works: Sequence[WorkScore]) -> Plot:
    from sklearn.metrics import auc, roc_curve

    figure, axes = canvas()
    axes.plot([0, 1], [0, 1], color=RULE)
    for probe, (_, colour, dashes) in PROBES.items():
        suspects, controls = (_shares(works, probe, label) for label in ("suspect", "clean"))
        if suspects and controls:
            labels = [1] * len(suspects) + [0] * len(controls)
            false, true, _ = roc_curve(labels, suspects + controls)
            name = f"{probe}, AUC {auc(false, true):.2f}"
            axes.plot(false, true, color=colour, linestyle=dashes, label=name)
    axes.set(xlabel="Controls flagged", ylabel="Audited works flagged")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    caption = (
        "All frames, at every threshold on accuracy. If a baseline does nearly as well as the "
        "images, fame or release date may be what tells the two apart."
    )
    return Plot("Audited works against controls", caption, svg(figure, axes))


def _guessing(work: WorkScore, tolerance: float) -> Plot:
    figure, axes = canvas()
    counts = np.arange(work.scenes + 1)
    chances = stats.binom.pmf(counts, work.scenes, tolerance)
    axes.bar(counts, chances, color="#aab2bd", label=f"Guessing at {tolerance:.0%}")
    axes.axvline(work.named_scenes, color=ORANGE, linewidth=2, label="This model")
    axes.set(xlabel=f"Scenes named, of {work.scenes}", ylabel="Chance")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    caption = "The p-value is the sum of the bars at the line and to its right."
    return Plot("The scene test", caption, svg(figure, axes))


def _shares(works: Sequence[WorkScore], probe: str, label: str | None = None) -> list[float]:
    shares = (getattr(work, PROBES[probe][0]) for work in works if label in (None, work.label))
    return [share for share in shares if share is not None]


def ablation_plots(model: str, ablations: Sequence[Ablation]) -> Iterator[Plot]:
    """One for each ablation that the model was given."""
    for name, (heading, axis, caption) in _ABLATIONS.items():
        points = [each for each in ablations if (each.model, each.knob) == (model, name)]
        if not points:
            continue
        ticks, worded = [each.setting for each in points], name == "wording"
        if worded:
            caption += "".join(f" ({n}) “{text}”" for n, text in enumerate(ticks, 1))
            ticks = [str(n + 1) for n in range(len(ticks))]
        figure, axes = canvas()
        for label, colour, marker, shares in (
            ("Audited works", ORANGE, "o", [each.suspect_accuracy for each in points]),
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
