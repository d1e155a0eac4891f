"""Dates as people type them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from dateutil import parser
from dateutil.relativedelta import relativedelta

from gaussmarker.errors import LedgerError
from gaussmarker.ledger.record import in_utc

_DAYS_AGO = {"today": 0, "yesterday": 1}
_UNITS = "year", "month", "day", "hour", "minute", "second", "microsecond"


class Period(NamedTuple):
    """From `start` up to but not including `end`, in UTC."""

    start: datetime
    end: datetime


class _Blank(datetime):
    """A default for dateutil's parser, which keeps the names of the units that a text fills in."""

    filled: frozenset[str]

    def replace(self, *_: Any, **units: Any) -> Any:
        self.filled = frozenset(units)
        return datetime(self.year, self.month, self.day).replace(**units)


def _spelt_out(text: str) -> str:
    text = text.strip()
    if text.lower() in _DAYS_AGO:
        return str(datetime.now(UTC).date() - timedelta(_DAYS_AGO[text.lower()]))
    # dateutil reads UTC+2 as POSIX does, two hours behind.
    return re.sub(r"(?i)\s*(?:UTC|GMT)(?=[+-]\d)", " ", text)


def _zone(name: str | None, offset: int | None) -> int | None:
    """A name alone is refused, since several zones share CST or IST."""
    if name and offset is None:
        raise ValueError(name)
    return offset


def period(text: str) -> Period:
    """All the time that a date names: `May 2026` is a month, and `2026-05-03 14:30` a minute.

    It is in UTC unless it gives an offset.
    """
    spelt, blank = _spelt_out(text), _Blank(2000, 1, 1)
    try:
        start = parser.parse(spelt, default=blank, tzinfos=_zone)
        given = [unit for unit in _UNITS if unit in blank.filled]
        if not re.search(r":\d\d[.,]\d", spelt):  # Whole seconds fill in their microseconds too.
            given = given[:6]
        length: dict[str, Any] = {f"{given[-1]}s": 1}
        found = Period(in_utc(start), in_utc(start + relativedelta(**length)))
    except (ValueError, ArithmeticError, IndexError):
        raise LedgerError(
            f"Cannot read {text!r} as a date; write it like 2026-05-03 or 2026-05-03 14:30+02:00."
        ) from None
    missing = [unit for unit in _UNITS[: len(given)] if unit not in given]
    if missing or str(start.year) not in spelt:
        what = missing[0] if missing else "century"
        raise LedgerError(f"The date {text!r} does not say which {what}; write it like 2026-05-03.")
    may_be_swapped = "day" in given and start.month != start.day <= 12
    if may_be_swapped and not re.search(rf"(?i)^\d{{4}}|{start:%b}", spelt):
        other = start.replace(month=start.day, day=start.month)
        raise LedgerError(
            f"The date {text!r} may be {other.day} {other:%B} or {start.day} {start:%B}; "
            f"write {other.date()} or {start.date()}."
        )
    return found
