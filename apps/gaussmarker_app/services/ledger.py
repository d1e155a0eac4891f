"""Searching the ledger a page at a time, erasing from it, and what the pages keep of a record."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from gaussmarker._common.parsing import parse_fields
from gaussmarker.errors import UserError
from gaussmarker.ledger import Ledger, Record, period
from gaussmarker.types import Size
from gaussmarker_app.services.jobs import Job, Jobs, R, T
from gaussmarker_app.services.visits import Visit, Visits

PAGE = 10
# Fewer hex digits are more likely a word, such as "facade" or "2026", than an id or a payload.
LONG_HEX = 8

Erased = dict[str, dict[str, str]]  # The fields of records, by their ids.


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


def found_to_erase(ledger: Ledger, search: Search, number: int, seal: str) -> Erased:
    """All that a search finds, if that is still what the page with this `seal` showed."""
    page = find_records(ledger, search, number)
    if search.is_empty or page.seal != seal:
        raise UserError("The records have changed, so none was erased; look at them again.")
    return {each.id: each.fields for each in ledger.stream(**page.filters)}


def typed_fields(text: str) -> dict[str, str]:
    """Those of a box that holds one to a line."""
    return parse_fields(list(filter(str.strip, text.splitlines())))


class RecordedJobs(Jobs[R, T]):
    """Jobs that each make a record. A request has its `fields`, and a result what was `issued`.

    One whose record the ledger lacks is not listed, whoever erased that. Its files are deleted only
    by `forget`, because the app may merely have been started with another ledger.
    """

    def __init__(self, *arguments: Any, ledger: Ledger) -> None:
        super().__init__(*arguments)
        self._ledger = ledger

    def listed(self, visit: Visit) -> list[Job[R, T]]:
        jobs: list[Job[Any, Any]] = super().listed(visit)
        missing = self._ledger.missing(job.result.issued.record_id for job in jobs if job.result)
        return [job for job in jobs if not (job.result and job.result.issued.record_id in missing)]

    def stamp(self, visit: Visit) -> list[object]:
        return [*super().stamp(visit), *(job.id for job in self.listed(visit))]

    def forget(self, visits: Visits, erased: Erased) -> None:
        """Delete these records' jobs, and failed jobs and typed boxes that hold their fields."""
        for visit in visits.all():
            jobs: list[Job[Any, Any]] = super().listed(visit)
            for job in jobs:
                was_recorded = job.result and job.result.issued.record_id in erased
                has_failed = job.error and job.request
                if was_recorded or (has_failed and self._are_gone(job.request.fields, erased)):
                    self.remove(visit, job.id)
            with suppress(UserError):  # The box may hold no fields yet.
                typed = typed_fields(str(visit.values(self.name).get("fields", "")))
                if self._are_gone(typed, erased):
                    visit.reset(self.name, "fields")

    def _are_gone(self, fields: dict[str, str], erased: Erased) -> bool:
        """A customer who has other records is still a customer."""
        return bool(fields) and fields in erased.values() and not self._ledger.count(fields=fields)
