"""Dates as people type them."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from gaussmarker.errors import LedgerError

_DAYS_AGO = {"today": 0, "yesterday": 1}
_DAY = r"\d\d?(st|nd|rd|th)?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# A year, a month, or a day with an optional time and offset. Given any other spelling, a parser
# guesses at the order or the year, and drops a zone that it does not know.
_CLEAR = re.compile(
    rf"""(?P<local>
        \d{{4}} ([-/]\d\d?)? | {_MONTH}\ \d{{4}}
      | (\d{{4}} ([-/]\d\d?){{2}} | ({_DAY}\ {_MONTH} | {_MONTH}\ {_DAY}) ,?\ \d{{4}})
        (?P<time> [\ T]\d\d? (:\d\d){{0,2}} (\.\d+)? (\ ?[ap]m)?)?
    )
    (?(time) \ ?(Z|UTC|GMT)? ((?P<sign>[+-]) (?P<hours>[01]?\d) (:?(?P<minutes>[0-5]\d))?)?)""",
    re.IGNORECASE | re.VERBOSE,
)


class Period(NamedTuple):
    """From `start` up to but not including `end`, in UTC."""

    start: datetime
    end: datetime


def period(text: str) -> Period:
    """All the time that a date names: `May 2026` is a month, and `2026-05-03 14:30` a minute.

    It is in UTC unless it gives an offset.
    """
    import pandas as pd  # It is slow to import, and most searches give no date.

    spelt = " ".join(text.lower().split())
    if spelt in _DAYS_AGO:
        spelt = str(datetime.now(UTC).date() - timedelta(_DAYS_AGO[spelt]))
    refusal = LedgerError(
        f"Cannot read {text!r} as one date; write it like 2026-05-03, 3 May 2026 or "
        "2026-05-03 14:30+02:00."
    )
    parts = _CLEAR.fullmatch(spelt)
    if not parts:
        raise refusal
    offset = timedelta(hours=int(parts["hours"] or 0), minutes=int(parts["minutes"] or 0))
    if parts["sign"] == "-":
        offset = -offset
    try:
        span = pd.Period(parts["local"])
        edges = (each.start_time.to_pydatetime() - offset for each in (span, span + 1))
        return Period(*(each.replace(tzinfo=UTC) for each in edges))
    except (ValueError, OverflowError):
        raise refusal from None
