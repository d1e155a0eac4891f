"""The loop that fills a folder with files and a ledger with their records, so that a kill loses neither.

A file must not be seen before it has a record, and a signed one cannot be made again byte for byte.
So it is first held under a hidden name, then recorded, and only then given its own name.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from gaussmarker._common import files
from gaussmarker.errors import ImageError, LedgerError
from gaussmarker.issuing.recording import add_records, twin_of
from gaussmarker.issuing.results import Issued, SavedImage, Unmarked
from gaussmarker.ledger.fingerprint import file_sha256

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger, Record


class Task(Protocol):
    """One file that a job is to save."""

    @property
    def source(self) -> Path | None:
        """The finished picture that it is a copy of."""

    def earlier(self, folder: "Folder", issued: Issued) -> SavedImage | None:
        """The file, if another run saved it, or recorded it and was about to."""

    def names(self, issued: Issued) -> Iterator[Path]:
        """The paths to try for it, in turn. This is called before it is recorded."""


@dataclass(frozen=True)
class Folder:
    path: Path
    ledger: "Ledger | None"

    def fill(
        self, made: Iterable[tuple[Task, Issued | SavedImage | ImageError]]
    ) -> Iterator[SavedImage | Unmarked]:
        """Save what was made for each task, unless another run has done so meanwhile."""
        for task, outcome in made:
            if isinstance(outcome, ImageError):
                error = outcome.of(str(task.source)) if task.source else outcome
                yield Unmarked(task.source, str(error))
                continue
            if isinstance(outcome, Issued):
                outcome = self._saved_once(task, outcome)
            yield outcome

    def _saved_once(self, task: Task, issued: Issued) -> SavedImage:
        try:
            with self.locked():
                return task.earlier(self, issued) or self._save(task, issued)
        finally:
            if issued.on_disk and files.STAGED.fullmatch(issued.on_disk.name):
                issued.on_disk.unlink(missing_ok=True)

    def locked(self) -> AbstractContextManager[None]:
        """Keep other commands that fill this folder from saving a file."""
        return files.locked(self.path / ".lock")

    def waiting(self, record: "Record") -> Path | None:
        """The record's file, if a killed run left it held."""
        held = self._held(record)
        return held if file_sha256(held) == record.file_sha256 else None

    def release(self, record: "Record") -> None:
        self._held(record).unlink(missing_ok=True)

    def _save(self, task: Task, issued: Issued) -> SavedImage:
        record, twin, file = issued.record, None, issued.content
        if self.ledger and record:
            twin = twin_of(self.ledger, record)
        names = task.names(replace(issued, records=[twin]) if twin else issued)
        if self.ledger and record and not twin:
            self.release(record)
            file = save(file, [self._held(record)])
            try:
                add_records(self.ledger, [issued])
            except LedgerError:
                self.release(record)
                raise
        path = save(file, names)
        if record:
            self.release(record)
        return issued.saved_as(path, twin or record, task.source)

    def _held(self, record: "Record") -> Path:
        """By the picture, so that one that is made again replaces what a killed run left."""
        return self.path / f".{record.pixels_sha256[:32]}.held"


def save(data: files.Content, names: Iterable[Path]) -> Path:
    """Write a file under the first free name. Another process may be filling the same folder."""
    for path in names:
        try:
            files.create(path, data)
        except FileExistsError:
            continue
        return path
    raise AssertionError("The names ran out.")
