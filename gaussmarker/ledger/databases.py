"""What differs between SQLite and PostgreSQL: connecting, locking, a few functions, failures."""

import os
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from gaussmarker._common import files
from gaussmarker.errors import LedgerError, missing_extra

CONNECT_SECONDS = 10

_FAILURES = {
    "foreign": "{name} is not a gaussmarker ledger; check the location, or choose a new one.",
    "damaged": "The ledger {name} is damaged; restore it from a backup.",
    "full": "The disk that holds the ledger {name} is full; free some space and try again.",
    "locked": "The ledger {name} is locked by another program; try again when that has finished.",
    "read-only": "The ledger {name} cannot be written to; ask for write access, or use another.",
    "newer": "{name} is a version {cause} ledger, newer than this release reads; upgrade gaussmarker.",
    "denied": "This user may not do that to the ledger {name} ({cause}); have its owner grant the "
    "right and, if an earlier release made the ledger, run `gaussmarker ledger upgrade`.",
    "repeated": "The ledger {name} already has a record with this id; add each record once.",
    "other": "Cannot use the ledger {name} ({cause}); {remedy}.",
}


class Database(ABC):
    """Where a ledger is kept. `name` never holds a password."""

    name: str
    engine: sa.Engine
    remedy: ClassVar[str]

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sa.Connection]:
        """Commit durably on leaving. The driver's failures become a `LedgerError`."""
        try:
            with self.engine.begin() as connection:
                self._begin(connection, write)
                yield connection
        except sa.exc.DBAPIError as error:
            cause = " ".join(str(error.orig).partition("\n")[0].split())
            raise self.failure(self._kind(error.orig), cause) from None

    def failure(self, kind: str, cause: str = "") -> LedgerError:
        return LedgerError(_FAILURES[kind].format(name=self.name, cause=cause, remedy=self.remedy))

    @abstractmethod
    def _begin(self, connection: sa.Connection, write: bool) -> None: ...

    @abstractmethod
    def _kind(self, error: Any) -> str:
        """Which of `_FAILURES` a driver's error is."""

    @abstractmethod
    def lock_schema(self, connection: sa.Connection) -> None:
        """Keep other processes from migrating until this write transaction ends."""

    @abstractmethod
    def is_vacant(self) -> bool:
        """Whether a ledger's tables may be added, given that they are not there."""

    @abstractmethod
    def scrub(self) -> None:
        """Remove what is left of deleted records, where that is in our hands."""

    @abstractmethod
    def insert_if_new(self, table: sa.Table) -> sa.Insert:
        """An insert that passes over a row whose key is taken, even by a concurrent writer."""

    @abstractmethod
    def contains(self, column: sa.ColumnElement[Any], text: sa.ColumnElement[str]) -> Any:
        """The condition that `text` occurs in a column, with no wildcards."""

    @abstractmethod
    def joined_hex(self, column: sa.Column[bytes]) -> sa.ColumnElement[str]:
        """The aggregate of a column's bytes, end to end, in hex."""


class SQLite(Database):
    """One file with a rollback journal. Unlike a write-ahead log, that can be read from a
    read-only folder, and keeps no second copy of a deleted record."""

    remedy = "check its permissions and the disk"

    def __init__(self, path: Path, create: bool, timeout: float) -> None:
        self.name, self.path = str(path), path.absolute()
        try:
            if create and not path.exists():
                with suppress(FileExistsError):
                    files.create(path, b"", private=True)
            if not path.exists():
                raise LedgerError(
                    f"There is no ledger at {path}; check the path, "
                    "or start one with `gaussmarker generate --ledger`."
                )
        except OSError as error:
            raise self.failure("other", str(error.strerror)) from None
        if not path.is_file():
            raise self.failure("foreign")
        if create and not all(os.access(each, os.W_OK) for each in (path, path.resolve().parent)):
            raise self.failure("read-only")
        # `rw` never creates a file, and falls back to reading. Connections are cheap, and with
        # none kept a ledger can cross threads and forks.
        uri = f"{sqlite_uri(self.path)}?mode=rw"

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(uri, timeout, isolation_level=None, uri=True)
            connection.create_function("lower", 1, str.lower)  # Its own knows only A to Z.
            return connection

        self.engine = sa.create_engine(
            "sqlite://", creator=connect, poolclass=sa.NullPool, hide_parameters=True
        )

    def _begin(self, connection: sa.Connection, write: bool) -> None:
        if write:
            # EXTRA also syncs the folder, without which a power cut can undo the last commit.
            connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
            for pragma in "fullfsync", "secure_delete", "foreign_keys":
                connection.exec_driver_sql(f"PRAGMA {pragma} = ON")
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _kind(self, error: Any) -> str:
        return {
            sqlite3.SQLITE_NOTADB: "foreign",
            sqlite3.SQLITE_CORRUPT: "damaged",
            sqlite3.SQLITE_FULL: "full",
            sqlite3.SQLITE_BUSY: "locked",
            sqlite3.SQLITE_READONLY: "read-only",
            sqlite3.SQLITE_CONSTRAINT: "repeated",
        }.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "other")

    def lock_schema(self, connection: sa.Connection) -> None:
        """A write transaction already has the file to itself."""

    def is_vacant(self) -> bool:
        return self.path.stat().st_size == 0

    def scrub(self) -> None:
        """`secure_delete` zeroes a record, but not a copy left from moving it between pages."""
        try:
            with self.transaction() as connection:
                connection.exec_driver_sql("VACUUM")
        except LedgerError as error:
            raise LedgerError(
                f"The records are deleted, but traces may remain until the next deletion: {error}"
            ) from None

    def insert_if_new(self, table: sa.Table) -> sa.Insert:
        return sqlite.insert(table).on_conflict_do_nothing()

    def contains(self, column: sa.ColumnElement[Any], text: sa.ColumnElement[str]) -> Any:
        return sa.func.instr(column, text) > 0

    def joined_hex(self, column: sa.Column[bytes]) -> sa.ColumnElement[str]:
        return sa.func.group_concat(sa.func.hex(column), "")


