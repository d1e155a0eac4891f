"""Records as CSV or JSON lines."""

import codecs
import csv
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gaussmarker._common import files, spreadsheets
from gaussmarker.errors import LedgerError
from gaussmarker.ledger.record import SHOWN, Record


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    text = "" if value is None else str(value).replace("\0", r"\x00")
    return spreadsheets.guarded(text)


def export(records: Iterable[Record], path: str | os.PathLike[str]) -> int:
    """Write a .csv or .jsonl file for its owner alone, whole or not at all. Return the count.

    `records` is read once, so `Ledger.stream()` exports any number in little memory.
    """
    path, count = Path(path), 0
    as_csv = path.suffix.lower() == ".csv"
    if not as_csv and path.suffix.lower() != ".jsonl":
        raise LedgerError(f"Cannot tell which format {path} should have; end it in .csv or .jsonl.")
    try:
        with files.replacing(path, private=True) as raw:
            # Without a byte-order mark, Excel garbles other scripts.
            file = codecs.getwriter("utf-8-sig" if as_csv else "utf-8")(raw, "backslashreplace")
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
