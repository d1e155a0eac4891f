"""The loop that fills a folder with files and a ledger with their records, so that a kill loses neither.

A file must not be seen before it has a record, and a signed one cannot be made again byte for byte.
So it is first held under a hidden name, then recorded, and only then given its own name.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from gaussmarker._common import files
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

    def earlier(self, folder: "Folder") -> SavedImage | None:
        """The file, if an earlier run saved it, or recorded it and was about to."""

    def names(self, issued: Issued) -> Iterator[Path]:
        """The paths to try for it, in turn. This is called before it is recorded."""


T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Folder:
    path: Path
    ledger: "Ledger | None"

    def fill(
        self,
        batches: Iterable[Sequence[T]],
        make: Callable[[list[T]], Iterable[Issued | Unmarked]],
    ) -> Iterator[SavedImage | Unmarked]:
        """Yield what became of each task. `make` is given those of a batch that are still to do."""
        for batch in batches:
            earlier = [task.earlier(self) for task in batch]
            due = [task for task, saved in zip(batch, earlier, strict=True) if not saved]
            made = iter(make(due) if due else [])
            for task, saved in zip(batch, earlier, strict=True):
                outcome = saved or next(made)
                yield self._save(task, outcome) if isinstance(outcome, Issued) else outcome

    def waiting(self, record: "Record") -> bytes | None:
        """The record's file, if a killed run left it held."""
        held = self._held(record)
        return held.read_bytes() if file_sha256(held) == record.file_sha256 else None

    def release(self, record: "Record") -> None:
        self._held(record).unlink(missing_ok=True)

    def _save(self, task: Task, issued: Issued) -> SavedImage:
        record, twin = issued.record, None
        if self.ledger and record:
            twin = twin_of(self.ledger, record)
        names = task.names(replace(issued, record=twin or record))
        if self.ledger and record and not twin:
            files.replace(self._held(record), issued.file)
            add_records(self.ledger, [issued])
        path = save(issued.file, names)
        if record:
            self.release(record)
        record_id = (twin or record).id if record else None
        said = issued.payload, issued.prompt or None, record_id, issued.mark_in, issued.problem
        return SavedImage(path, *said, source=task.source)

    def _held(self, record: "Record") -> Path:
        """By the picture, so that one that is made again replaces what a killed run left."""
        return self.path / f".{record.pixels_sha256[:32]}.held"


def save(data: bytes, names: Iterable[Path]) -> Path:
    """Write a file under the first free name. Another process may be filling the same folder."""
    for path in names:
        try:
            files.create(path, data)
        except FileExistsError:
            continue
        return path
    raise AssertionError("The names ran out.")
