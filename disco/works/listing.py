"""The table that lists the works."""

import difflib
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any

from dateutil import parser as dates

from disco.works.kinds import kind_named
from disco.works.paths import Disk, folded
from disco.works.work import FIRST_YEAR, LAST_YEAR, MAX_CELL_CHARACTERS, Label, Work, as_name
from gaussmarker.errors import MarkWarning, UserError

_OPTIONAL = ("work", "year", "release_date", "aliases", "label", "kind")
_SYNONYMS = {
    synonym: column
    for column, synonyms in {
        "title": "titles film_title movie_title",
        "source": "sources",
        "year": "years release_year year_of_release year_released",
        "release_date": "release_dates releasedate date_of_release date_released",
        "aliases": "alias alias_es aka also_known_as other_titles alternative_titles alternate_titles",
        "label": "labels",
        "kind": "kinds",
    }.items()
    for synonym in synonyms.split()
}
_LABELS: dict[str, Label] = {
    "": "suspect",
    "suspect": "suspect",
    "clean": "clean",
    "control": "clean",
}
_NUMERIC_DATE = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4})")
_NO_VALUE = {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "none", "unknown", "tbd"}


def read_works(path: str | os.PathLike[str], *, need_source: bool = True) -> list[Work]:
    """Read a works table. Sources are relative to it, and must exist if `need_source`."""
    from disco.works.tables import read_table  # `Work` does not need pandas, which is slow to load.

    required = ("title", "source") if need_source else ("title",)
    optional = _OPTIONAL if need_source else (*_OPTIONAL, "source")
    table = read_table(path, required, optional, _SYNONYMS)
    headings = table.attrs["headings"]
    further = {
        name: headings[name]
        for name in table
        if name not in (*required, *optional, "report_version")
    }
    _check_spelling(path, further, [name for name in optional if name not in headings])
    works: list[Work] = []
    rows: dict[str, int] = {}
    folder, disk = Path(path).absolute().parent, Disk()
    table["release_date"] = _in_one_order(table["release_date"].tolist())
    for number, cells in table.to_dict("index").items():
        try:
            work = _work(cells, further, folder, disk, need_source)
            # Ids name files, and some disks do not tell upper case from lower.
            first = rows.setdefault(folded(work.id), number)
            if first != number:
                raise UserError(
                    f"the id {work.id!r} is also that of row {first}; remove one row, or give each"
                    " its own id in a column named work"
                )
        except UserError as error:
            raise UserError(f"{path}, row {number}: {error}.") from None
        works.append(work)
    if not works:
        raise UserError(f"{path} lists no works; add a row for each below the header.")
    if further:
        named = ", ".join(map(repr, list(further.values())[:20])) + ", ..." * (len(further) > 20)
        warnings.warn(
            f"These columns of {path} go with each work, but play no part in the audit: {named}."
            f" The audit reads {', '.join((*required, *optional))}.",
            MarkWarning,
            stacklevel=2,
        )
    return works


def read_work(cells: Mapping[str, str]) -> Work:
    """One work with no source, from text that is read as a table's row is."""
    return _work(dict.fromkeys(("source", *_OPTIONAL), "") | dict(cells), {}, Path(), Disk(), False)


def _check_spelling(path: object, further: Mapping[str, str], absent: Sequence[str]) -> None:
    """Left unread, a column of labels would make every control a suspect."""
    spellings = {name: name for name in absent}
    spellings |= {synonym: name for synonym, name in _SYNONYMS.items() if name in absent}
    for name, heading in further.items():
        alike = difflib.get_close_matches(name, spellings, n=1, cutoff=0.8)
        alike += [spelling for spelling in absent if sorted(spelling) == sorted(name)]
        # "Release territory" is no slip of the pen.
        if alike and abs(len(alike[0]) - len(name)) <= 2:
            raise UserError(
                f"{path} has a column {heading!r}, which looks like {spellings[alike[0]]}; spell it"
                " so, or give it a name less alike."
            )


