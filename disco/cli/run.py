"""`disco-audit run`."""

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from disco.cli import money
from disco.cli.models import check_base_url, chosen_models
from disco.cli.options import CutoffOption, DeviceOption, DtypeOption, ScenesOption, day
from disco.cli.score import print_scores
from disco.models import DEFAULT_MODEL, PROVIDERS
from disco.models.prices import dollars
from disco.models.providers import is_served
from disco.probes.settings import (
    EXTRA_PROBES,
    MOST_FRAMES,
    REWORDINGS,
    SMALLEST_SIDE,
    ExtraProbe,
)
from disco.scoring.rules import USUAL_SCENES
from disco.works import LONGEST_SIDE, KindName
from gaussmarker._common import system, terminal
from gaussmarker._common.cluster.connecting import SchedulerOption, WorkersOption, connected
from gaussmarker.errors import ModelError, UserError

if TYPE_CHECKING:
    from disco import AuditGroup, Work
    from disco.audit.audit import Result
    from disco.audit.scheduler import Progress

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".ods")
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Extra = StrEnum("Extra", [*EXTRA_PROBES, "all"])  # type: ignore[misc]


def _beside(help: str, **limits: Any) -> object:
    panel = "Beside the verdict (repeat an option for more)"
    return typer.Option(help=help, rich_help_panel=panel, show_default=False, **limits)


def _listed_works(source: str, out: Path) -> "list[Work]":
    import disco

    path = Path(source)
    if source.startswith("hf:") or path.suffix == ".parquet" or any(path.glob("**/*.parquet")):
        terminal.note("Unpacking MovieTection's frames.")
        return disco.import_movietection(source, out / "frames")
    if path.exists() and path.suffix.lower() not in TABLE_SUFFIXES:
        raise UserError(f"{source} is not a works table; to audit it alone, give its --title.")
    return disco.read_works(path)


def _extra(named: set[str], works: "list[Work]", model: str, decoys: int) -> tuple[ExtraProbe, ...]:
    """`all` means those that the model and the works allow."""
    from disco.probes.baselines import LETTERS
    from disco.probes.statistics import has_enough

    suspects = sum(work.label == "suspect" for work in works)
    fits = {
        "choice": len(works) + decoys >= len(LETTERS),
        "gain": len(works) > 1 and model.startswith("hf:"),
        "statistics": has_enough(suspects, len(works)),
    }
    if "all" in named:
        unfit = [each for each, fit in fits.items() if not fit and each not in named]
        if unfit:
            terminal.note(f"This model and these works do not allow {' or '.join(unfit)}.")
        named = {each for each in EXTRA_PROBES if each not in unfit}
    return tuple(each for each in EXTRA_PROBES if each in named)


def _note_gaps(done: "Result", left: int, early_stop: bool, who: str) -> None:
    answers = done.run.answers()
    causes = answers["note"][answers["status"] == "missing"].value_counts()
    for cause, number in causes.head(3).items():
        terminal.note(f"{who}{number} answers are missing: {cause}.")
    if left:
        some = f"Up to {left}" if early_stop else left
        terminal.note(
            f"{who}{some} queries failed or were past the cap; run this again to ask them."
        )


def _conclude(
    group: "AuditGroup",
    results: "Sequence[Result]",
    early_stop: bool,
    max_cost: float | None,
    as_json: bool,
) -> None:
    """The scores of the models that did not fail, and then the others' failures."""
    from disco import Run

    records, is_unfinished = {}, False
    for audit, result in zip(group.audits, results, strict=True):
        who = f"{result.model}: " if len(results) > 1 else ""
        if not result.error:
            left = audit.count().expected
            is_unfinished |= left > 0
            _note_gaps(result, left, early_stop, who)
            records[audit.folder] = result.run.records[0]
    if (spent := group.spent()).input_tokens or spent.dollars:
        terminal.note(money.bill(spent))
    if max_cost is not None and is_unfinished and spent.has_reached(max_cost):
        terminal.note(f"The limit of {dollars(max_cost)} is reached; raise --max-cost to go on.")
    if records:
        print_scores(Run(group.folder, list(records.values())).score(), as_json)
    if errors := [str(each.error) for each in results if each.error]:
        raise ModelError(" ".join(errors))


