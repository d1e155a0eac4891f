"""Records as CSV or JSON lines."""

import csv
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from gaussmarker.errors import LedgerError
from gaussmarker.ledger.record import SHOWN, Record

# An apostrophe guards a start that a spreadsheet would run. Text that looks guarded already gets
# one more, so that removing one is always right.
_FORMULA = re.compile(r"'*[=+\-@＝＋－＠\s]")


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    text = "" if value is None else str(value).replace("\0", r"\x00")
    return f"'{text}" if _FORMULA.match(text) else text


@contextmanager
def _replacing(path: Path, encoding: str) -> Iterator[TextIO]:
    """Yield a private file that takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, staged = tempfile.mkstemp(".part", ".", path.parent)
    try:
        with open(handle, "w", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
            file.flush()
            os.fsync(handle)
        os.replace(staged, path)
    finally:
        Path(staged).unlink(missing_ok=True)


def export(records: Iterable[Record], path: str | os.PathLike[str]) -> int:
    """Write a .csv or .jsonl file for its owner alone, whole or not at all. Return the count.

    `records` is read once, so `Ledger.stream()` exports any number in little memory.
    """
    path, count = Path(path), 0
    as_csv = path.suffix.lower() == ".csv"
    if not as_csv and path.suffix.lower() != ".jsonl":
        raise LedgerError(f"Cannot tell which format {path} should have; end it in .csv or .jsonl.")
    try:
        # Without a byte-order mark, Excel garbles other scripts.
        with _replacing(path, "utf-8-sig" if as_csv else "utf-8") as file:
            # Quotes keep a cell whole even in a spreadsheet that also splits at semicolons.
            table = csv.writer(file, quoting=csv.QUOTE_ALL)
            if as_csv:
                table.writerow(SHOWN)
            for record in records:
                if as_csv:
                    table.writerow(map(_cell, record.as_json().values()))
                else:
                    print(json.dumps(record.as_json()), file=file)
                count += 1
    except OSError as error:
        raise LedgerError(
            f"Cannot write {path} ({error.strerror}); check the path and the disk."
        ) from None
    return count
