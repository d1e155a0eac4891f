"""Manifests came with version 3."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from gaussmarker.cli import main
from gaussmarker.errors import LedgerError
from gaussmarker.ledger import Ledger, Manifest
from tests.ledger.samples import PASSWORD, as_released, golden_records, record, run_sql
from tests.support import GOLDEN


def signed(number, **changes):
    made = record(number, **changes)
    return [made], {made.id: Manifest(f"urn:c2pa:{number}", b"\0store %d" % number)}


@pytest.mark.parametrize("version", "12")
def test_an_earlier_ledger_has_none_until_writers_upgrade_it_at_once(location, version):
    with Ledger(as_released(location, version)) as ledger, ThreadPoolExecutor(3) as pool:
        before = ledger.search()
        assert ledger.manifest("urn:c2pa:5") is None
        assert ledger.manifest_ids(each.id for each in before) == []
        list(pool.map(lambda number: ledger.add(*signed(number)), [5, 6, 7]))
        assert [ledger.find(each.id) for each in before] == before
        assert ledger.manifest("urn:c2pa:5") == b"\0store 5"
        every = ledger.manifest_ids(each.id for each in ledger.search())
        assert every == ["urn:c2pa:7", "urn:c2pa:6", "urn:c2pa:5"]


def test_a_manifest_is_found_by_its_mark_and_goes_with_its_record(ledger):
    records, manifests = signed(1)
    ledger.add([record(0), *records], manifests)
    for number in 2, 3:
        ledger.add(*signed(number, payload=b"paper", serial=None))
    assert ledger.manifest_ids_bound_to("aa", record(0).payload, record(0).serial, 9) == []
    assert ledger.manifest_ids_bound_to("aa", record(1).payload, record(1).serial, 9) == [
        "urn:c2pa:1"
    ]
    assert ledger.manifest_ids_bound_to("aa", b"paper", None, 1) == ["urn:c2pa:3"]
    ledger.delete([record(1).id])
    assert (ledger.manifest("urn:c2pa:1"), ledger.manifest("urn:c2pa:2")) == (None, b"\0store 2")
    assert ledger.manifest("\0\udc80") is None


def test_a_writer_who_does_not_own_the_tables_is_told_how_to_have_them_upgraded(url, command):
    run_sql(
        as_released(url, "2"),
        f"CREATE ROLE notary LOGIN PASSWORD '{PASSWORD}'",
        "GRANT USAGE ON SCHEMA public TO notary",
        "GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA public TO notary",
    )
    with Ledger(url.replace("owner", "notary")) as ledger:
        assert ledger.search() == golden_records()
        with pytest.raises(LedgerError, match="run `gaussmarker ledger upgrade`"):
            ledger.add(*signed(5))
        assert command(main, "ledger", "upgrade", "--ledger", url).code == 0
        ledger.add(*signed(5))
        assert ledger.manifest("urn:c2pa:5") == b"\0store 5"


def test_a_version_3_ledger_is_still_read(path):
    with Ledger(shutil.copy(GOLDEN / "ledger-3/ledger.db", path)) as ledger:
        assert ledger.search() == [record(5), *golden_records()]
        assert ledger.manifest("urn:c2pa:5") == b"\0store 5"
