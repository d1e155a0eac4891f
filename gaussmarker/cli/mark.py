"""`gaussmarker mark`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from gaussmarker import credentials
from gaussmarker._common import terminal
from gaussmarker._common.parsing import parse_fields, parse_payload
from gaussmarker.cli import options
from gaussmarker.cli.saved import report
from gaussmarker.errors import UserError
from gaussmarker.schemes.keys import Key

T = TypeVar("T")


@terminal.plain_warnings()
def mark(
    key: options.KeyOption,
    paths: Annotated[list[Path], typer.Argument(help="Image files, and folders to search.")],
    out: options.OutOption,
    format: options.FormatOption = "png",
    payload: options.PayloadOption = None,
    made_by: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="The model that made them. Only then do credentials say one did."
        ),
    ] = None,
    model_version: options.ModelVersionOption = None,
    again: Annotated[
        bool, typer.Option("--again", help="Give pictures that hold this key's mark a new one.")
    ] = False,
    ledger: options.LedgerOption = None,
    field: options.FieldOption = None,
    certificate: options.CertificateOption = None,
    signing_key: options.SigningKeyOption = None,
    provider: options.ProviderOption = None,
    time_stamp_url: options.TimeStampOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Save marked copies of finished pictures. Run again, it resumes.

    Exits 0 if all are marked, 1 if some are only faintly, and 2 if any is left out.
    """
    if made_by is not None and not made_by.strip():
        raise UserError("--made-by is empty; name the model, or leave it out.")
    if model_version and not made_by:
        raise UserError("--model-version names no model; give --made-by too.")
    own, fields = None if payload is None else parse_payload(payload), parse_fields(field)
    loaded = Key.load(key)
    signer = credentials.chosen_signer(
        certificate, signing_key, provider=provider, time_stamp_url=time_stamp_url
    )

    from gaussmarker.generation.marker import Marker
    from gaussmarker.issuing.copies import mark_files

    with options.opened_ledger(ledger, create=True) as store:
        marker = Marker(None, loaded, ledger=store, signer=signer, model_version=model_version)
        outcomes = mark_files(
            marker,
            paths,
            out,
            payload=own,
            fields=fields,
            format=format,
            model=made_by,
            again=again,
        )
        tracked = terminal.track(outcomes, "Marking", None)
        code = report(_at_least_one(tracked, paths), as_json=as_json)
    raise typer.Exit(code)


def _at_least_one(outcomes: Iterator[T], paths: list[Path]) -> Iterator[T]:
    if (first := next(outcomes, None)) is None:
        where = ", ".join(map(str, paths))
        raise UserError(f"There are no images in {where}; name the files themselves.")
    yield first
    yield from outcomes
