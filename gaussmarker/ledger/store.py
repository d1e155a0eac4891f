"""Adding, finding and deleting records."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import sqlalchemy as sa

from gaussmarker.errors import LedgerError
from gaussmarker.ledger import schema
from gaussmarker.ledger.databases import locate
from gaussmarker.ledger.record import Manifest, Record
from gaussmarker.types import Size

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

PAGE = 500

_TABLE = schema.records
_COLUMN = _TABLE.c
_STORED_VERSION = sa.table(schema.VERSION_TABLE, sa.column("version_num")).select()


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


def _row(record: Record, manifests: Mapping[str, Manifest]) -> dict[str, Any]:
    words = "\n".join([record.prompt or "", record.model, *record.fields.values()])
    id, store = manifests.get(record.id, (None, None))
    return vars(record) | {"words": words.casefold(), "manifest_id": id, "manifest_store": store}


def _text(text: str) -> sa.ColumnElement[str]:
    return sa.literal(text, schema.AnyText())


class Ledger:
    """The records of images, in an SQLite file or on a PostgreSQL server. Threads may share one.

    Args:
        location: A path, an sqlite:/// URL or a postgresql:// URL.
        create: Start a ledger if there is none.
        timeout: Seconds to wait while another program has the ledger locked.
    """

    def __init__(
        self, location: str | os.PathLike[str], *, create: bool = False, timeout: float = 60
    ) -> None:
        self._database = locate(location, create, timeout)
        try:
            with self._database.transaction() as connection:
                version = self._version(connection)
            if version is None:
                if not create:
                    raise self._database.failure("foreign")
                self.upgrade()
        except BaseException:
            self.close()
            raise

    def __str__(self) -> str:
        return self._database.name

    def __repr__(self) -> str:
        return f"Ledger({str(self)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up any connections."""
        self._database.engine.dispose()

    def upgrade(self) -> None:
        """Bring it to this release's version now, rather than with its next new record."""
        with self._database.transaction(write=True) as connection:
            self._upgrade(connection)

    def add(
        self, records: Iterable[Record], manifests: Mapping[str, Manifest] | None = None
    ) -> None:
        """Store all of the records or none. They are on disk when this returns.

        Args:
            manifests: Those of the signed files, by their records' ids.
        """
        rows = [_row(record, manifests or {}) for record in records]
        if rows:
            with self._database.transaction(write=True) as connection:
                self._upgrade(connection)
                connection.execute(_TABLE.insert(), rows)

    def delete(self, ids: Iterable[str], *, scrub: bool = True) -> int:
        """Remove the records with these whole ids, and their manifests. Returns how many there were.

        Args:
            scrub: Then rewrite an SQLite file, so that no trace of them is left in it. That
                locks the ledger for longer the larger it is.
        """
        wanted = [ids] if isinstance(ids, str) else list(ids)
        wanted = [each for each in wanted if re.fullmatch("[0-9a-f]+", each)]
        pages = (wanted[start : start + PAGE] for start in range(0, len(wanted), PAGE))
        with self._database.transaction(write=True) as connection:
            count = sum(
                connection.execute(_TABLE.delete().where(_COLUMN.id.in_(page))).rowcount
                for page in pages
            )
        if scrub:
            self._database.scrub()
        return count

    def get(self, id: str) -> Record:
        """The record with this id, or the only one whose id starts so."""
        start = id.strip().lower()
        if not re.fullmatch("[0-9a-f]+", start):
            raise LedgerError(f"{id!r} is not a record's id; give its first few hex digits.")
        found = self._newest(self._conditions(None, {"id_start": start}), 2, ordered=False)
        if not found:
            raise LedgerError(f"The ledger {self} has no record {start}; check the id.")
        if len(found) > 1:
            raise LedgerError(f"Several records' ids start with {start}; give more digits.")
        return found[0]

    def find(self, id: str) -> Record | None:
        """The record with this whole id, if there is one."""
        found = self._newest([_COLUMN.id == _text(id)], 1, ordered=False)
        return found[0] if found else None

    def manifest(self, id: str) -> bytes | None:
        """The manifest store whose active manifest has this id, if it is kept."""
        found = self._signed(_COLUMN.manifest_store, [_COLUMN.manifest_id == id], 1)
        return found[0] if found else None

    def manifest_ids(self, record_ids: Iterable[str]) -> list[str]:
        """Of those of the records that have a manifest, newest first."""
        return self._signed(_COLUMN.manifest_id, [_COLUMN.id.in_(list(record_ids))], None)

    def manifest_ids_bound_to(
        self, key_id: str, payload: bytes, serial: bytes | None, limit: int
    ) -> list[str]:
        """Of the signed files that carry this mark, newest first."""
        conditions = self._conditions(None, {"key_id": key_id, "payload": payload})
        return self._signed(_COLUMN.manifest_id, [*conditions, _COLUMN.serial == serial], limit)

    def with_code(self, key_id: str, code: bytes, limit: int | None = 100) -> list[Record]:
        """A key's records whose images carry this code, newest first."""
        return self._newest([_COLUMN.key_id == key_id, _COLUMN.code == code], limit)

    def with_pixels(self, pixels_sha256: str, limit: int | None = 100) -> list[Record]:
        """The records of exactly this picture, under any key, newest first."""
        return self._newest([_COLUMN.pixels_sha256 == pixels_sha256], limit)

    def sizes(self, key_id: str) -> list[Size]:
        """The sizes of a key's images, in order. Each costs one step in an index."""
        sides = (_COLUMN.width, _COLUMN.height)
        smallest = sa.select(*sides).where(_COLUMN.key_id == key_id).order_by(*sides).limit(1)
        found: list[Size] = []
        with self._database.transaction() as connection:
            query = smallest
            while row := connection.execute(query).first():
                found.append(size := Size(*row))
                query = smallest.where(sa.tuple_(*sides) >= (size.width, size.height + 1))
        return found

    def codes(
        self, key_id: str, size: tuple[int, int] | None, length: int | None = None
    ) -> "NDArray[np.uint8]":
        """The codes (N, bytes) of a key's records: a row per record, in no set order.

        They are those of one size of image, or of every size, and with `length` of that many bytes.
        The database joins them, so that no row becomes a Python object. It does so in sixteen
        ranges of the first byte, which bounds its memory and how long writers wait.
        """
        import numpy as np

        code, measured = _COLUMN.code, sa.func.length(_COLUMN.code)
        query = sa.select(
            self._database.joined_hex(code),
            sa.func.count(),
            sa.func.min(measured),
            sa.func.max(measured),
        ).where(_COLUMN.key_id == key_id)
        if size:
            query = query.where(_COLUMN.width == size[0], _COLUMN.height == size[1])
        if length:
            query = query.where(measured == length)
        starts = [b"", *(bytes([first]) for first in range(16, 256, 16))]
        joined, total, lengths = bytearray(), 0, set()
        with self._database.transaction() as connection:
            for start, end in zip(starts, [*starts[1:], None], strict=True):
                within = [code >= start, code < end] if end else [code >= start]
                digits, count, *extremes = connection.execute(query.where(*within)).one()
                if count:
                    joined += bytes.fromhex(digits or "")
                    total += count
                    lengths.update(extremes)
        if len(lengths) > 1:
            raise LedgerError(
                f"The codes of key {key_id} at {Size(*size) if size else 'all sizes'} in the "
                f"ledger {self} differ in length; keep each noise shape's records under its own key."
            )
        return np.frombuffer(joined, np.uint8).reshape(total, max(lengths, default=0))

    def search(
        self,
        text: str | None = None,
        *,
        limit: int | None = 50,
        offset: int = 0,
        after: Record | None = None,
        **filters: Unpack[Filters],
    ) -> list[Record]:
        """A page of the matching records, newest first.

        Args:
            text: Words that each occur in the prompt, the model or a field's value, in any case.
            offset: How many matches to skip.
            after: The last record of the page before. Unlike an offset, it is as quick on any
                page, and records that are added meanwhile do not shift the pages.
        """
        if offset < 0 or (limit or 0) < 0:
            raise LedgerError("A limit or an offset cannot be negative; give 0 or more.")
        conditions = self._conditions(text, filters)
        if after:
            conditions.append(sa.tuple_(_COLUMN.created, _COLUMN.id) < (after.created, after.id))
        return self._newest(conditions, limit, offset)

    def count(self, text: str | None = None, **filters: Unpack[Filters]) -> int:
        """How many records `search` would find in all."""
        query = sa.select(sa.func.count()).select_from(_TABLE)
        with self._database.transaction() as connection:
            return connection.execute(query.where(*self._conditions(text, filters))).scalar_one()

    def stream(self, text: str | None = None, **filters: Unpack[Filters]) -> Iterator[Record]:
        """Yield all that `search` would find. No lock is held while the caller works."""
        last = None
        while page := self.search(text, limit=PAGE, after=last, **filters):
            yield from page
            last = page[-1]

    def _version(self, connection: sa.Connection) -> str | None:
        """The ledger's version, or None if there is no ledger. A later release's is refused."""
        if not sa.inspect(connection).has_table(schema.VERSION_TABLE):
            return None
        version = connection.scalar(_STORED_VERSION)
        if version is not None and version not in schema.VERSIONS:
            raise self._database.failure("newer", version)
        return version

    def _upgrade(self, connection: sa.Connection) -> None:
        """Bring the tables to this release's version, within the caller's write transaction."""
        if self._version(connection) == schema.VERSION:
            return
        from gaussmarker.ledger import migrations  # Alembic is slow to import, and seldom needed.

        self._database.lock_schema(connection)
        # It is read again, since another process may have been quicker.
        if self._version(connection) is None and not self._database.is_vacant():
            raise self._database.failure("foreign")
        migrations.upgrade(connection)

    def _conditions(self, text: str | None, filters: Filters) -> list[Any]:
        if unknown := filters.keys() - Filters.__annotations__.keys():
            raise TypeError(f"A search has no filter {min(unknown)!r}.")
        contains = self._database.contains
        words = dict.fromkeys((text or "").casefold().split())
        found = [contains(_COLUMN.words, _text(word)) for word in words]
        for name, value in (filters.get("fields") or {}).items():
            member = schema.json_lines({name: value}).removeprefix("{").removesuffix("\n}")
            found.append(contains(_COLUMN.fields, _text(member)))
        if (payload := filters.get("payload")) is not None:
            found.append(_COLUMN.payload == payload)
        if (key_id := filters.get("key_id")) is not None:
            # As an expression it has no index, so SQLite takes the payload's, which is narrower.
            key = _COLUMN.key_id if payload is None else _COLUMN.key_id.concat("")
            found.append(key == _text(key_id))
        if start := filters.get("id_start"):
            found += [_COLUMN.id >= start, _COLUMN.id < f"{start}g"]
        if since := filters.get("since"):
            found.append(_COLUMN.created >= since)
        if until := filters.get("until"):
            found.append(_COLUMN.created < until)
        return found

    def _signed(self, column: Any, conditions: list[Any], limit: int | None) -> list[Any]:
        query = sa.select(column).where(_COLUMN.manifest_id.is_not(None), *conditions)
        query = query.order_by(_COLUMN.created.desc(), _COLUMN.id.desc()).limit(limit)
        with self._database.transaction() as connection:
            if self._version(connection) in schema.BEFORE_MANIFESTS:
                return []
            return list(connection.scalars(query))

    def _newest(
        self, conditions: list[Any], limit: int | None, offset: int = 0, *, ordered: bool = True
    ) -> list[Record]:
        query = sa.select(*(_COLUMN[name] for name in Record.model_fields)).where(*conditions)
        if ordered:
            query = query.order_by(_COLUMN.created.desc(), _COLUMN.id.desc())
        with self._database.transaction() as connection:
            rows = connection.execute(query.limit(limit).offset(offset)).mappings().all()
        return [Record.model_construct(**row) for row in rows]