def _agrees() -> bool:
    print("Send them? [y/N] ", end="", file=sys.stderr, flush=True)
    reply = sys.stdin.readline() if sys.stdin.isatty() else ""
    if not reply:
        print(file=sys.stderr)
    return reply.strip().lower() in ("y", "yes")


@contextmanager
def _patient_interrupt() -> Iterator[threading.Event]:
    """A first Ctrl-C waits seconds for replies that are paid for. A second ends at once."""
    stop = threading.Event()

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        stop.set()
        terminal.note("Saving the replies on their way; press Ctrl-C again to stop now.")
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield stop
    finally:
        if signal.getsignal(signal.SIGINT) is interrupt:
            signal.signal(signal.SIGINT, previous)


def run(
    context: typer.Context,
    works: Annotated[
        str,
        typer.Argument(help="A works table; one video or folder, with --title; or MovieTection."),
    ],
    out: Annotated[Path, typer.Option(metavar="RUN_DIR", help="An earlier run there is resumed.")],
    model: Annotated[
        list[str],
        typer.Option(
            help=f"hf:NAME_OR_DIR, or PROVIDER:NAME for {', '.join(PROVIDERS)}. Repeat it for more."
        ),
    ] = [DEFAULT_MODEL],  # noqa: B006
    models: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Models, each with its own settings.")
    ] = None,
    base_url: Annotated[str | None, typer.Option(help="Of an OpenAI-compatible server.")] = None,
    title: Annotated[str | None, typer.Option(help="The title of a single work.")] = None,
    year: Annotated[
        int | None, typer.Option(min=1800, max=2099, help="Its year, to tell it from a remake.")
    ] = None,
    alias: Annotated[list[str] | None, typer.Option(help="Another title of it.")] = None,
    kind: Annotated[KindName | None, typer.Option(help="What kind of work it is.")] = None,
    scenes: ScenesOption = USUAL_SCENES,
    cutoff: CutoffOption = None,
    captions: Annotated[
        bool | None,
        typer.Option(
            help="Ask from captions too, as a baseline.", show_default="unless --early-stop"
        ),
    ] = None,
    early_stop: Annotated[
        bool, typer.Option("--early-stop", help="Leave each work once its verdict is clear.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Ask a new, dated round. Earlier rounds stay.")
    ] = False,
    probe: Annotated[list[Extra] | None, _beside("Another method to compare.")] = None,
    decoy: Annotated[list[str] | None, _beside("A wrong title for multiple choice.")] = None,
    together: Annotated[
        list[int] | None, _beside("Also ask with this many frames at once.", min=2, max=MOST_FRAMES)
    ] = None,
    side: Annotated[
        list[int] | None,
        _beside("Also ask with frames of this longer side.", min=SMALLEST_SIDE, max=LONGEST_SIDE),
    ] = None,
    wording: Annotated[list[str] | None, _beside("Also ask in these words.")] = None,
    reword: Annotated[bool, _beside("Also ask in three wordings of ours.")] = False,
    max_tokens: Annotated[int, typer.Option(min=1, help="Raise it for reasoning models.")] = 128,
    reasoning_effort: Annotated[
        Effort | None, typer.Option(help="How long a served model may reason.")
    ] = None,
    json_schema: Annotated[
        bool, typer.Option("--json-schema", help="Have the server hold titles to a JSON schema.")
    ] = False,
    max_cost: Annotated[
        float | None,
        typer.Option(metavar="USD", min=0, help="Stop once --out has cost this, resumes included."),
    ] = None,
    max_queries: Annotated[int | None, typer.Option(min=0, help="Stop after this many.")] = None,
    concurrency: Annotated[
        int, typer.Option(min=1, max=256, help="Queries open, or in a batch.")
    ] = 4,
    rate: Annotated[float | None, typer.Option(help="Requests a minute, at most.")] = None,
    timeout: Annotated[float, typer.Option(min=0.01, help="Seconds to wait for a reply.")] = 120,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count the queries and their cost.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Send frames away without asking.")] = False,
    device: DeviceOption = None,
    dtype: DtypeOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Show a model frames of each work, ask for the title, and give a verdict."""
    import disco
    from disco.audit.audit import check_model

    source = context.get_parameter_source("model")
    chosen = chosen_models([] if source and source.name == "DEFAULT" else model, models)
    if base_url:
        check_base_url(chosen)
    if title and Path(works).suffix.lower() in TABLE_SUFFIXES:
        raise UserError(f"{works} is a table, which has titles of its own; leave --title out.")
    if title and title.strip():
        about: dict[str, Any] = {"year": year, "aliases": alias or []}
        about |= {"kind": kind} if kind else {}
        listed = [disco.Work(title=title, source=Path(works), **about)]
    elif year or alias or kind:
        raise UserError("--year, --alias and --kind describe a single work; give its --title too.")
    else:
        listed = _listed_works(works, out)
    system.reuse_freed_memory()
    cluster = context.with_resource(connected(workers, scheduler))
    # With served models at hand, these are theirs. A local model alone refuses them.
    served = any(is_served(each.model) for each in chosen)
    options: dict[str, Any] = {
        "base_url": base_url,
        "reasoning_effort": reasoning_effort,
        "json_schema": json_schema,
    }
    opened = [
        disco.open_model(
            each,
            per_minute=rate,
            timeout=timeout,
            cluster=cluster,
            device=device,
            dtype=dtype,
            **(options if is_served(each.model) == served else {}),
        )
        for each in chosen
    ]
    for each in () if dry_run else opened:  # Before the frames are taken, which can take an hour.
        check_model(each, max_cost)
    for entry, asked in zip(chosen, opened, strict=True):
        if entry.max_tokens and max_tokens not in (entry.max_tokens, disco.Probes().max_tokens):
            terminal.note(
                f"{asked.name} keeps its models file's max_tokens of {entry.max_tokens}, "
                "in place of --max-tokens."
            )
    probes = [
        disco.Probes(
            captions=not early_stop if captions is None else captions,
            early_stop=early_stop,
            extra=_extra(set(probe or ()), listed, each.model, len(decoy or ())),
            decoys=tuple(filter(None, map(str.strip, decoy or ()))),
            frame_counts=tuple(together or ()),
            sides=tuple(side or ()),
            wordings=(*filter(str.strip, wording or ()), *(REWORDINGS if reword else ())),
            max_tokens=each.max_tokens or max_tokens,
        )
        for each in chosen
    ]
    group = disco.AuditGroup(
        listed,
        opened,
        out,
        probes=probes,
        scenes=scenes,
        cutoff=day(cutoff),
        again=again,
        track=terminal.track,
    )
    for work in group.audits[0].too_short:
        terminal.note(f"Warning: {work.title} has too few scenes for a verdict.")
    estimates = group.estimate()
    if dry_run and as_json:
        terminal.print_json(money.plan_json(group, estimates))
        return
    for line in money.plan(group, estimates, early_stop):
        print(terminal.plain(line), file=sys.stdout if dry_run else sys.stderr)
    if dry_run:
        return
    leaving = any(
        m.destination and e.queries.expected for m, e in zip(opened, estimates, strict=True)
    )
    allowed = yes or not leaving or _agrees()
    unknown = " and more at an unknown price" * any(each.cost is None for each in estimates)
    with _patient_interrupt() as stop, terminal.progress("Asking") as show:

        def advance(now: "Progress") -> None:
            cost = f", {dollars(now.spent)} spent{unknown}" if now.spent else ""
            show(now.done, now.total, f"Asking{cost}")

        results = group.run(
            allow_sending=allowed,
            max_queries=max_queries,
            max_cost=max_cost,
            concurrency=concurrency,
            stop=stop,
            notify=terminal.note,
            progress=advance,
        )
    if not any(each.queries.expected for each in estimates):
        terminal.note("Nothing was left to ask. To ask the model as it is today, add --again.")
    _conclude(group, results, early_stop, max_cost, as_json)
