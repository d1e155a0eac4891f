"""Dates as people type them."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from dateutil import parser
from dateutil.relativedelta import relativedelta

from gaussmarker.errors import LedgerError
from gaussmarker.ledger.record import in_utc

_STEPS = {
    "year": relativedelta(years=1),
    "month": relativedelta(months=1),
    "day": relativedelta(days=1),
    "hour": relativedelta(hours=1),
    "minute": relativedelta(minutes=1),
    "second": relativedelta(seconds=1),
    "microsecond": relativedelta(microseconds=1),
}
# What the text leaves out comes from a default, and so differs between these two.
_EARLY, _LATE = datetime(2000, 1, 1), datetime(2004, 12, 2, 1, 1, 1, 1)


class Period(NamedTuple):
    """From `start` up to but not including `end`, in UTC."""

    start: datetime
    end: datetime


def _spelt_out(text: str) -> str:
    text = text.strip()
    if (days := {"today": 0, "yesterday": 1}.get(text.lower())) is not None:
        return str(datetime.now(UTC).date() - timedelta(days))
    # dateutil reads UTC+2 as POSIX does, two hours behind.
    return re.sub(r"(?i)\s*(?:UTC|GMT)(?=[+-]\d)", " ", text)


def _zone(name: str | None, offset: int | None) -> int | None:
    """A name alone is refused, since several zones share CST or IST."""
    if name and offset is None:
        raise ValueError(name)
    return offset


def _parsed(text: str, default: datetime, dayfirst: bool = False) -> datetime:
    return parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=_zone)


def period(text: str) -> Period:
    """All the time that a date names: `May 2026` is a month, and `2026-05-03 14:30` a minute.

    It is in UTC unless it gives an offset.
    """
    spelt = _spelt_out(text)
    try:
        start, late = _parsed(spelt, _EARLY), _parsed(spelt, _LATE)
        year_first = re.match(r"\d{4}", spelt)
        other = start if year_first else _parsed(spelt, _EARLY, dayfirst=True)
        given = [unit for unit in _STEPS if getattr(start, unit) == getattr(late, unit)]
        if "second" in given and not re.search(r":\d\d[.,]\d", spelt):
            given = given[:6]
        found = Period(in_utc(start), in_utc(start + _STEPS[given[-1]]))
    except (ValueError, ArithmeticError, IndexError):
        raise LedgerError(
            f"Cannot read {text!r} as a date; write it like 2026-05-03 or 2026-05-03 14:30+02:00."
        ) from None
    missing = [unit for unit in list(_STEPS)[: len(given)] if unit not in given]
    if missing or not re.search(rf"{start.year}", spelt):
        what = missing[0] if missing else "century"
        raise LedgerError(f"The date {text!r} does not say which {what}; write it like 2026-05-03.")
    if other != start:
        raise LedgerError(
            f"The date {text!r} may be {other.day} {other:%B} or {start.day} {start:%B}; "
            f"write {other.date()} or {start.date()}."
        )
    return found
