"""`gaussmarker mark`."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from gaussmarker._common import system, terminal
from gaussmarker._common.cluster.connecting import SchedulerOption, WorkersOption, connected
from gaussmarker._common.discovery import read_listing
from gaussmarker._common.parsing import parse_fields, parse_payload
from gaussmarker.cli import options
from gaussmarker.cli.saved import report
from gaussmarker.errors import UserError

T = TypeVar("T")


@terminal.plain_warnings()
def mark(
    keys: Annotated[
        list[Path],
        typer.Option(
            "--key", metavar="KEYFILE", help="Made by `keygen`. Any after the first are retired."
        ),
    ],
    out: options.OutOption,
    paths: Annotated[
        list[str] | None, typer.Argument(help="Images, videos, and folders to search.")
    ] = None,
    format: Annotated[
        str,
        typer.Option(metavar="same|png|jpeg|webp|avif|tiff", help="What the copies are saved as."),
    ] = "same",
    quality: Annotated[
        int | None,
        typer.Option(min=1, max=100, help="Of a lossy copy. By default its source's, or 95."),
    ] = None,
    metadata: Annotated[
        str, typer.Option(metavar="rights|all|none", help="What the copies keep of it.")
    ] = "rights",
    strength: Annotated[
        float,
        typer.Option(help="Scales the change, from 0.25 to 4, though never until it is seen."),
    ] = 1,
    payload: options.PayloadOption = None,
    made_by: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="The model that made them. Only then do the copies say one did."
        ),
    ] = None,
    model_version: options.ModelVersionOption = None,
    again: Annotated[
        bool, typer.Option("--again", help="Give pictures that hold a key's mark a new one.")
    ] = False,
    ledger: options.LedgerOption = None,
    field: options.FieldOption = None,
    certificate: options.CertificateOption = None,
    signing_key: options.SigningKeyOption = None,
    provider: options.ProviderOption = None,
    time_stamp_url: options.TimeStampOption = None,
    restorer: options.RestorerOption = None,
    device: options.DeviceOption = None,
    files_from: options.FilesFromOption = None,
    null: options.NullOption = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Save marked copies of finished pictures and videos. Run again, it resumes.

    Exits 0 if all are marked, 1 if some are only faintly, and 2 if any file is left out.
    """
    if not paths and files_from is None:
        raise UserError("There is nothing to mark; name files or folders, or give --files-from.")
    if made_by is not None and not made_by.strip():
        raise UserError("--made-by is empty; name the model, or leave it out.")
    if model_version and not made_by:
        raise UserError("--model-version names no model; give --made-by too.")
    own, fields = None if payload is None else parse_payload(payload), parse_fields(field)
    listed = [] if files_from is None else list(read_listing(files_from, null))

    import torch

    from gaussmarker.issuing.copies import places_of
    from gaussmarker.issuing.drafts import Terms
    from gaussmarker.issuing.workers import MarkJob, on_cluster

    job = MarkJob(
        key=keys[0],
        retired=keys[1:],
        terms=Terms(made_by, fields, format, True, again, quality, metadata, strength, device),
        payload=own,
        ledger=ledger,
        restorer=options.chosen_restorer(restorer, keys[0]),
        model_version=model_version,
        certificate=certificate,
        signing_key=signing_key,
        provider=provider,
        time_stamp_url=time_stamp_url,
    )
    places = _at_least_one(places_of([*(paths or []), *listed], out), paths or ["the list"])
    copier = job.open()
    system.reuse_freed_memory()
    system.share_one_heap()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # Each core has a picture of its own.
    try:
        with copier.issuer.ledger or nullcontext(), connected(workers, scheduler) as cluster:
            on_workers = partial(on_cluster, cluster, job, copier.issuer.key.id)
            outcomes = copier.fill(out, places, on_workers if cluster else copier.in_threads)
            code = report(terminal.track(outcomes, "Marking", None), as_json=as_json)
    finally:
        torch.set_num_threads(threads)
    raise typer.Exit(code)


def _at_least_one(places: Iterator[T], paths: list[str]) -> Iterator[T]:
    first = next(places, None)
    if first is None:
        raise UserError(f"There are no images in {', '.join(paths)}; name the files themselves.")
    return chain([first], places)
