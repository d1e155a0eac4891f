"""Recognise a ledger, and create or upgrade its tables."""

import sqlalchemy as sa

from gaussmarker.errors import LedgerError
from gaussmarker.ledger.databases import Database
from gaussmarker.ledger.schema import VERSION, VERSION_TABLE


def _version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(sa.table(VERSION_TABLE, sa.column("version_num")).select())


def _check(database: Database, version: str | None, create: bool) -> None:
    """Refuse what cannot become a ledger of this release's version."""
    from gaussmarker.ledger import migrations

    if version is None and not create:
        raise database.failure("foreign")
    if version is not None and version not in migrations.versions():
        raise LedgerError(
            f"{database.name} is a version {version} ledger, newer than this release reads; "
            "upgrade gaussmarker."
        )


def prepare(database: Database, create: bool) -> None:
    """Leave the database at this release's version. One that is there already is only read."""
    with database.transaction() as connection:
        version = _version(connection)
    if version == VERSION:
        return
    _check(database, version, create)

    from gaussmarker.ledger import migrations  # Alembic is slow to import, and seldom needed.

    with database.transaction(write=True) as connection:
        database.lock_schema(connection)
        # Another process may have been quicker.
        _check(database, _version(connection), database.is_vacant())
        migrations.upgrade(connection)
