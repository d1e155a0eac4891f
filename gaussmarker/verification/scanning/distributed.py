"""A scanner whose work is done by a cluster. This process then loads no key and no model."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

from distributed import Client

from gaussmarker._common.cluster.pool import WorkerPool
from gaussmarker.errors import ClusterError, ImageError
from gaussmarker.ledger.databases import is_url
from gaussmarker.verification.results import FileResult, stamp_of
from gaussmarker.verification.scanning.settings import Location, Scan

if TYPE_CHECKING:
    from gaussmarker.verification.scanning.scanner import Scanner


def whole_path(path: Location) -> str:
    return os.path.join(os.getcwd(), os.path.expanduser(path))


def portable_ledger(location: Location) -> str:
    text = os.fspath(location).removeprefix("sqlite:///")
    if not is_url(text):
        return whole_path(text)
    if re.search(r":.*@|password\s*=", text.partition("://")[2] or text, re.I):
        raise ClusterError(
            "The ledger's URL holds a password, which would be sent to the workers; take it out, "
            "and give it to them in PGPASSWORD or ~/.pgpass."
        )
    return text


def _portable(scan: Scan) -> Scan:
    """Workers start in folders of their own."""
    return replace(
        scan,
        keys=[whole_path(each) for each in scan.keys],
        model=whole_path(scan.model)
        if scan.model and os.path.exists(whole_path(scan.model))
        else scan.model,
        restorer=scan.restorer and whole_path(scan.restorer),
        ledger=None if scan.ledger is None else portable_ledger(scan.ledger),
        originals=[whole_path(each) for each in scan.originals],
        trust=[whole_path(each) for each in scan.trust],
        lora=[whole_path(each) for each in scan.lora],
    )


def _open(scan: Scan, base: str) -> "Scanner":
    from gaussmarker.verification.scanning.scanner import Scanner

    return Scanner(scan, base)


def _verify(scanner: "Scanner", paths: list[str]) -> list[FileResult]:
    return list(scanner.verify(paths))


def _fatal(path: str) -> FileResult:
    cause = "each worker that tried died, perhaps for want of memory; verify it by itself"
    return FileResult(path, error=str(ImageError(cause, path)), stamp=stamp_of(path))


class ClusterScanner:
    def __init__(self, scan: Scan, client: Client) -> None:
        self._pool = WorkerPool(client, partial(_open, _portable(scan), os.getcwd()))
        self.description = self._pool.description
        self.setup, self._batch_size = self._pool.call(attrgetter("setup", "batch_size"))

    def verify(self, paths: Iterable[str]) -> Iterator[FileResult]:
        """A task is whole batches, so that images are batched, and hence rounded, as in one process."""
        return self._pool.map(_verify, paths, self._batch_size, _fatal)

    def close(self) -> None:
        self._pool.close()
