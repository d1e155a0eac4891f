"""A scan's results file: a header, then a line of JSON for each image, appended as it is verified."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from gaussmarker._common import files, jsonl
from gaussmarker.errors import UserError
from gaussmarker.verification.results import FileResult, Kind, kind_of, stamp_of

FORMAT = "gaussmarker-scan"
VERSION = 2
MAX_LINE_BYTES = 16 * 2**20
# A kill loses no line. A power cut may lose those of this many seconds, which are then redone.
SYNC_SECONDS = 1


class Journal:
    """The file is the record. Its paths are indexed in a temporary database, so memory stays flat."""

    def __init__(self, file: BinaryIO, index: sqlite3.Connection) -> None:
        self._file, self._index, self._synced = file, index, time.monotonic()
        index.execute("CREATE TABLE files (path PRIMARY KEY, stamp, kind, met) WITHOUT ROWID")

    @staticmethod
    def check(path: Path) -> None:
        """Refuse a place where no result could be written."""
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a file; name one for the results, like results.jsonl.")
        with files.named(path):
            files.check_writable(path.resolve())

    @classmethod
    @contextmanager
    def open(cls, path: Path, settings: Mapping[str, Any]) -> "Iterator[Journal]":
        """Start the file, or go on with one that was made with the same settings."""
        path = path.resolve() if path.is_symlink() else path
        lock = path.with_name(f".{path.name}.lock")
        with ExitStack() as stack:
            stack.enter_context(
                jsonl.sole_writer(lock, f"Another scan is writing to {path}; wait for it.")
            )
            if not path.exists() or not path.stat().st_size:
                files.replace(path, _line({"format": FORMAT, "version": VERSION, **settings}))
            file = stack.enter_context(jsonl.opened(path, "r+b"))
            _check_header(path, file.readline(MAX_LINE_BYTES), settings)
            try:
                journal = cls(file, stack.enter_context(closing(sqlite3.connect(""))))
                remedy = "its file is verified anew"
                jsonl.replay(file, journal._remember, remedy, first=2, longest=MAX_LINE_BYTES)
                if file.tell() < os.fstat(file.fileno()).st_size:  # The rest was torn by a kill.
                    file.truncate()
                yield journal
            except sqlite3.OperationalError as error:
                raise UserError(
                    f"Cannot index the scan's files ({error}); point TMPDIR at a disk with room."
                ) from None
            finally:
                with files.named(path):
                    os.fsync(file.fileno())

    def meet(self, path: str, *, retry_errors: bool) -> tuple[bool, Kind | None]:
        """Whether this run meets the file for the first time, and its earlier result, if that stands."""
        name = os.fsencode(path)
        found = self._index.execute("SELECT stamp, kind, met FROM files WHERE path = ?", [name])
        stamp, kind, met = found.fetchone() or (None, None, False)
        if met:
            return False, None
        stands = kind and not (retry_errors and kind == "error") and stamp_of(path) in (None, stamp)
        kind = kind if stands else None
        self._index.execute("REPLACE INTO files VALUES (?, NULL, ?, 1)", [name, kind])
        return True, kind

    def deleted(self) -> Iterator[str]:
        """The files whose verdicts of an earlier run stand, though they are no longer there."""
        rows = self._index.execute("SELECT path FROM files WHERE kind != 'error'")
        return (os.fsdecode(name) for [name] in rows if not os.path.exists(name))

    def append(self, result: FileResult) -> None:
        due = time.monotonic() - self._synced > SYNC_SECONDS
        jsonl.append(self._file, _line(result.as_json() | {"stamp": result.stamp}), sync=due)
        if due:
            self._synced = time.monotonic()

    def _remember(self, entry: dict[str, Any]) -> None:
        row = os.fsencode(entry["path"]), entry["stamp"], kind_of(entry)
        try:
            self._index.execute("REPLACE INTO files VALUES (?, ?, ?, 0)", row)
        except sqlite3.ProgrammingError:
            raise TypeError("the stamp is a list or an object") from None


def _line(entry: Mapping[str, Any]) -> bytes:
    return json.dumps(entry, allow_nan=False).encode() + b"\n"


def _check_header(path: Path, line: bytes, settings: Mapping[str, Any]) -> None:
    try:
        header = json.loads(line)
        ours = header["format"] == FORMAT and line.endswith(b"\n")
        newer = header["version"] > VERSION
    except (ValueError, LookupError, TypeError, RecursionError):
        ours = newer = False
    if not ours:
        raise UserError(f"{path} exists and holds no scan's results; name another file.")
    if newer:
        raise UserError(f"{path} was made by a newer release; upgrade gaussmarker.")
    if header["version"] == 1:  # It was begun before there was a second version of the mark.
        header["restorer_2"] = settings["restorer_2"]
    header.setdefault("thorough", False)
    if odd := [name for name, value in settings.items() if header.get(name) != value]:
        raise UserError(
            f"The results in {path} differ in their {' and '.join(odd)}; repeat their options to "
            "resume, or name another file."
        )
