"""Adding, finding and deleting records."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, Unpack

import sqlalchemy as sa

from gaussmarker.errors import LedgerError, MarkWarning
from gaussmarker.ledger import schema, searching
from gaussmarker.ledger.databases import locate
from gaussmarker.ledger.record import Manifest, Record
from gaussmarker.ledger.searching import Filters
from gaussmarker.types import Size

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

PAGE = 500
# A ledger of an earlier version has no index of its pictures, so this many are indexed in memory.
MOST_UNINDEXED = 20_000

_TABLE = schema.records
_COLUMN, _FILE = _TABLE.c, schema.files.c
_RECORD = {name: _COLUMN[name] for name in Record.model_fields}
_RECORD_OF_FILE = _RECORD | {"file_sha256": _FILE.file_sha256, "pixels_sha256": _FILE.pixels_sha256}
_STORED_VERSION = sa.table(schema.VERSION_TABLE, sa.column("version_num")).select()


def _row(record: Record, manifest: Manifest | None) -> dict[str, Any]:
    id, store = manifest or (None, None)
    words = searching.words_of(record)
    return vars(record) | {"words": words, "manifest_id": id, "manifest_store": store}


def _pages(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + PAGE] for start in range(0, len(ids), PAGE))


def _read(connection: sa.Connection, query: sa.Select[Any]) -> list[Record]:
    return [Record.model_construct(**row) for row in connection.execute(query).mappings()]


def _index(connection: sa.Connection, records: Iterable[Record]) -> None:
    from gaussmarker.ledger import sketches  # NumPy is slow to import, and a search needs none.

    rows = list(sketches.rows_of((each.id, each.fingerprint) for each in records))
    if rows:
        connection.execute(schema.sketches.insert(), rows)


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
        records = list(records)
        rows = [_row(record, (manifests or {}).get(record.id)) for record in records]
        if rows:
            with self._database.transaction(write=True) as connection:
                self._upgrade(connection)
                connection.execute(_TABLE.insert(), rows)
                _index(connection, records)

    def add_files(self, files: Sequence[tuple[Record, Manifest | None]]) -> list[Record]:
        """Like `add`, but a record whose id is taken is kept as a further file of the one that stands.

        Returns each record as it now stands, with the hashes of the file that was given.
        """
        if not files:
            return []
        with self._database.transaction(write=True) as connection:
            self._upgrade(connection)
            # Writers that take their ids in one order cannot deadlock.
            order = sorted(range(len(files)), key=lambda index: files[index][0].id)
            kept = {index: self._add_file(connection, *files[index]) for index in order}
        return [kept[index] for index in range(len(files))]

    def delete(self, ids: Iterable[str], *, scrub: bool = True) -> int:
        """Remove the records with these whole ids from every table. Returns how many there were.

        Args:
            scrub: Then rewrite an SQLite file, so that no trace of them is left in it. That
                locks the ledger for longer the larger it is.
        """
        wanted = [ids] if isinstance(ids, str) else list(ids)
        wanted = [each for each in wanted if re.fullmatch("[0-9a-f]+", each)]
        return self._delete([_COLUMN.id.in_(page) for page in _pages(wanted)], scrub)

    def delete_matching(
        self, text: str | None = None, *, scrub: bool = True, **filters: Unpack[Filters]
    ) -> int:
        """`delete` all that `search` would find, such as a customer's records, given some filter."""
        conditions = self._conditions(text, filters)
        if not conditions:
            raise LedgerError("That would delete every record; give a field, a date or some words.")
        return self._delete([sa.and_(*conditions)], scrub)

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
        found = self._newest([_COLUMN.id == searching.literal(id)], 1, ordered=False)
        return found[0] if found else None

    def missing(self, ids: Iterable[str]) -> set[str]:
        """Those of these whole ids that no record has."""
        absent = set(ids)
        for page in _pages(list(absent)):
            with self._database.transaction() as connection:
                absent -= set(connection.scalars(sa.select(_COLUMN.id).where(_COLUMN.id.in_(page))))
        return absent

    def manifest(self, id: str) -> bytes | None:
        """The manifest store whose active manifest has this id, if it is kept."""
        found = self._signed("manifest_store", [], 1, id)
        return found[0] if found else None

    def manifest_ids(self, record_ids: Iterable[str]) -> list[str]:
        """Of the records' signed files, newest first."""
        return self._signed("manifest_id", [_COLUMN.id.in_(list(record_ids))], None)

    def manifest_ids_bound_to(
        self, key_id: str, payload: bytes, serial: bytes | None, limit: int
    ) -> list[str]:
        """Of the signed files that carry this mark, newest first."""
        conditions = self._conditions(None, {"key_id": key_id, "payload": payload})
        return self._signed("manifest_id", [*conditions, _COLUMN.serial == serial], limit)

    def with_code(self, key_id: str, code: bytes, limit: int | None = 100) -> list[Record]:
        """A key's records whose images carry this code, newest first."""
        return self._newest([_COLUMN.key_id == key_id, _COLUMN.code == code], limit)

    def with_pixels(
        self, pixels_sha256: str, limit: int | None = 100, *, file_sha256: str | None = None
    ) -> list[Record]:
        """The records that handed out exactly this picture, under any key, newest first.

        Each has the hashes of a file with these pixels, which is `file_sha256` if it has that one.
        """
        files = self._newest([_COLUMN.pixels_sha256 == pixels_sha256], limit)
        files += self._further_files(_FILE.pixels_sha256 == pixels_sha256)
        by_id: dict[str, Record] = {}
        for each in files:
            if each.id not in by_id or each.file_sha256 == file_sha256:
                by_id[each.id] = each
        found = sorted(by_id.values(), key=lambda each: (each.created, each.id), reverse=True)
        return found[:limit]

    def further_files(self, record: Record) -> list[Record]:
        """The record with the hashes of each file that was handed out after its first."""
        return self._further_files(_FILE.record_id == record.id)

    def resembling(
        self, picture: "Image", key_id: str | None = None, *, limit: int | None = None
    ) -> list[Record]:
        """The records that look like the whole of a picture, likeliest first. That proves no mark.

        The picture may have been scaled, stretched, mirrored or turned by quarters.
        """
        from gaussmarker.ledger import sketches

        lookup, found = sketches.Lookup(picture), []
        for page in _pages(lookup.near(self._sketches(lookup.probes()))):
            found += self._newest([_COLUMN.id.in_(page)], None, ordered=False)
        found = [each for each in found if key_id in (None, each.key_id)]
        scores = {each.id: lookup.resemblance(each.fingerprint) for each in found}
        found.sort(key=lambda each: (scores[each.id], each.created, each.id), reverse=True)
        return [each for each in found if scores[each.id] >= sketches.RESEMBLES][:limit]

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
            text: Words or "phrases" that each occur in the prompt, the model, the source's name or
                a field's value, and fields as NAME=VALUE, all in any case.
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
        return searching.conditions(self._database, text, filters)

    def _add_file(
        self, connection: sa.Connection, record: Record, manifest: Manifest | None
    ) -> Record:
        row, insert = _row(record, manifest), self._database.insert_if_new
        if connection.execute(
            insert(_TABLE).execution_options(preserve_rowcount=True), row
        ).rowcount:
            _index(connection, [record])
            return record
        [standing] = _read(connection, sa.select(*_RECORD.values()).where(_COLUMN.id == record.id))
        if standing.file_sha256 != record.file_sha256:
            connection.execute(insert(schema.files), row | {"record_id": record.id})
        hashes = {"file_sha256": record.file_sha256, "pixels_sha256": record.pixels_sha256}
        return standing.model_copy(update=hashes)

    def _delete(self, conditions: Sequence[Any], scrub: bool) -> int:
        """Remove the records that meet any of them. Their rows in other tables follow by cascade."""
        with self._database.transaction(write=True) as connection:
            count = sum(connection.execute(_TABLE.delete().where(x)).rowcount for x in conditions)
        if scrub:
            self._database.scrub()
        return count

    def _further_files(self, condition: Any) -> list[Record]:
        query = sa.select(*_RECORD_OF_FILE.values()).join_from(_TABLE, schema.files)
        with self._database.transaction() as connection:
            if self._version(connection) != schema.VERSION:
                return []
            return _read(connection, query.where(condition).order_by(_FILE.created))

    def _sketches(self, probes: Mapping[str, list[int]]) -> Sequence[Sequence[Any]]:
        """At least those rows of the index that have one of these values in a band."""
        index = schema.sketches
        query = index.select().where(sa.or_(*(index.c[x].in_(probes[x]) for x in probes)))
        with self._database.transaction() as connection:
            if self._version(connection) == schema.VERSION:
                return connection.execute(query).all()
        return self._index_in_memory

    @cached_property
    def _index_in_memory(self) -> list[tuple[Any, ...]]:
        from gaussmarker.ledger import sketches

        records = self.stream()
        newest = ((each.id, each.fingerprint) for each in islice(records, MOST_UNINDEXED))
        rows = [tuple(row.values()) for row in sketches.rows_of(newest)]
        if next(records, None):
            warnings.warn(
                f"Only the newest {MOST_UNINDEXED:,} records of {self} are searched by their "
                "looks; run `gaussmarker ledger upgrade` to index them all.",
                MarkWarning,
                stacklevel=1,
            )
        return rows

    def _signed(
        self, name: str, conditions: list[Any], limit: int | None, id: str | None = None
    ) -> list[Any]:
        """A column of the signed files whose records meet the conditions, newest first."""
        rows: list[Any] = []
        with self._database.transaction() as connection:
            version = self._version(connection)
            tables = [] if version in schema.BEFORE_MANIFESTS else [_TABLE]
            if version == schema.VERSION:
                tables.append(schema.files)
            for table in tables:
                query = sa.select(table.c.created, _COLUMN.id, table.c[name])
                query = query.where(table.c.manifest_id.is_not(None), *conditions)
                if id is not None:
                    query = query.where(table.c.manifest_id == id)
                if table is schema.files:
                    query = query.where(_FILE.record_id == _COLUMN.id)
                rows += connection.execute(query.order_by(table.c.created.desc()).limit(limit))
        return [value for *_, value in sorted(rows, reverse=True)[:limit]]

    def _newest(
        self, conditions: list[Any], limit: int | None, offset: int = 0, *, ordered: bool = True
    ) -> list[Record]:
        query = sa.select(*_RECORD.values()).where(*conditions)
        if ordered:
            query = query.order_by(_COLUMN.created.desc(), _COLUMN.id.desc())
        with self._database.transaction() as connection:
            return _read(connection, query.limit(limit).offset(offset))
