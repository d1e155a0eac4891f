"""Version 4: records are found by their looks, and each may have several files."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skimage.data
from PIL import Image

from gaussmarker.errors import LedgerError, MarkWarning
from gaussmarker.ledger import Ledger, Manifest, fingerprint, schema, sketches, store
from tests.ledger.samples import as_released, connected, golden_records, record
from tests.support import GOLDEN


def photo(name):
    return Image.fromarray(getattr(skimage.data, name)()).reduce(2)


def blocks():
    """A cut-out with no randomness in it. tests/golden/ledger-4 holds its record."""
    y, x = np.mgrid[:144, :144] // 12
    bands = [x * y * 37 % 256, (x + 3 * y) * 29 % 256, x * x * 11 % 256, 255 * (x + y > 4)]
    return Image.fromarray(np.stack(bands, 2).astype(np.uint8))


def further(number, like):
    """Another file for a record, and its manifest."""
    manifest = Manifest(f"urn:c2pa:{number}", b"\0store %d" % number)
    return record(number, id=like.id, fields=like.fields), manifest


def rows(location):
    with connected(location) as connection:
        return {x.name: connection.execute(x.select()).all() for x in schema.metadata.sorted_tables}


def test_a_small_or_turned_copy_resembles_every_record_of_its_picture_likeliest_first(
    ledger, monkeypatch
):
    monkeypatch.setattr(store, "PAGE", 16)
    coffee, altered = photo("coffee"), photo("coffee")
    altered.paste("blue", (10, 10, 30, 30))
    customers = [record(n, fingerprint=fingerprint.of(coffee)) for n in range(60)]
    similar = record(60, fingerprint=fingerprint.of(altered), key_id="bb")
    ledger.add([*customers, similar, record(61, fingerprint=fingerprint.of(photo("chelsea")))])
    small = coffee.resize((150, 100))
    for copy in small, *map(small.transpose, Image.Transpose):
        assert ledger.resembling(copy) == [*customers[::-1], similar]
    assert ledger.resembling(altered, limit=1) == ledger.resembling(small, "bb") == [similar]
    for stranger in photo("astronaut"), Image.new("RGB", (1, 1)):
        assert ledger.resembling(stranger) == []


@pytest.mark.parametrize("version", "123")
def test_a_released_ledgers_records_are_found_before_and_after_its_upgrade(location, version):
    coffee, cat = photo("coffee"), photo("chelsea")
    first = b"\x01" + coffee.resize((16, 16), Image.Resampling.BOX).tobytes()
    old = record(8, fingerprint=first), record(9, fingerprint=b"\x02" + fingerprint.of(cat)[1:])
    with connected(as_released(location, version)) as connection:
        connection.execute(schema.records.insert(), [vars(each) | {"words": ""} for each in old])
    with Ledger(location) as ledger:
        before = ledger.search()
        assert [*ledger.resembling(coffee), *ledger.resembling(cat)] == list(old)
        assert ledger.with_pixels(old[0].pixels_sha256) == [old[0]]
        ledger.upgrade()
    with Ledger(location) as ledger:
        assert [*ledger.resembling(coffee), *ledger.resembling(cat)] == list(old)
        assert ledger.search() == before


def test_a_large_released_ledger_says_that_it_is_searched_only_in_part(path, monkeypatch):
    monkeypatch.setattr(store, "MOST_UNINDEXED", 2)
    with Ledger(as_released(path, "3")) as ledger, pytest.warns(MarkWarning, match="upgrade"):
        ledger.resembling(blocks())


def test_a_version_4_ledger_is_still_read_and_its_sketch_is_todays(path):
    with Ledger(shutil.copy(GOLDEN / "ledger-4/ledger.db", path)) as ledger:
        new, *earlier = ledger.search()
        assert (new, earlier) == (record(5, fingerprint=fingerprint.of(blocks())), golden_records())
        assert ledger.resembling(blocks()) == [new]
        assert [each.id for each in ledger.with_pixels(record(6).pixels_sha256)] == [new.id]
        assert ledger.manifest("urn:c2pa:6") == b"\0store 6"
    [stored] = rows(path)["gaussmarker_sketches"]
    assert [stored._asdict()] == list(sketches.rows_of([(new.id, new.fingerprint)]))
    alpha = np.asarray(fingerprint.opacity(new.fingerprint))
    assert (alpha[0, 0], alpha[-1, -1]) == (0, 255)


def test_writers_of_one_id_leave_one_record_that_each_of_their_files_finds(ledger):
    files = [further(number, record(0)) for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        kept = [each for [each] in pool.map(ledger.add_files, ([file] for file in files * 2))]
    [standing] = ledger.search()
    assert {each.created for each in kept} == {standing.created}
    assert len(ledger.further_files(standing)) == 5
    for given, manifest in files:
        [found] = ledger.with_pixels(given.pixels_sha256)
        assert (found.created, found.file_sha256) == (standing.created, given.file_sha256)
        assert ledger.manifest(manifest.id) == manifest.store
    assert ledger.manifest_ids([standing.id]) == [each.id for _, each in files[::-1]]


def test_a_record_with_two_files_of_the_same_pixels_is_found_once_as_the_file_asked_for(ledger):
    first, second = record(0), record(0, file_sha256="f" * 64)
    ledger.add_files([(first, None), (second, None)])
    assert ledger.with_pixels(first.pixels_sha256) == [first]
    assert ledger.with_pixels(first.pixels_sha256, file_sha256="f" * 64) == [second]


def test_erasing_a_customer_leaves_nothing_of_theirs_in_any_table_or_page(ledger, location):
    look = fingerprint.of(blocks())
    other = record(0, fields={"customer": "Acme Ltd 2"}, fingerprint=look)
    ledger.add_files([(other, None), further(1, other)])
    before = rows(location)
    theirs = record(2, fields={"customer": "Acme Ltd", "name": "Wile E"}, fingerprint=look)
    ledger.add_files([(theirs, None), further(3, theirs)])
    for nothing in {}, {"text": ' "" '}, {"fields": {}, "until": None}:
        with pytest.raises(LedgerError, match="every record"):
            ledger.delete_matching(**nothing)
    assert ledger.delete_matching(fields={"customer": "Acme Ltd"}) == 1
    assert rows(location) == before
    if not isinstance(location, str):
        traces = "Wile E", "wile e", theirs.id, record(3).file_sha256, "store 3"
        assert not [each for each in traces if each.encode() in location.read_bytes()]
