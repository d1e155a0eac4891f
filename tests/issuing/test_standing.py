"""Marking the same picture for the same fields again gives the standing record."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from gaussmarker import Marker, Verifier, mark_files
from gaussmarker._common import threads
from gaussmarker._common.images import encode_image
from gaussmarker._common.pictures import laid_over
from gaussmarker.credentials import read_credentials
from gaussmarker.ledger.fingerprint import file_sha256
from tests.cli.using import KEY, photo

pytestmark = pytest.mark.filterwarnings("error:.*already that of record")
FIELDS = {"customer": "17", "order": "9"}


def test_every_file_of_a_picture_is_exact_under_the_first_record(master, ledger, signer, tmp_path):
    marker = Marker(None, KEY, ledger=ledger, signer=signer)
    [first] = marker.mark([master], fields=FIELDS)
    [second] = marker.mark([photo()], fields=dict(reversed(FIELDS.items())), format="jpeg")
    renamed = shutil.copy(master, tmp_path / "renamed.png")
    [saved] = mark_files(marker, [renamed], tmp_path / "out", fields=FIELDS, model="acme/painter")
    [record] = ledger.search("master")
    assert (ledger.count(), record, second.record.created) == (1, first.record, record.created)
    verifier = Verifier(KEY, ledger=ledger)
    for file in first.file, second.file, saved.path:
        reading = verifier.verify(file)
        assert (reading.match, reading.tied, reading.conflict) == ("exact", (), None)
        assert (reading.record.id, reading.record.created) == (record.id, record.created)
        assert reading.record.file_sha256 == file_sha256(file)
        assert reading.credentials.record_id == record.id
    assert len(ledger.manifest_ids([record.id])) == 3
    reading = verifier.verify(second.image.resize((400, 300)))
    assert (reading.record, reading.tied) == (record, ())


def test_two_who_mark_it_at_once_sign_and_get_one_record(ledger, signer, monkeypatch):
    monkeypatch.setattr(ledger, "with_code", lambda *_: [])  # Neither sees the other's in time.
    marker = Marker(None, KEY, ledger=ledger, signer=signer)
    with ThreadPoolExecutor(2) as pool:
        made = list(pool.map(lambda x: marker.mark([photo()], format=x)[0], ["png", "jpeg"]))
    [record] = ledger.search()
    for each in made:
        assert read_credentials(each.file).record_id == each.record.id == record.id
        assert each.record.created == record.created


def test_marking_again_searches_for_a_parent_within_the_room_that_it_holds(
    master, ledger, tmp_path, monkeypatch
):
    monkeypatch.setattr(threads, "ROOM_PIXELS", photo().width * photo().height)
    monkeypatch.setattr(
        threads._room,
        "wait_for",
        lambda has_room: has_room() or pytest.fail("It would wait for itself."),
    )
    [saved] = mark_files(Marker(None, KEY, ledger=ledger), [master], tmp_path / "out", again=True)
    assert saved.path.exists()


def test_a_record_with_a_random_id_stands_too(ledger):
    marker = Marker(None, KEY, ledger=ledger)
    [record] = marker.mark([photo()], names=["uploads/rocket.jpg"]).records
    ledger.delete([record.id], scrub=False)
    ledger.add([released := record.model_copy(update={"id": "0" * 32})])
    assert marker.mark([photo()], format="jpeg").records[0].id == released.id
    assert [each.settings["source"] for each in ledger.search()] == ["rocket.jpg"]


def test_pictures_that_differ_only_in_what_white_hides_get_a_record_each(ledger):
    cut_out = photo().convert("RGBA")
    cut_out.paste((255, 255, 255, 0), (0, 0, 100, 100))
    lettered = cut_out.copy()
    lettered.paste((255, 255, 255, 255), (20, 20, 80, 40))
    flat = laid_over(cut_out)
    pictures = cut_out, lettered, flat, flat.convert("RGBA")
    made = Marker(None, KEY, ledger=ledger).mark([encode_image(each) for each in pictures])
    ids = [record.id for record in made.records]
    assert [ids.index(each) for each in ids] == [0, 1, 2, 2]
    assert len(set(made.payloads)) == ledger.count() == 3
