"""`disco-audit score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from disco.cli.options import CutoffOption, day
from disco.scoring.rules import CAVEAT
from gaussmarker._common import terminal
from gaussmarker.errors import UserError

if TYPE_CHECKING:
    from disco.scoring import Scores


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _print_probes(scores: "Scores") -> None:
    from disco.report.formats import USUAL_METHODS, label

    titles = {work.work: work.title for work in scores.works}
    tables = {
        ("AUC", "95% interval", "Method", "Model"): [
            [
                f"{each.auc:.2f}",
                "{:.2f} to {:.2f}".format(*each.auc_interval),
                label(each),
                each.model,
            ]
            for each in scores.methods
            if any(other.method not in USUAL_METHODS for other in scores.methods)
        ],
        ("Gain", "p-value", "Work", "Model"): [
            [f"{each.gain:.2f}", _figure(each.p_value, ".2g"), titles[each.work], each.model]
            for each in scores.gains
        ],
        ("Suspects' accuracy", "Controls'", "Ablation", "Setting", "Model"): [
            [
                *(_figure(x, ".3f") for x in (each.suspect_accuracy, each.clean_accuracy)),
                *(each.knob, each.setting, each.model),
            ]
            for each in scores.knobs
        ],
    }
    for headers, rows in tables.items():
        if rows:
            print()
            terminal.print_table(headers, rows)


def print_scores(scores: "Scores", as_json: bool) -> None:
    for warning in scores.warnings:
        terminal.note(f"Warning: {warning}")
    if as_json:
        terminal.print_json(scores.model_dump(mode="json"))
        return
    several = len({work.model for work in scores.works}) > 1
    terminal.print_table(
        [
            "Verdict",
            *["Over all models"] * several,
            "Scenes named",
            "p-value",
            "Work",
            "Label",
            "Model",
        ],
        (
            [
                work.verdict.replace("_", " "),
                *[work.verdict_over_models.replace("_", " ")] * several,
                f"{work.named_scenes} of {work.scenes}",
                _figure(work.p_value, ".2g"),
                work.title,
                work.label,
                work.model,
            ]
            for work in scores.works
        ),
    )
    for work in scores.works:
        if work.reason:
            print(terminal.plain(f"{work.title}, {work.model}: {work.reason}"))
    print()
    terminal.print_table(
        ["Frames", "Input", "Suspects' accuracy", "Controls'", "AUC", "Model"],
        (
            [
                group.frame_type,
                group.input,
                *(
                    _figure(x, ".3f")
                    for x in (group.suspect_accuracy, group.clean_accuracy, group.auc)
                ),
                group.model,
            ]
            for group in scores.groups
        ),
    )
    _print_probes(scores)
    print(f"\n{CAVEAT}")


def score(
    run_dir: Annotated[Path | None, typer.Argument(help="A folder made by `run`.")] = None,
    answers: Annotated[Path | None, typer.Option(help="A table of recorded answers.")] = None,
    works: Annotated[Path | None, typer.Option(help="The works that they are about.")] = None,
    cutoff: CutoffOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Give each work's verdict, from a run or from recorded answers. No model is needed."""
    import disco

    if run_dir and not answers and not works:
        scores = disco.Run.open(run_dir).score(cutoff=day(cutoff))
    elif answers and works and not run_dir:
        listed = disco.read_works(works, need_source=False)
        scores = disco.score(disco.read_answers(answers), listed, cutoff=day(cutoff))
    else:
        raise UserError("Say what to score: either a run's folder, or both --answers and --works.")
    print_scores(scores, as_json)
