"""A search's text and filters, as conditions on the table of records."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict

import sqlalchemy as sa

from gaussmarker.ledger import schema
from gaussmarker.ledger.databases import Database
from gaussmarker.ledger.record import Record

# Without quotes, a field's value runs on for up to this many further words.
MOST_VALUE_WORDS = 8

_COLUMN = schema.records.c
_QUOTED = re.compile('["“„]([^"“”]*)["”“]')
_TERM = re.compile(rf"(?:(?<![^\s=]){_QUOTED.pattern}|\S)+")


class Filters(TypedDict, total=False):
    """What a record must match, besides a search's text. None is no filter.

    Attributes:
        since: The earliest time of creation. A time without a zone is in UTC.
        until: The first time that is too late.
        fields: Fields that the record has, each with exactly this value.
        id_start: The first digits of its id, in lower case.
    """

    payload: bytes | None
    key_id: str | None
    since: datetime | None
    until: datetime | None
    fields: Mapping[str, str] | None
    id_start: str | None


def words_of(record: Record) -> str:
    """What a search's words are looked for in."""
    source = str(record.settings.get("source", ""))
    return "\n".join(
        [record.prompt or "", record.model, source, *record.fields.values()]
    ).casefold()


def literal(text: str) -> sa.ColumnElement[str]:
    return sa.literal(text, schema.AnyText())


def _member(name: str, value: str) -> sa.ColumnElement[str]:
    """A field as it stands in its record's JSON."""
    return literal(schema.json_lines({name: value}).removeprefix("{").removesuffix("\n}"))


def _unquoted(term: str) -> str:
    return _QUOTED.sub(r"\1", term)


def _has_words(database: Database, terms: Sequence[str]) -> Iterator[Any]:
    for term in dict.fromkeys(terms):
        spellings = dict.fromkeys([_unquoted(term).casefold(), term.casefold()])
        if _unquoted(term).strip():
            yield sa.or_(*(database.contains(_COLUMN.words, literal(each)) for each in spellings))


def _has_field(database: Database, text: str) -> Any:
    """Of NAME=VALUE, in any case. Its value is sought among the words first, which is quicker."""
    name, _, value = (part.strip() for part in _unquoted(text).partition("="))
    return sa.and_(
        database.contains(_COLUMN.words, literal(value.casefold())),
        database.contains(sa.func.lower(_COLUMN.fields), sa.func.lower(_member(name, value))),
    )


def _has_field_and_words(database: Database, terms: Sequence[str]) -> Any:
    """Of NAME=VALUE and the words after it, which may be more of its value. A prompt may hold them too."""
    ways = [sa.and_(*_has_words(database, terms))]
    for end in range(1, min(len(terms), 1 + MOST_VALUE_WORDS) + 1):
        field = _has_field(database, " ".join(terms[:end]))
        ways.append(sa.and_(field, *_has_words(database, terms[end:])))
    return sa.or_(*ways)


def _text_conditions(database: Database, text: str) -> list[Any]:
    words: list[str] = []
    fields: list[list[str]] = []
    for match in _TERM.finditer(text):
        if "=" in match[0]:
            fields.append([])
        (fields[-1] if fields else words).append(match[0])
    found = [*_has_words(database, words)]
    found += [_has_field_and_words(database, terms) for terms in fields]
    if fields:  # All of it may be one field, whose name has a space.
        return [sa.or_(sa.and_(*found), _has_field(database, text))]
    return found


def conditions(database: Database, text: str | None, filters: Filters) -> list[Any]:
    if unknown := filters.keys() - Filters.__annotations__.keys():
        raise TypeError(f"A search has no filter {min(unknown)!r}.")
    found = _text_conditions(database, text or "")
    for name, value in (filters.get("fields") or {}).items():
        found.append(database.contains(_COLUMN.fields, _member(name, value)))
    payload, key_id = filters.get("payload"), filters.get("key_id")
    if payload is not None:
        found.append(_COLUMN.payload == payload)
    if key_id is not None:
        # As an expression it has no index, so SQLite takes the payload's, which is narrower.
        key = _COLUMN.key_id if payload is None else _COLUMN.key_id.concat("")
        found.append(key == literal(key_id))
    if start := filters.get("id_start"):
        found += [_COLUMN.id >= start, _COLUMN.id < f"{start}g"]
    if since := filters.get("since"):
        found.append(_COLUMN.created >= since)
    if until := filters.get("until"):
        found.append(_COLUMN.created < until)
    return found
