import os
import shutil
import socket
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from gaussmarker.errors import LedgerError
from gaussmarker.ledger import Ledger, export, schema
from tests.ledger.crashes import FORK
from tests.ledger.samples import (
    AWKWARD,
    PASSWORD,
    connected,
    golden_records,
    migration_scripts,
    record,
    run_sql,
)

GOLDEN = Path(__file__).parents[1] / "golden" / "ledger-1" / "ledger.db"


def refusal(location, **options):
    """The message, once no part of the traceback has been found to hold the password."""
    with pytest.raises(LedgerError) as caught:
        Ledger(location, **options)
    shown = "".join(traceback.format_exception(caught.value, limit=0))
    assert not any(part in shown for part in PASSWORD.split("-"))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def differences(location):
    with connected(location) as connection:
        options = {"version_table": schema.VERSION_TABLE}
        return compare_metadata(
            MigrationContext.configure(connection, opts=options), schema.metadata
        )


def test_the_migrations_build_the_schema(ledger, location):
    scripts = ScriptDirectory.from_config(migration_scripts()).walk_revisions()
    assert tuple(each.revision for each in scripts) == schema.VERSIONS[::-1]
    assert differences(location) == []


def test_a_version_1_ledger_is_still_read(path):
    shutil.copy(GOLDEN, path)
    ledger, (paper, awkward, fox) = Ledger(path), golden_records()
    assert ledger.search() == [paper, awkward, fox]
    assert ledger.search("red fox", fields={"customer": "17"}, until=awkward.created) == [fox]
    assert ledger.search(fields={AWKWARD: AWKWARD}) == [awkward]
    ledger.upgrade()
    assert ledger.search() == [paper, awkward, fox]
    assert differences(path) == []


@pytest.mark.parametrize("name", ["export.csv", "export.jsonl"])
def test_an_export_is_spelt_as_in_version_1(tmp_path, name):
    export(golden_records(), tmp_path / name)
    assert (tmp_path / name).read_bytes() == GOLDEN.with_name(name).read_bytes()


def test_a_newer_ledger_is_refused(ledger, location):
    run_sql(location, "UPDATE gaussmarker_version SET version_num = '99'")
    assert "version 99 ledger, newer" in refusal(location)
    assert "version 99 ledger, newer" in refusal(location, create=True)


def test_a_missing_ledger_is_not_created_unasked(tmp_path):
    assert "There is no ledger" in refusal(tmp_path / "folder" / "ledger.db")
    assert list(tmp_path.iterdir()) == []


def test_an_empty_database_is_not_filled_unasked(url):
    assert "not a gaussmarker ledger" in refusal(url)
    with connected(url) as connection:
        assert sa.inspect(connection).get_table_names() == []


def test_a_new_ledger_is_for_its_owner_alone(tmp_path):
    path = tmp_path / "folder" / "ledger.db"
    Ledger(f"sqlite:///{path}", create=True).add([record()])
    assert [(each, each.stat().st_mode & 0o777) for each in path.parent.iterdir()] == [
        (path, 0o600)
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.write_bytes(b"junk" * 500),
        lambda path: path.write_bytes(b"\n"),
        lambda path: run_sql(path, "CREATE TABLE alembic_version (version_num)"),
        lambda path: run_sql(path, "PRAGMA journal_mode = WAL", "CREATE TABLE records (id)"),
        lambda path: run_sql(path, "PRAGMA user_version = 3"),
    ],
    ids=["junk", "one byte", "another's database", "with a write-ahead log", "without tables"],
)
def test_a_file_that_is_no_ledger_is_refused_and_left_alone(path, make):
    make(path)
    before = path.read_bytes()
    assert "not a gaussmarker ledger" in refusal(path)
    assert "not a gaussmarker ledger" in refusal(path, create=True)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [before]


def test_an_empty_file_becomes_a_ledger_only_when_asked(path):
    path.touch()
    assert "not a gaussmarker ledger" in refusal(path)
    assert Ledger(path, create=True).count() == 0


def test_a_folder_is_no_ledger(tmp_path):
    assert "not a gaussmarker ledger" in refusal(tmp_path, create=True)


def test_a_truncated_ledger_is_called_damaged(path):
    path.write_bytes(GOLDEN.read_bytes()[:10_000])
    assert "damaged" in refusal(path)


