"""`gaussmarker verify`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gaussmarker import terminal
from gaussmarker.cli import options
from gaussmarker.keys import Key
from gaussmarker.provenance.results import FileResult
from gaussmarker.provenance.wording import in_words


def _cells(result: FileResult, *, several_keys: bool) -> dict[str, str]:
    reading = result.reading
    if reading is None:
        return {"Verdict": "error", "Image": result.path}
    record, credentials = reading.record, reading.credentials
    return {
        "Verdict": reading.verdict,
        "p-value": f"{reading.p_value:.1g}",
        "Key": reading.key_id or "" if several_keys else "",
        "Payload": reading.payload.hex() if reading.payload else "",
        "Pose": str(reading.pose or ""),
        "Record": f"{record.id[:8]}, {record.created:%Y-%m-%d}, {reading.match}" if record else "",
        "Credentials": credentials.state if credentials and credentials.state != "absent" else "",
        "Image": result.path,
    }


def print_results(results: Sequence[FileResult], *, several_keys: bool = False) -> None:
    """Print the table, without its empty columns, then what its verdicts do not mean."""
    rows = [_cells(result, several_keys=several_keys) for result in results]
    columns = [name for name in max(rows, key=len) if any(row.get(name) for row in rows)]
    terminal.print_table(columns, ([row.get(name, "") for name in columns] for row in rows))
    caveats = {}
    for result in results:
        if (reading := result.reading) is None:
            terminal.note(str(result.error))
            continue
        for remark in reading.conflict, reading.credentials and reading.credentials.problem:
            if remark:
                terminal.note(f"{result.path}: {remark}")
        if (statement := in_words(reading)).tone != "match":
            caveats[statement.headline] = statement.meaning
    counts = Counter(result.status for result in results)
    print(
        f"\n{counts['marked']} marked, {counts['not_found']} not found, {counts['error']} unread."
    )
    for headline, meaning in caveats.items():
        print(f"{headline}. {meaning}")


def _found(paths: Sequence[str]) -> list[str]:
    from gaussmarker.walking import find_images

    found: list[str] = []
    for path in paths:
        within = list(find_images([path]))
        if not within:
            terminal.note(f"There are no images in {path}; name the files themselves.")
        found += within
    if not found:
        raise typer.Exit(2)
    return found


@options.plain_warnings()
def verify(
    paths: Annotated[list[str], typer.Argument(help="Image files, and folders to search.")],
    key: Annotated[
        list[Path], typer.Option(metavar="KEYFILE", help="Made by `keygen`. May be repeated.")
    ],
    model: options.ModelOption,
    fpr: Annotated[
        float | None,
        typer.Option(
            help="The chance of a false alarm, per image.", show_default="1e-6, or 0.01 for paper"
        ),
    ] = None,
    ledger: options.LedgerOption = None,
    trust: options.TrustOption = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write evidence to hand to others.")
    ] = None,
    private: Annotated[
        bool, typer.Option(help="Whether the report shows records' prompts and fields.")
    ] = True,
    size: Annotated[
        list[str] | None,
        typer.Option(metavar="WxH", help="One that images were generated at. May be repeated."),
    ] = None,
    only_sizes: Annotated[
        bool, typer.Option("--only-sizes", help="Try only those and the ledger's, which is faster.")
    ] = False,
    restorer: options.RestorerOption = None,
    device: options.DeviceOption = None,
    dtype: options.DtypeOption = None,
    offload: options.OffloadOption = False,
    lora: options.LoraOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Look for a key's mark.

    Exits 0 if all are marked, 1 if some are not or show different content, and 2 on any error.
    """
    first, *others = map(Key.load, key)
    sizes = [options.parse_size(each) for each in size or []]
    found = _found(paths)
    with options.opened_ledger(ledger, create=False) as store:
        from gaussmarker.credentials import Trust
        from gaussmarker.diffusion import Source
        from gaussmarker.folders import verify_files
        from gaussmarker.marker import Marker
        from gaussmarker.provenance.report import check_report, write_report

        if report:
            check_report(report, len(found))
        marker = Marker(
            Source(model, device=device, dtype=dtype, offload=offload, lora=lora),
            first,
            other_keys=others,
            restorer=options.chosen_restorer(restorer, key[0]),
            ledger=store,
            trust=Trust.load(trust) if trust else None,
        )
        verified = verify_files(marker, found, fpr=fpr, sizes=sizes, only_sizes=only_sizes)
        results = []
        for result in terminal.track(verified, "Verifying", len(found)):
            results.append(result)
            if as_json:
                terminal.print_json(result.as_json())
    if not as_json:
        print_results(results, several_keys=bool(others))
        readings = [each.reading for each in results if each.reading and each.reading.marked]
        if ledger and (unnamed := sum(reading.record is None for reading in readings)):
            print(f"No record in the ledger could be named for {unnamed} of the marked images.")
    if report:
        write_report(report, results, marker.setup(fpr), private=private)
        terminal.note(f"Wrote {report}.")
    raise typer.Exit(max(each.exit_code for each in results))