class PostgreSQL(Database):
    """A few tables in a database that exists, and that may hold others."""

    remedy = "check the URL, and that the server is running"

    def __init__(self, url: sa.URL, timeout: float) -> None:
        public = sa.URL.create("postgresql", url.username, None, url.host, url.port, url.database)
        self.name, self._timeout = public.render_as_string(), timeout
        options = {"connect_timeout": str(CONNECT_SECONDS), **url.query, "client_encoding": "utf8"}
        try:
            self.engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg", query=options),
                isolation_level="READ COMMITTED",
                pool_pre_ping=True,
                max_overflow=-1,
                hide_parameters=True,
            )
        except ImportError:
            raise LedgerError(
                f"A PostgreSQL ledger needs the psycopg driver; {missing_extra('postgres')}."
            ) from None
        except sa.exc.ArgumentError:
            raise _unreadable_url() from None

    def _begin(self, connection: sa.Connection, write: bool) -> None:
        wait = f"{max(1, round(1000 * self._timeout))}ms"
        connection.execute(sa.select(sa.func.set_config("lock_timeout", wait, True)))
        if write:
            connection.exec_driver_sql(
                "SELECT set_config('synchronous_commit', 'on', true) "
                "WHERE current_setting('synchronous_commit') = 'off'"
            )

    def _kind(self, error: Any) -> str:
        return {
            "42501": "denied",
            "XX001": "damaged",
            "53100": "full",
            "55P03": "locked",
            "25006": "read-only",
            "23505": "repeated",
        }.get(error.sqlstate, "other")

    def lock_schema(self, connection: sa.Connection) -> None:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(int.from_bytes(b"gaussmkr"))))

    def is_vacant(self) -> bool:
        return True

    def scrub(self) -> None:
        """The server's own vacuum and log retention decide that."""

    def insert_if_new(self, table: sa.Table) -> sa.Insert:
        return postgresql.insert(table).on_conflict_do_nothing()

    def contains(self, column: sa.ColumnElement[Any], text: sa.ColumnElement[str]) -> Any:
        return sa.func.strpos(column, text) > 0

    def joined_hex(self, column: sa.Column[bytes]) -> sa.ColumnElement[str]:
        return sa.func.encode(sa.func.string_agg(column, sa.literal(b"")), "hex")


def _unreadable_url() -> LedgerError:
    return LedgerError(
        "The ledger's location is not understood; give a file's path or "
        "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with an @ or ? in the password as %40 or %3F."
    )


def is_url(text: str) -> bool:
    """Whether a location is meant as a URL, however mistyped. The colon of a drive makes none."""
    after_drive = re.sub(r"^(\\\\\?\\)?[A-Za-z]:[\\/]", "/", text)
    return bool(re.search(r"^\s*[\w+:]{2,}:/|:.*@|password\s*=", after_drive))


def sqlite_uri(path: PurePath) -> str:
    """SQLite allows a URI no host, so a Windows share's name goes into its path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())


def locate(location: str | os.PathLike[str], create: bool, timeout: float) -> Database:
    """The database at a path or URL. What may be a mistyped URL is never repeated in a message."""
    text = os.fspath(location)
    if text.startswith("sqlite:///"):
        text = text.removeprefix("sqlite:///")
    if not text or "\0" in text:
        raise _unreadable_url()
    if not is_url(text):
        return SQLite(Path(os.path.expanduser(text)), create, timeout)
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise _unreadable_url() from None
    # After a stray @, part of the password would be taken for the host.
    if url.get_backend_name() not in ("postgresql", "postgres") or re.search("[@?].*@", text):
        raise _unreadable_url()
    return PostgreSQL(url, timeout)
