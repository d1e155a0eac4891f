"""`disco-audit score`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from disco.cli.options import CutoffOption, day
from disco.scoring.rules import CAVEAT
from gaussmarker._common import terminal
from gaussmarker.errors import UserError

if TYPE_CHECKING:
    from disco.scoring import Scores, WorkScore


MOST_DETAILED = 2  # Models. With more, their accuracies are left to --json and the report.


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _print_probes(scores: "Scores") -> None:
    from disco.report.formats import USUAL_METHODS, label

    titles = {work.work: work.title for work in scores.works}
    tables = {
        ("Frames", "Input", "Suspects' accuracy", "Controls'", "AUC", "Model"): [
            [
                *(each.frame_type, each.input),
                *(
                    _figure(x, ".3f")
                    for x in (each.suspect_accuracy, each.clean_accuracy, each.auc)
                ),
                each.model,
            ]
            for each in scores.groups
            if len(scores.by_model()) <= MOST_DETAILED
        ],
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
            terminal.print_table(headers, rows)
            print()


def _words(verdict: str) -> str:
    return verdict.replace("_", " ")


def _cell(work: "WorkScore") -> str:
    differs = {work.verdict_over_models, work.verdict_over_rounds} != {work.verdict}
    return f"{_words(work.verdict)} {work.named_scenes}/{work.scenes}{'*' * differs}"


def _notes(model: str, works: "Sequence[WorkScore]") -> Iterator[str]:
    """When a model was asked, what has changed since its last round, and why works have no verdict."""
    from disco.report.formats import changes, excerpt, few

    days = sorted({str(work.asked) for work in works if work.asked})
    if days:
        round = f" in round {works[0].round}" * (works[0].round > 1)
        yield f"{model} was asked{round} on {' to '.join(dict.fromkeys([days[0], days[-1]]))}."
    yield from (f"  {change}" for change in changes(works))
    by_advice = defaultdict(list)
    for work in works:
        if work.reason:
            by_advice[work.advice].append(work)
        for name in work.short_names:
            if name.grade == "named":
                stands = f"“{name.answer}” counts: the model gave its full name as"
                yield f"  {work.title}: {stands} “{excerpt(name.full_name, 80)}”."
    for first, *others in by_advice.values():
        alike = (
            f" That advice holds too for {few([each.title for each in others])}." if others else ""
        )
        yield f"  {first.title}{'' if days else f', {model}'}: {first.reason}{alike}"


def _print_grid(models: "Mapping[str, Sequence[WorkScore]]") -> None:
    """Works by models. One model alone leaves room for its figures."""
    from disco.report.formats import excerpt

    headers, rows = ["Work", *models], []
    for works in zip(*models.values(), strict=True):
        work, miss = works[0], works[0].commonest_miss
        rows.append([work.title + " (control)" * (work.label == "clean"), *map(_cell, works)])
        if len(models) == 1:
            other = f"{excerpt(' '.join(miss.answer.split()), 50)} ({miss.scenes})" if miss else ""
            rows[-1] += [_figure(work.p_value, ".2g"), other]
    if len(models) == 1:
        headers += ["p-value", "Commonest other answer (scenes)"]
    if any(_cell(work).endswith("*") for works in models.values() for work in works):
        print("* The verdict changes when it is corrected over all models, or over all rounds.")
    print("After each verdict: the scenes in which the work was named / all that count.\n")
    terminal.print_table(headers, rows)


def print_scores(scores: "Scores", as_json: bool) -> None:
    for warning in scores.warnings:
        terminal.note(f"Warning: {warning}")
    if as_json:
        terminal.print_json(scores.model_dump(mode="json"))
        return
    models = scores.by_model()
    _print_probes(scores)
    for model in dict.fromkeys(work.model for work in scores.works if work.model not in models):
        print(terminal.plain(f"{model} gave no answer that counts, and is left out."))
    for model, works in models.items():
        for note in _notes(model, works):
            print(terminal.plain(note))
    print(f"\n{CAVEAT}")
    _print_grid(models)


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
