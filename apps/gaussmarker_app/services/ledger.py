"""Searching the ledger a page at a time, erasing from it, and what the pages keep of a record."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from gaussmarker.errors import UserError
from gaussmarker.ledger import Ledger, Record, period
from gaussmarker.types import Size
from gaussmarker_app.services.jobs import Jobs
from gaussmarker_app.services.visits import Visits

PAGE = 10
# Fewer hex digits are more likely a word, such as "facade" or "2026", than an id or a payload.
LONG_HEX = 8


@dataclass(frozen=True)
class Search:
    """As it was typed. `text` is words, fields, a payload or the start of an id."""

    text: str = ""
    since: str = ""
    until: str = ""

    @property
    def is_empty(self) -> bool:
        return not (self.text + self.since + self.until).strip()


@dataclass(frozen=True)
class Page:
    """`number` counts from 0. `meaning` says what the text was taken for, and `filters` is that."""

    records: list[Record]
    number: int = 0
    total: int = 0
    meaning: str = ""
    filters: dict[str, Any] = field(default_factory=dict)

    @property
    def seal(self) -> str:
        """It changes if the search, its count or the records on this page do."""
        shown = self.filters, self.total, [each.id for each in self.records]
        return hashlib.sha256(repr(shown).encode()).hexdigest()


@dataclass(frozen=True)
class Issued:
    """What a list of results keeps of a new record.

    Attributes:
        problem: Why the mark is weak, if it is.
        tied: The ids of the other records that a copy of this one's picture may fit as well.
    """

    record_id: str
    size: Size
    is_signed: bool
    problem: str | None
    tied: list[str]

    @classmethod
    def of(cls, record: Record, problem: str | None, ledger: Ledger, *, is_signed: bool) -> Self:
        alike = ledger.with_code(record.key_id, record.code) if record.serial else []
        tied = [each.id for each in alike if each.id != record.id]
        return cls(record.id, Size(record.width, record.height), is_signed, problem, tied)


def _meanings(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each way to read the text, the likeliest first, with its keywords for a search."""
    found = re.fullmatch(r"(?:record |payload |0x)?([0-9a-f]+)", text.lower())
    digits = found[1] if found else ""
    if len(digits) < LONG_HEX:
        yield "matching", {"text": text}
    if digits:
        if len(digits) % 2 == 0:
            yield "with the payload", {"payload": bytes.fromhex(digits)}
        yield "whose id starts", {"id_start": digits}
        yield "matching", {"text": text}


def find_records(ledger: Ledger, search: Search, number: int = 0) -> Page:
    """The nearest page that exists."""
    since, until = search.since.strip(), search.until.strip()
    dates: dict[str, Any] = {
        "since": period(since).start if since else None,
        "until": period(until).end if until else None,
    }
    for meaning, filters in _meanings(search.text.strip()):
        if total := ledger.count(**filters | dates):
            number = max(min(number, (total - 1) // PAGE), 0)
            records = ledger.search(limit=PAGE, offset=number * PAGE, **filters | dates)
            return Page(records, number, total, meaning, filters | dates)
    return Page([])


def found_to_erase(ledger: Ledger, search: Search, number: int, seal: str) -> set[str]:
    """The ids of all that a search finds, if that is still what the page with this `seal` showed."""
    page = find_records(ledger, search, number)
    if search.is_empty or page.seal != seal:
        raise UserError("The records have changed, so none was erased; look at them again.")
    return {each.id for each in ledger.stream(**page.filters)}


def drop_erased(jobs: Jobs[Any, Any], visits: Visits, ids: set[str]) -> None:
    """Take the pictures of these records, with their prompts and fields, off every list."""
    for visit in visits.all():
        for job in jobs.listed(visit):
            if job.result and job.result.issued.record_id in ids:
                jobs.remove(visit, job.id)
