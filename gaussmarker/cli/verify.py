"""`gaussmarker verify`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from gaussmarker._common import system, terminal
from gaussmarker._common.cluster.connecting import SchedulerOption, WorkersOption, connected
from gaussmarker._common.discovery import find_images, read_listing
from gaussmarker._common.parsing import parse_box, parse_size
from gaussmarker.cli import options
from gaussmarker.cli.verdicts import VerdictTable, summarised
from gaussmarker.errors import UserError
from gaussmarker.verification.results import MAX_REPORT_IMAGES, FileResult
from gaussmarker.verification.scanning.running import run_scan
from gaussmarker.verification.scanning.settings import Scan

T = TypeVar("T")


def _at_scale(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=options.MANY, **settings)


class _Files:
    """The files that the command names, and a count of what its folders held besides."""

    def __init__(self, paths: Sequence[str], listing: str | None, null: bool) -> None:
        self._paths, self._listing, self._null = paths, listing, null
        self.passed_over, self.example = 0, ""

    def __iter__(self) -> Iterator[str]:
        for path in self._paths:
            yield from self._or_note(find_images([path], self._pass_over, documents=True), path)
        if self._listing is not None:
            yield from self._or_note(read_listing(self._listing, self._null), "the list")

    def _or_note(self, found: Iterator[str], where: str) -> Iterator[str]:
        if (first := next(found, None)) is None:
            terminal.note(f"There are no images in {where}; name the files themselves.")
        else:
            yield from chain([first], found)

    def _pass_over(self, path: str) -> None:
        self.passed_over, self.example = self.passed_over + 1, self.example or path


@terminal.plain_warnings()
def verify(
    key: Annotated[
        list[Path], typer.Option(metavar="KEYFILE", help="Made by `keygen`. May be repeated.")
    ],
    paths: Annotated[
        list[str] | None, typer.Argument(help="Images, videos, PDF files, and folders to search.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_DIR",
            help="The model that made them. Version 2 of the mark needs none.",
        ),
    ] = None,
    fpr: Annotated[
        float | None,
        typer.Option(
            help="The chance of a false alarm, per image.", show_default="1e-6, or 0.01 for paper"
        ),
    ] = None,
    ledger: options.LedgerOption = None,
    original: options.OriginalOption = None,
    trust: options.TrustOption = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write evidence to hand to others.")
    ] = None,
    private: Annotated[
        bool, typer.Option(help="Show records' prompts and fields in the report.")
    ] = False,
    size: Annotated[
        list[str] | None,
        typer.Option(metavar="WxH", help="One that images were generated at. May be repeated."),
    ] = None,
    only_sizes: Annotated[
        bool, typer.Option("--only-sizes", help="Try only those and the ledger's, which is faster.")
    ] = False,
    region: Annotated[
        str | None,
        typer.Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="Search only this box, in pixels."),
    ] = None,
    thorough: options.ThoroughOption = False,
    restorer: options.RestorerOption = None,
    device: options.DeviceOption = None,
    dtype: options.DtypeOption = None,
    offload: options.OffloadOption = False,
    lora: options.LoraOption = None,
    files_from: options.FilesFromOption = None,
    null: options.NullOption = False,
    out: Annotated[
        Path | None,
        _at_scale(metavar="FILE.jsonl", help="Write results there, and resume from them."),
    ] = None,
    retry_errors: Annotated[
        bool, _at_scale("--retry-errors", help="On resuming, try the unread files again.")
    ] = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Look for a key's mark.

    Exits 0 if all are marked, 1 if some are not or show different content, and 2 on any error.
    """
    if not paths and files_from is None:
        raise UserError("There is nothing to verify; name files or folders, or give --files-from.")
    if retry_errors and not out:
        raise UserError("--retry-errors reads an earlier run's results; name them with --out.")
    if original and ledger is None:
        raise UserError("--original tests the marks of a picture's records; add --ledger.")
    if report and out:
        raise UserError(
            "A report needs its images verified in one run; scan with --out, then verify the "
            "files that matter with --report."
        )
    scan = Scan(
        keys=key,
        model=model,
        fpr=fpr,
        sizes=[parse_size(each) for each in size or []],
        only_sizes=only_sizes,
        restorer=options.chosen_restorer(restorer, None),
        ledger=ledger,
        originals=original or [],
        trust=trust or [],
        device=device,
        dtype=dtype,
        offload=offload,
        lora=lora or [],
        region=None if region is None else parse_box(region),
        thorough=thorough,
    )
    files = _Files(paths or [], files_from, null)
    rest = iter(files)
    first = list(islice(rest, MAX_REPORT_IMAGES + 1))
    if not first:
        raise typer.Exit(2)
    total = len(first) if len(first) <= MAX_REPORT_IMAGES else None
    if report:
        from gaussmarker.reports.evidence import check_report, write_report

        check_report(report, len(first))
    system.reuse_freed_memory()
    system.share_one_heap()
    table, exhibits = VerdictTable(several_keys=len(key) > 1), list[FileResult]()
    with ExitStack() as stack:
        stack.callback(table.flush)
        cluster = stack.enter_context(connected(workers, scheduler))
        advance = stack.enter_context(terminal.progress("Verifying"))

        def track(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
            for done, item in enumerate(items):
                advance(done, total, description)
                yield item
            advance(0, total, "Verifying")

        def show(result: FileResult) -> None:
            if as_json:
                terminal.print_json(result.as_json())
            elif not out:
                table.add(result)
            elif result.error:
                terminal.note(result.error)
            if report:
                exhibits.append(result)

        summary = run_scan(
            scan,
            chain(first, rest),
            out=out,
            retry_errors=retry_errors,
            cluster=cluster,
            on_result=show,
            on_progress=lambda done: advance(done, total),
            track=track,
        )
    if as_json:
        for line in summarised(summary):
            terminal.note(line)
    else:
        table.conclude(summary)
    if out and summary.errors:
        terminal.note(f"{out} names each unread file; --retry-errors tries them again.")
    if files.passed_over:
        terminal.note(
            "Files not named as images, and links to folders, were passed over: "
            f"{files.passed_over:,}, such as {files.example}."
        )
    if report:
        write_report(report, exhibits, summary.setup, private=private)
        terminal.note(f"Wrote {report}.")
    raise typer.Exit(summary.exit_code)
