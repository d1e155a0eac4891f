"""Several models' figures, arranged side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from matplotlib.ticker import PercentFormatter

from disco.report.canvas import BLUE, ORANGE, RULE, Plot, canvas, svg
from disco.scoring import MethodScore, Scores, WorkScore


@dataclass(frozen=True)
class Comparison:
    """`verdicts` are by model and work, and `works` has a score of each for its title and label."""

    verdicts: dict[str, dict[str, WorkScore]] = field(default_factory=dict)
    methods: dict[str, list[MethodScore]] = field(default_factory=dict)
    works: dict[str, WorkScore] = field(default_factory=dict)

    @classmethod
    def of(cls, runs: Sequence[tuple[str, Scores]]) -> Self:
        """From runs' names and scores. An early stop skews shares, so it gives only verdicts."""
        joined = cls()
        for run, scores in runs:
            for model, works in scores.by_model().items():
                name = f"{model}, in {run}" if len(runs) > 1 else model
                while name in joined.verdicts:
                    name += "′"
                joined.verdicts[name] = {each.work: each for each in works}
                if not any(each.planned_scenes for each in joined.verdicts[name].values()):
                    joined.methods[name] = [x for x in scores.methods if x.model == model]
                joined.works.update(joined.verdicts[name])
        return joined

    def plot(self) -> Plot:
        figure, axes = canvas()
        for label, name, colour, offset in (
            ("suspect", "Audited works", ORANGE, -0.17),
            ("clean", "Controls", BLUE, 0.17),
        ):
            means = {}
            for place, model in enumerate(self.methods, 1):
                own = [
                    each
                    for each in self.verdicts[model].values()
                    if each.label == label and each.scenes
                ]
                if own:
                    means[place + offset] = fmean(each.named_scenes / each.scenes for each in own)
            if means:
                axes.bar(list(means), list(means.values()), 0.32, color=colour, label=name)
        axes.set(xticks=range(1, len(self.methods) + 1), xlabel="Model", ylabel="Scenes named")
        axes.set_ylim(0, 1)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y", color=RULE)
        caption = " ".join(f"({n}) {model}" for n, model in enumerate(self.methods, 1))
        return Plot("Scenes named, on average", caption, svg(figure, axes))
