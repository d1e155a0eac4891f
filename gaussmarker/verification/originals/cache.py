"""The cache that keeps each original's entries in the index, so that it is read only once.

It is an SQLite file, whose entries are laid out as `index.ENTRY`. Each original is added in a
transaction of its own, so work that is interrupted is kept.
"""

import os
import sqlite3
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from gaussmarker.errors import MarkWarning, UserError
from gaussmarker.verification.originals.index import SIGNATURE_BITS, WORD_BITS, new_basis

VERSION = 1
_TABLES = """
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS basis (matrix BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS originals (path BLOB PRIMARY KEY, stamp TEXT, entries BLOB NOT NULL);
"""


def cache_path() -> Path:
    return user_cache_path("gaussmarker") / "originals" / f"index-{VERSION}.db"


class Cache:
    """Entries by their originals' absolute paths. A stamp tells whether a file has changed since."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(_TABLES)
        if not database.execute("SELECT 1 FROM basis").fetchone():
            database.execute("INSERT INTO basis VALUES (?)", [new_basis().astype("<f4").tobytes()])
        [matrix] = database.execute("SELECT matrix FROM basis").fetchone()
        self.basis = np.frombuffer(matrix, "<f4").reshape(-1, WORD_BITS + SIGNATURE_BITS)

    def get(self, path: str, stamp: str | None) -> bytes | None:
        query = "SELECT entries FROM originals WHERE path = ? AND stamp = ?"
        row = self._database.execute(query, [os.fsencode(path), stamp]).fetchone()
        return row[0] if row else None

    def put(self, path: str, stamp: str | None, entries: bytes) -> None:
        row = os.fsencode(path), stamp, entries
        self._database.execute("REPLACE INTO originals VALUES (?, ?, ?)", row)

    def keep_only(self, folder: str, paths: Collection[str]) -> None:
        """Forget the originals that have gone from a folder."""
        for [name] in self._database.execute("SELECT path FROM originals").fetchall():
            path = os.fsdecode(name)
            if path.startswith(os.path.join(folder, "")) and path not in paths:
                self._database.execute("DELETE FROM originals WHERE path = ?", [name])


@contextmanager
def opened_cache() -> Iterator[Cache]:
    """Other processes wait meanwhile, so that a cluster's workers do not all index one folder."""
    path = cache_path()
    with ExitStack() as stack:
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
            location = str(path)
        except OSError as error:  # Services often run with a home that cannot be written to.
            warnings.warn(
                f"The index of the originals cannot be kept in {path.parent} ({error.strerror}), "
                "so they are read anew at every start; set XDG_CACHE_HOME to a folder of your own.",
                MarkWarning,
                stacklevel=2,
            )
            location = ":memory:"
        try:
            database = sqlite3.connect(location, isolation_level=None)
            yield Cache(stack.enter_context(closing(database)))
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"Cannot use the index of the originals, {path} ({error}); check the disk, or "
                "delete that file to have it made anew."
            ) from None