def _work(
    cells: Mapping[str, str],
    further: Mapping[str, str],
    folder: Path,
    disk: Disk,
    need_source: bool,
) -> Work:
    for column, cell in cells.items():
        if len(cell) > MAX_CELL_CHARACTERS and column not in further:
            raise UserError(f"the {column} has over {MAX_CELL_CHARACTERS:,} characters; shorten it")
    title = as_name(cells["title"])
    if not title:
        raise UserError("the title is empty; fill it in, or remove the row")
    label = _LABELS.get(cells["label"].lower())
    if label is None:
        raise UserError(f"{cells['label']!r} is not a label; write suspect, or clean for a control")
    named: dict[str, Any] = {"id": as_name(cells["work"])} if cells["work"].strip() else {}
    if cells["kind"]:
        named["kind"] = kind_named(cells["kind"])
    # The semicolon of "Steins;Gate" parts nothing.
    separator = r"[|\r\n]|;\s" if ";" in title else r"[|\r\n;；]"
    return Work(
        title=title,
        year=_year(cells["year"]),
        aliases=[as_name(alias) for alias in re.split(separator, cells["aliases"])],
        label=label,
        release_date=_date(cells["release_date"]),
        source=_source(cells["source"], folder, disk, need_source),
        details={
            heading: cells[name][:MAX_CELL_CHARACTERS]
            for name, heading in further.items()
            if cells[name]
        },
        **named,
    )


def _year(cell: str) -> int | None:
    if cell.lower() in _NO_VALUE:
        return None
    # A spreadsheet may format a year as any other number: 2,013 or 2013.0.
    digits = re.fullmatch(r"'?(\d)[,.'’\s]?(\d{3})(?:[.,]0+)?", cell)
    if not digits or not FIRST_YEAR <= int(digits[1] + digits[2]) <= LAST_YEAR:
        raise UserError(f"{cell!r} is not a year; write four digits such as 2013, or nothing")
    return int(digits[1] + digits[2])


def _in_one_order(cells: Sequence[str]) -> list[str]:
    """Dates in numbers as YYYY-MM-DD, where the column itself shows whether days or months lead."""
    found = [_NUMERIC_DATE.fullmatch(cell) for cell in cells]
    orders = defaultdict(set)  # By the separator, since a column may mix two countries' ways.
    for match in found:
        if match and max(int(match[1]), int(match[3])) > 12:
            orders[match[2]].add(int(match[1]) > 12)
    spelt = list(cells)
    for place, match in enumerate(found):
        if match and len(orders[match[2]]) == 1:
            day, month = match.group(1, 3) if True in orders[match[2]] else match.group(3, 1)
            with suppress(ValueError):  # `_date` refuses it as it was written.
                spelt[place] = date(int(match[4]), int(month), int(day)).isoformat()
    return spelt


def _date(cell: str) -> date | None:
    """Read a date that is the same whichever way round it is read, with no part left to guess."""
    if cell.lower() in _NO_VALUE:
        return None
    year_first = bool(re.match(r"\d{4}", cell))
    try:
        readings = {
            dates.parse(
                cell, default=default, dayfirst=dayfirst and not year_first, ignoretz=True
            ).date()
            for default, dayfirst in ((datetime(2000, 1, 1), False), (datetime(2004, 3, 2), True))
        }
    except (ValueError, OverflowError):
        raise UserError(
            f"the release date {cell!r} is not a date; write it as YYYY-MM-DD"
        ) from None
    # A year of two digits has no century, and may be taken for the day.
    if len(readings) > 1 or str(min(readings).year) not in cell:
        raise UserError(
            f"the release date {cell!r} could be more than one day; write it as YYYY-MM-DD"
        )
    return readings.pop()


def _source(cell: str, folder: Path, disk: Disk, needed: bool) -> Path | None:
    if not cell:
        if needed:
            raise UserError("the source is empty; give the path of a video or of a folder")
        return None
    # Windows writes backslashes, and its "Copy as path" adds quotation marks.
    spellings = (cell, cell.strip('"').replace("\\", "/"))
    paths = [disk.spelling(folder / os.path.expanduser(spelling)) for spelling in spellings]
    found = next(filter(os.path.exists, paths), None)
    if needed and not found:
        raise UserError(
            f"the source {cell!r} does not exist; give the path of a video or of a folder,"
            f" absolute or relative to {folder}"
        )
    return found or paths[0]
