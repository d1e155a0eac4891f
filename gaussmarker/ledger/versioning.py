"""Recognise a ledger, and create or upgrade its tables."""

import sqlalchemy as sa

from gaussmarker.ledger.databases import Database
from gaussmarker.ledger.schema import VERSION, VERSION_TABLE, VERSIONS

_STORED_VERSION = sa.table(VERSION_TABLE, sa.column("version_num")).select()


def stored_version(database: Database, connection: sa.Connection) -> str | None:
    """The ledger's version, or None if there is no ledger. A later release's is refused."""
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    version = connection.scalar(_STORED_VERSION)
    if version is not None and version not in VERSIONS:
        raise database.failure("newer", version)
    return version


def upgrade(database: Database, connection: sa.Connection) -> None:
    """Bring the tables to this release's version, within the caller's write transaction."""
    if stored_version(database, connection) == VERSION:
        return
    from gaussmarker.ledger import migrations  # Alembic is slow to import, and seldom needed.

    database.lock_schema(connection)
    # It is read again, since another process may have been quicker.
    if stored_version(database, connection) is None and not database.is_vacant():
        raise database.failure("foreign")
    migrations.upgrade(connection)
