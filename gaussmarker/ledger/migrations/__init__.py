"""Alembic's scripts. A released one is never edited."""

import threading

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

# Alembic keeps the running migration in module globals.
_ONE_AT_A_TIME = threading.Lock()


def upgrade(connection: Connection) -> None:
    """Bring a database up to the last version, within the caller's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "gaussmarker.ledger:migrations")
    with _ONE_AT_A_TIME:
        command.upgrade(config, "head")
