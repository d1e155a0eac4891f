"""Records to store, and a way into a ledger's database that avoids the ledger."""

import hashlib
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from gaussmarker.ledger import Record, schema
from tests.support import GOLDEN

PASSWORD = "hunter2-secret"
START = datetime(2026, 5, 3, tzinfo=UTC)
AWKWARD = '\'; DROP TABLE x; -- %s :a "q" \\ \0 \udc80 \ufdd00041 狐 🦊\r\n\x1b[2J'


def record(number=0, **changes):
    """A record that was made `number` hours after `START`."""
    digest = hashlib.sha256(str(number).encode()).digest()
    usual = {
        "id": digest[:16].hex(),
        "key_id": "aa",
        "scheme": "pilot",
        "payload": digest[:4],
        "serial": digest[:4],
        "code": digest[-7:],
        "created": START + timedelta(hours=number),
        "model": "some/model",
        "settings": {"steps": 12, "guidance": 7.5, "loras": []},
        "width": 32,
        "height": 32,
        "file_sha256": digest.hex(),
        "pixels_sha256": digest[::-1].hex(),
        "fingerprint": digest * 25,
    }
    return Record(**usual | changes)


def golden_records():
    """What tests/golden/ledger-1 holds, newest first."""
    return [
        record(2, key_id="bb", scheme="paper", code=b"", serial=None, width=512, height=768),
        record(1, prompt=AWKWARD, fields={AWKWARD: AWKWARD}),
        record(0, prompt="A red Fox", fields={"customer": "17", "order": "9"}),
    ]


@contextmanager
def connected(location):
    if isinstance(location, Path):
        url = sa.URL.create("sqlite", database=str(location))
    else:
        url = sa.make_url(location).set(drivername="postgresql+psycopg")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


def run_sql(location, *statements):
    with connected(location) as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def migration_scripts(connection=None):
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "gaussmarker.ledger:migrations")
    return config


def as_released(location, version):
    """Put a ledger of an earlier version there, with at least the golden records."""
    if isinstance(location, Path):
        return shutil.copy(GOLDEN / f"ledger-{version}/ledger.db", location)
    with connected(location) as connection:
        command.upgrade(migration_scripts(connection), version)
        rows = [vars(each) | {"words": ""} for each in golden_records()]
        connection.execute(schema.records.insert(), rows)
    return location
