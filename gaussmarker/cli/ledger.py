"""`gaussmarker ledger`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from gaussmarker import ledger as ledgers
from gaussmarker._common import terminal
from gaussmarker._common.parsing import parse_fields, parse_payload
from gaussmarker.cli.options import LedgerOption
from gaussmarker.errors import UserError
from gaussmarker.reports.wording import counted

if TYPE_CHECKING:
    from gaussmarker.ledger.searching import Filters

SHORT_ID, SHORT_PROMPT = 12, 60
# Of the records that are about to be deleted.
MOST_SHOWN = 20

app = terminal.new_app("List, show, search, export and delete the records of images.")

Location = Annotated[str, get_args(LedgerOption)[1]]  # Here it cannot be left out.
Words = Annotated[
    list[str] | None,
    typer.Argument(help="Words in the prompt, model, source's name or fields, or NAME=VALUE."),
]
Payload = Annotated[str | None, typer.Option(metavar="HEX", help="Only with this payload.")]
KeyId = Annotated[str | None, typer.Option(metavar="ID", help="Only of this key.")]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="From its start, in UTC.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="Through to its end, in UTC.")]
Fields = Annotated[
    list[str] | None,
    typer.Option("--field", metavar="NAME=VALUE", help="Only with this field. May be repeated."),
]
Limit = Annotated[int, typer.Option(min=1, max=10**6, help="How many to print.")]
Offset = Annotated[int, typer.Option(min=0, max=10**9, help="How many of the newest to skip.")]


def _filters(
    payload: str | None,
    key_id: str | None,
    since: str | None,
    until: str | None,
    pairs: list[str] | None,
) -> "Filters":
    start = None if since is None else ledgers.period(since).start
    end = None if until is None else ledgers.period(until).end
    if start and end and start >= end:
        raise UserError(f"--since {since} is later than --until {until}; swap them.")
    return {
        "payload": None if payload is None else parse_payload(payload),
        "key_id": key_id and key_id.strip().lower(),
        "since": start,
        "until": end,
        "fields": parse_fields(pairs),
    }


def _row(record: "ledgers.Record") -> list[str]:
    prompt = record.prompt or str(record.settings.get("source", ""))
    return [
        record.id[:SHORT_ID],
        f"{record.created:%Y-%m-%d %H:%M:%S}",
        record.payload.hex(),
        f"{record.width}x{record.height}",
        " ".join(f"{name}={value}" for name, value in record.fields.items()),
        prompt if len(prompt) <= SHORT_PROMPT else f"{prompt[: SHORT_PROMPT - 1]}…",
    ]


def _print_table(records: "list[ledgers.Record]") -> None:
    headers = ["Record", "Created (UTC)", "Payload", "Size", "Fields", "Prompt or source"]
    terminal.print_table(headers, map(_row, records))


@app.command("list")
def list_(
    location: Location, limit: Limit = 50, offset: Offset = 0, as_json: terminal.JsonOption = False
) -> None:
    """Print the newest records."""
    search(location, limit=limit, offset=offset, as_json=as_json)


@app.command()
def show(
    id: Annotated[str, typer.Argument(help="A record's id, or its first digits.")],
    location: Location,
    as_json: terminal.JsonOption = False,
) -> None:
    """Print one record in full."""
    with ledgers.Ledger(location) as ledger:
        shown = ledger.get(id).as_json()
    if as_json:
        terminal.print_json(shown)
        return
    for name, value in shown.items():
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value
        print(terminal.plain(f"{name:14} {'' if text is None else text}".rstrip(" ")))


@app.command()
def search(
    location: Location,
    words: Words = None,
    payload: Payload = None,
    key_id: KeyId = None,
    since: Since = None,
    until: Until = None,
    fields: Fields = None,
    limit: Limit = 50,
    offset: Offset = 0,
    as_json: terminal.JsonOption = False,
) -> None:
    """Print the newest records that match all that you give."""
    text, filters = " ".join(words or []), _filters(payload, key_id, since, until, fields)
    with ledgers.Ledger(location) as ledger:
        found = ledger.search(text, limit=limit, offset=offset, **filters)
        total = ledger.count(text, **filters) if offset or len(found) == limit else len(found)
    if as_json:
        for record in found:
            terminal.print_json(record.as_json())
    elif found:
        _print_table(found)
    if (seen := offset + len(found)) < total:
        terminal.note(
            f"{len(found):,} of {counted(total, 'record')}; the next are at --offset {seen}."
        )
    elif not as_json:
        terminal.note(
            f"{len(found):,} of {counted(total, 'record')}." if total else "No records found."
        )


@app.command()
def export(
    location: Location,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .jsonl file to write.")],
    words: Words = None,
    payload: Payload = None,
    key_id: KeyId = None,
    since: Since = None,
    until: Until = None,
    fields: Fields = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Write all records, or those that match, to a file."""
    text, filters = " ".join(words or []), _filters(payload, key_id, since, until, fields)
    with ledgers.Ledger(location) as ledger:
        if out.resolve() == Path(str(ledger)).resolve():
            raise UserError(f"{out} is the ledger itself; export to another file.")
        records = ledger.stream(text, **filters)
        total = ledger.count(text, **filters)
        count = ledgers.export(terminal.track(records, "Exporting", total), out)
    if as_json:
        terminal.print_json({"path": str(out), "records": count})
    else:
        print(terminal.plain(f"Wrote {counted(count, 'record')} to {out}."))


def _note_other_spellings(ledger: "ledgers.Ledger", filters: "Filters") -> None:
    """A customer is not erased while a record has their name in another case."""
    rest = filters.copy()
    text = " ".join(f'{name}="{value}"' for name, value in (rest.pop("fields") or {}).items())
    if left := ledger.count(text, **rest):
        terminal.note(
            f"--field must match exactly, so a search for {text} still finds "
            f"{counted(left, 'record')}."
        )


@app.command()
def delete(
    location: Location,
    ids: Annotated[
        list[str] | None, typer.Argument(help="Records' ids, or their first digits.")
    ] = None,
    payload: Payload = None,
    key_id: KeyId = None,
    since: Since = None,
    until: Until = None,
    fields: Fields = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    scrub: Annotated[
        bool, typer.Option(help="Rewrite an SQLite file, so that no trace is left. Slow if large.")
    ] = True,
    as_json: terminal.JsonOption = False,
) -> None:
    """Delete records for good, by their ids or all that match. Their images keep the mark."""
    filters = _filters(payload, key_id, since, until, fields)
    if bool(ids) == any(filters.values()):
        raise UserError("Name the records either by their ids, or by options such as --field.")
    with ledgers.Ledger(location) as ledger:
        records = map(ledger.get, ids) if ids else ledger.stream(**filters)
        found = list(dict.fromkeys(record.id for record in records))
        if found and not yes:
            how_many = counted(len(found), "record")
            if as_json or not sys.stdin.isatty():
                raise UserError(f"Deleting {how_many} cannot be undone; add --yes to go ahead.")
            _print_table([ledger.get(id) for id in found[:MOST_SHOWN]])
            typer.confirm(f"Delete {how_many} for good?", abort=True)
        count = ledger.delete(found, scrub=scrub)
        if fields:
            _note_other_spellings(ledger, filters)
    if as_json:
        terminal.print_json({"deleted": found})
    else:
        print(f"Deleted {counted(count, 'record')}.")


@app.command()
def upgrade(location: Location) -> None:
    """Bring a ledger to this release's version, for writers who may not alter its tables."""
    with ledgers.Ledger(location) as ledger:
        ledger.upgrade()
        print(terminal.plain(f"The ledger {ledger} is up to date."))
