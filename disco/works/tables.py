"""Tables as people and spreadsheets save them, and CSV that is safe to open in one."""

import csv
import gzip
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from gaussmarker._common import spreadsheets
from gaussmarker.errors import UserError

MAX_BYTES = 256 * 2**20
MAX_ROWS = 2_500_000
MAX_COLUMNS = 16_384
MAX_CELLS = 25_000_000
HEADER_ROWS = 50
_DELIMITERS = ",;\t|"
_GZIP, _ZIP, _XLS = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# A last line that no UTF-8 file can hold. It ends up inside a cell only if a quote is left open.
_END = "\ud800"
_MARKDOWN = re.compile(r"```|(?::?-{3,}:?)+")  # A closing fence, or the rule under a header.
_TOO_LARGE = f"it holds more than {MAX_BYTES // 2**20} MiB; split it"

# A last apostrophe keeps white space that reading would trim, as a first one does at the start.
_GUARD_END = re.compile(r"\s'*\Z")

csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))


class _UnreadableError(Exception):
    """The cause and the remedy, without the file's name."""


def read_table(
    path: str | os.PathLike[str],
    required: Sequence[str],
    optional: Sequence[str] = (),
    synonyms: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read delimited UTF-8 text, gzipped or not, or a workbook, with every cell as trimmed text.

    The header is the row that holds the `required` columns, so a title may stand above it. Names
    become lower case with underscores, absent `optional` columns are empty, and other named columns
    are kept. Blank rows are left out. The index is the row number that a spreadsheet would show.

    `synonyms` give other names for a column, which serve if the table lacks its own. The result's
    `attrs["headings"]` has each column's name as it was written.
    """
    try:
        readings = _readings(_unpacked(Path(path)))
        header, written, rows = _find_header(readings, required, optional, synonyms or {})
        table = _table(header, rows)
    except _UnreadableError as error:
        raise UserError(f"Cannot read {path}: {error}.") from None
    table = table.assign(**{name: "" for name in optional if name not in table})
    table.attrs["headings"] = dict(reversed(list(zip(header, written, strict=True))))
    return table


def whole_number(cell: str) -> int | None:
    """The number in `12` or `12.00`, of no more digits than a spreadsheet keeps; else None."""
    digits = re.fullmatch(r"([0-9]{1,15})(?:[.,]0{1,2})?", cell)
    return int(digits[1]) if digits else None


def to_csv(frame: pd.DataFrame) -> bytes:
    """Write CSV in which no text is a formula to a spreadsheet. `read_table` gives the text back.

    It starts with a byte-order mark, without which Excel garbles other scripts.
    """
    guarded = frame.astype(object).map(_guarded, na_action="ignore").rename(columns=_guarded)
    text = guarded.to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig", errors="backslashreplace")


def _guarded(cell: object) -> str:
    if not isinstance(cell, str):
        return str(cell)
    return spreadsheets.guarded(cell) + "'" * bool(_GUARD_END.search(cell))


def _unguarded(cell: str) -> str:
    cell = cell.strip()
    if _GUARD_END.search(cell):
        cell = cell.removesuffix("'")
    return spreadsheets.unguarded(cell)


def _unpacked(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
            data = stream.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise _UnreadableError("its compression is damaged; get a new copy") from None
    except OSError as error:
        raise _UnreadableError(f"{error.strerror}; check the path") from None
    if len(data) > MAX_BYTES:
        raise _UnreadableError(_TOO_LARGE)
    return data


def _readings(data: bytes) -> Iterable[Iterator[list[str]]]:
    """The ways to see a file as rows: one for each sheet, or for each delimiter."""
    if data.startswith((_ZIP, _XLS)):
        return _sheets(data)
    lines = max(data.count(b"\n"), data.count(b"\r"))
    _check_size(lines, cells=lines + max(data.count(each.encode()) for each in _DELIMITERS))
    try:
        data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _UnreadableError('it is not UTF-8 text; save it as "CSV UTF-8" or as xlsx') from None
    return (_records(data, delimiter) for delimiter in _DELIMITERS)


def _check_size(rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    """A small file can hold more of these than memory does."""
    if rows > MAX_ROWS:
        raise _too_many(MAX_ROWS, "rows")
    if columns > MAX_COLUMNS:
        raise _too_many(MAX_COLUMNS, "columns")
    if cells > MAX_CELLS:
        raise _too_many(MAX_CELLS, "cells")


def _too_many(most: int, units: str) -> _UnreadableError:
    return _UnreadableError(f"it spans more than {most:,} {units}; split it, or delete stray cells")


def _records(data: bytes, delimiter: str) -> Iterator[list[str]]:
    lines = chain(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=""), [_END])
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return (row for row in records if row != [_END])


def _sheets(data: bytes) -> list[Iterator[list[str]]]:
    try:
        if data.startswith(_ZIP):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise _UnreadableError(_TOO_LARGE)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets, cells = [], 0
        for listed in book.sheets_metadata:
            if listed.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(listed.name)
                last_row, last_column = sheet.end or (0, 0)
                cells += (last_row + 1) * (last_column + 1)
                _check_size(last_row + 1, last_column + 1, cells)
                sheets.append(sheet.to_python(skip_empty_area=False))
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        if "Cell limit" in str(error):  # Calamine's own, which is above ours.
            raise _too_many(MAX_CELLS, "cells") from None
        raise _UnreadableError(
            f"it does not open as a workbook ({error}); save it again as xlsx, with no password"
        ) from None
    return [([_as_text(cell) for cell in row] for row in sheet) for sheet in sheets]


def _as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time.min:
        return str(cell.date())
    return str(cell)


def _column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def _find_header(
    readings: Iterable[Iterator[list[str]]],
    required: Sequence[str],
    optional: Sequence[str],
    synonyms: Mapping[str, str],
) -> tuple[list[str], list[str], Iterator[tuple[int, list[str]]]]:
    """Find the first row with the most of our columns. Return its names, its cells and the rest."""
    best = (0, 0)
    header: list[str] = []
    written: list[str] = []
    below: Iterator[tuple[int, list[str]]] = iter(())
    for reading in readings:
        rows = enumerate(reading, start=1)
        top = list(islice(rows, HEADER_ROWS))
        for number, row in top:
            names = [_column_name(cell[:100]) for cell in row[: MAX_COLUMNS + 1]]
            own = {*names}
            names = [
                name if synonyms.get(name) in own else synonyms.get(name, name) for name in names
            ]
            score = (len({*required} & {*names}), len({*optional} & {*names}))
            if score > best:
                best, header, below = score, names, chain(top[number:], rows)
                written = [" ".join(_unguarded(cell[:100]).split()) for cell in row[: len(names)]]
    _check_size(columns=len(header))
    missing = [name for name in required if name not in header]
    if missing or not header:
        raise _UnreadableError(
            f"it has no column named {' or '.join(missing or optional)}; give it a header row"
            f" with {', '.join(required or optional)}"
        )
    for name in (*required, *optional):
        if header.count(name) > 1:
            raise _UnreadableError(f"it has two columns named {name}; remove or rename one")
    return header, written, below


def _table(header: list[str], rows: Iterable[tuple[int, list[str]]]) -> pd.DataFrame:
    places: dict[str, int] = {}
    for place, name in enumerate(header):
        if name:
            places.setdefault(name, place)
    kept: dict[int, list[str]] = {}
    for count, (number, row) in enumerate(rows, start=1):
        _check_size(cells=count * len(places))  # Short rows are filled up.
        if row and row[-1].endswith(_END):
            raise _UnreadableError(
                f"row {number} opens a quotation mark that never closes; close it"
            )
        if extra := next(filter(str.strip, row[len(header) :]), None):
            raise _UnreadableError(
                f"row {number} has more cells than the header, such as {extra[:60]!r};"
                " put quotation marks round any cell that holds the separator"
            )
        cells = [_unguarded(row[place]) if place < len(row) else "" for place in places.values()]
        if any(cells) and not _MARKDOWN.fullmatch("".join(cells)):
            kept[number] = cells
    return pd.DataFrame(list(kept.values()), index=list(kept), columns=list(places), dtype=str)
