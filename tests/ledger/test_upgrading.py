"""A version 1 ledger is read as it is, and becomes the last version with its first new record."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gaussmarker.errors import LedgerError
from gaussmarker.ledger import Ledger, fingerprint, schema
from tests.ledger.crashes import FORK
from tests.ledger.samples import PASSWORD, as_released, connected, golden_records, record, run_sql
from tests.support import GOLDEN


def version(location):
    with connected(location) as connection:
        return connection.exec_driver_sql("SELECT * FROM gaussmarker_version").scalar_one()


def slopes():
    y, x = np.mgrid[:200, :240]
    return Image.fromarray(np.stack([x, y, (x + y) // 2], 2).astype(np.uint8))


def test_only_a_new_record_upgrades_it(location):
    with Ledger(as_released(location, "1"), create=True) as ledger:
        assert (ledger.search(), version(location)) == (golden_records(), "1")
        with pytest.raises(LedgerError, match="already has"):
            ledger.add([record(3), record(0)])
        assert version(location) == "1"
        ledger.add([record(3)])
        assert (ledger.search(), version(location)) == (
            [record(3), *golden_records()],
            schema.VERSION,
        )


def test_writers_may_upgrade_it_at_once(location):
    with Ledger(as_released(location, "1")) as ledger, ThreadPoolExecutor(4) as pool:
        list(pool.map(ledger.add, [[record(number)] for number in range(3, 7)]))
        assert (ledger.count(), version(location)) == (7, schema.VERSION)


def test_nothing_is_added_to_a_ledger_that_a_newer_release_has_since_upgraded(ledger, location):
    run_sql(location, "UPDATE gaussmarker_version SET version_num = '99'")
    with pytest.raises(LedgerError, match="version 99 ledger, newer"):
        ledger.add([record()])


def test_a_read_only_file_of_version_1_is_read():
    def read(path):
        if os.geteuid() == 0:
            os.setuid(65534)
        assert Ledger(path).search() == golden_records()

    with tempfile.TemporaryDirectory() as folder:
        path = as_released(Path(folder, "ledger.db"), "1")
        path.chmod(0o444)
        path.parent.chmod(0o555)
        reader = FORK.Process(target=read, args=[path])
        reader.start()
        reader.join()
    assert reader.exitcode == 0


def test_a_read_only_server_of_version_1_is_read(url):
    with Ledger(f"{as_released(url, '1')}?options=-cdefault_transaction_read_only%3Don") as ledger:
        assert ledger.search() == golden_records()
        with pytest.raises(LedgerError, match="cannot be written"):
            ledger.add([record(3)])


def test_a_user_who_may_not_read_its_version_is_told_what_to_be_granted(url):
    run_sql(
        as_released(url, "1"),
        f"CREATE ROLE clerk LOGIN PASSWORD '{PASSWORD}'",
        "GRANT USAGE ON SCHEMA public TO clerk",
    )
    with pytest.raises(LedgerError, match=r"table gaussmarker_version.*have its owner grant"):
        Ledger(url.replace("owner", "clerk"))


def test_a_version_2_ledger_and_its_fingerprint_are_still_read(path):
    with Ledger(shutil.copy(GOLDEN / "ledger-2/ledger.db", path)) as ledger:
        new, *earlier = ledger.search()
    assert (earlier, version(path)) == (golden_records(), "2")
    assert new.fingerprint == b"\x02" + fingerprint.of(slopes())[1:]
    assert len(new.fingerprint) <= 8000
    error = np.asarray(fingerprint.thumbnail(new.fingerprint), int) - slopes().resize((72, 72))
    assert np.abs(error).mean() < 2


@pytest.mark.parametrize("spoil", [lambda data: data[:-1], lambda data: b"\x04" + data[1:]])
def test_a_damaged_or_newer_fingerprint_is_refused(spoil):
    with pytest.raises(LedgerError, match="damaged or from a newer"):
        fingerprint.thumbnail(spoil(fingerprint.of(slopes())))