def test_a_read_only_file_can_be_read():
    def read(path):
        if os.geteuid() == 0:
            os.setuid(65534)
        ledger = Ledger(path)
        assert ledger.search() == [record()]
        with pytest.raises(LedgerError, match="cannot be written"):
            ledger.add([record(1)])
        assert "cannot be written" in refusal(path, create=True)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ledger.db")
        Ledger(path, create=True).add([record()])
        path.chmod(0o444)
        path.parent.chmod(0o555)
        reader = FORK.Process(target=read, args=[path])
        reader.start()
        reader.join()
    assert reader.exitcode == 0


def test_a_read_only_server_can_be_read(url):
    with Ledger(url, create=True) as ledger:
        ledger.add([record()])
    with Ledger(f"{url}?options=-cdefault_transaction_read_only%3Don") as ledger:
        assert ledger.search() == [record()]
        with pytest.raises(LedgerError, match="cannot be written"):
            ledger.add([record(1)])


def test_a_locked_ledger_says_so(ledger, location):
    lock = "BEGIN EXCLUSIVE" if isinstance(location, Path) else "LOCK gaussmarker_records"
    with Ledger(location, timeout=0.05) as impatient, connected(location) as other:
        other.exec_driver_sql(lock)
        with pytest.raises(LedgerError, match="locked by another program"):
            impatient.add([record()])


def test_a_full_disk_says_so_and_loses_nothing(path):
    def cap(connection, _):
        connection.execute("PRAGMA max_page_count = 1")

    ledger = Ledger(path, create=True)
    ledger.add([record()])
    sa.event.listen(sa.Pool, "connect", cap)
    try:
        with pytest.raises(LedgerError, match="is full"):
            ledger.add(map(record, range(1, 20)))
    finally:
        sa.event.remove(sa.Pool, "connect", cap)
    assert ledger.search() == [record()]


def test_a_dropped_connection_is_replaced(url):
    with Ledger(f"{url}?application_name=dropped", create=True) as ledger:
        run_sql(
            url,
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
            "WHERE application_name = 'dropped'",
        )
        ledger.add([record()])
        assert ledger.count() == 1


def test_a_ledger_never_shows_its_password(url):
    in_query = f"{url.replace(f':{PASSWORD}', '')}?password={PASSWORD}"
    for spelling in (url, url.replace("postgresql:", "postgres:"), in_query):
        with Ledger(spelling, create=True) as ledger:
            assert str(ledger) == url.replace(f":{PASSWORD}", "")
            assert PASSWORD not in repr(ledger)
    assert "authentication failed" in refusal(url.replace(PASSWORD, f"{PASSWORD}x"))
    assert "does not exist" in refusal(f"{url}x")


@pytest.fixture
def closed():
    """An address that is ours, where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_an_unreachable_server_says_so(closed):
    assert "server is running" in refusal(f"postgresql://me:{PASSWORD}@{closed}/db")


@pytest.mark.parametrize(
    "spelling",
    [
        "postgresql://me:hunter2@secret@{}/db",
        "postgresql://{}/db?password=hunter2@secret",
        "postgresql://me:hunter2-secret/db",
        "postgresql:/me:hunter2@{}/db",
        "me:hunter2@{}/db",
        "mysql://me:hunter2@{}/db",
        "host={} password=hunter2",
        "",
    ],
)
def test_a_mistyped_url_is_neither_shown_nor_made_a_file(spelling, closed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "psycopg", None)  # Were a check to fail, nothing connects.
    assert "not understood" in refusal(spelling.format(closed), create=True)
    assert list(tmp_path.iterdir()) == []


def test_a_missing_driver_says_how_to_add_it(closed, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "pip install 'psycopg[binary]" in refusal(f"postgresql://me:{PASSWORD}@{closed}/db")


def test_reading_a_ledger_imports_nothing_slow(path):
    Ledger(path, create=True)
    script = (
        "import sys, gaussmarker.cli.ledger, gaussmarker.ledger as ledgers\n"
        "assert 'sqlalchemy' not in sys.modules\n"
        "ledgers.Ledger(sys.argv[1]).search()\n"
        "assert not {'torch', 'alembic', 'psycopg'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
