"""Tests of each record's own mark: in blends, in look-alikes, and against the unmarked original."""

import json
import math
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

from gaussmarker import ImageError, Ledger, Marker, MarkWarning, UserError, Verifier
from gaussmarker._common import edits
from gaussmarker.cli import main
from gaussmarker.reports.public import PublicReading
from gaussmarker.schemes.dispatch import pixel_scheme
from gaussmarker.schemes.known import KnownMark
from gaussmarker.schemes.pilot.payload import Message, variety
from gaussmarker.schemes.pilot.v2.layout import plan_for
from gaussmarker.verification.framing import framed
from gaussmarker.verification.gathering import beside_others
from gaussmarker.verification.originals import collection
from gaussmarker.verification.originals.cache import cache_path
from gaussmarker.verification.originals.collection import Originals
from gaussmarker.verification.regions.region import WHOLE, area, shared
from gaussmarker.verification.results import stamp_of
from tests.support import GOLDEN, key_number

KEY = key_number(0, version=2)
JPEG = edits.compress("JPEG", 80)


@pytest.fixture(scope="module")
def sold(tmp_path_factory):
    """Three customers' copies of one picture, whose original lies among four others."""
    folder = tmp_path_factory.mktemp("sold")
    (masters := folder / "masters").mkdir()
    original = Image.fromarray(data.astronaut())
    original.save(masters / "astronaut.png")
    for name in "camera", "chelsea", "coffee", "rocket":
        Image.fromarray(getattr(data, name)()).reduce(3).save(masters / f"{name}.png")
    KEY.save(folder / "my.key")
    with Ledger(folder / "ledger.db", create=True) as ledger:
        marker = Marker(None, KEY, ledger=ledger)
        made = [marker.mark([original], fields={"customer": name}) for name in "ABC"]
        yield SimpleNamespace(
            folder=folder,
            masters=masters,
            ledger=ledger,
            original=original,
            copies=[each.images[0] for each in made],
            records=[each.records[0] for each in made],
            verifier=Verifier(KEY, ledger=ledger, originals=[masters]),
        )


def customers(reading):
    return sorted(each.record.fields["customer"] for each in reading.marks if each.record)


def tilted_tenth(picture):
    return JPEG(picture.rotate(10, Image.Resampling.BICUBIC).crop((130, 60, 300, 215)), None)


def spliced(left, right):
    both = left.copy()
    both.paste(right.crop((256, 0, 512, 512)), (256, 0))
    return both


@pytest.mark.parametrize("join", [lambda *both: Image.blend(*both, 0.5), spliced])
def test_a_blend_and_a_splice_name_both_customers_and_no_other(sold, join):
    reading = Verifier(KEY, ledger=sold.ledger).verify(JPEG(join(*sold.copies[:2]), None))
    assert (customers(reading), reading.resembles) == (["A", "B"], ())


def test_with_no_ledger_a_turned_blend_gives_both_payloads_and_a_plain_copy_one(sold):
    blend = Image.blend(*sold.copies[:2], 0.5).rotate(20, Image.Resampling.BICUBIC)
    payloads = {each.payload for each in Verifier(KEY).verify(blend).marks}
    assert payloads == {each.payload for each in sold.records[:2]}
    assert Verifier(KEY).verify(sold.copies[0]).others == ()


def test_a_record_whose_share_of_a_blend_is_too_faint_to_decode_is_named_too(sold):
    blend = JPEG(Image.blend(*sold.copies[:2], 0.15), None)
    reading = Verifier(KEY, ledger=sold.ledger).verify(blend)
    assert [(each.record, each.basis) for each in reading.marks] == [
        (sold.records[0], "payload"),
        (sold.records[1], "ledger"),
    ]


def test_a_copy_that_was_marked_again_comes_before_its_parent(sold, tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        ledger.add(sold.records)
        marker = Marker(None, KEY, ledger=ledger)
        [child] = marker.mark(sold.copies[:1], fields={"customer": "D"}, again=True)
        for copy in child.file, JPEG(child.image, None):
            first, parent = marker.verify(copy).marks
            assert (first.record, parent.record) == (child.record, sold.records[0])
            assert "was made from" in beside_others(parent, [first, parent])


def test_the_table_shows_each_records_fields_and_says_that_it_may_be_a_blend(sold, command):
    Image.blend(*sold.copies[1:], 0.5).save(path := sold.folder / "blend.png")
    outcome = command(
        main, "verify", "--key", sold.folder / "my.key", "--ledger", sold.ledger, path
    )
    assert ["customer=" + name in outcome.out for name in "ABC"] == [False, True, True]
    assert "as a blend or a splice" in outcome.err


def test_a_blend_with_an_erased_customers_copy_is_not_put_on_the_other_alone(sold, tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        ledger.add(sold.records[1:2])
        marks = Verifier(KEY, ledger=ledger).verify(Image.blend(*sold.copies[1:], 0.5)).marks
    assert [each.record for each in marks] == [sold.records[1], None]
    assert "may be a blend" in beside_others(marks[1], marks)


def test_different_pictures_that_overlap_are_not_called_a_blend(sold, tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        [other] = Marker(None, KEY, ledger=ledger).mark([Image.fromarray(data.chelsea())])
    first = sold.verifier.verify(sold.copies[0])
    same, different = (replace(first, record=each) for each in (sold.records[1], other.record))
    assert "blend" in beside_others(same, [first, same])
    assert beside_others(different, [first, different]) is None


def test_a_small_tilted_crop_is_traced_through_its_original(sold, command):
    ImageOps.mirror(tilted_tenth(sold.copies[1])).save(path := sold.folder / "crop.png")
    given = "--key", sold.folder / "my.key", path, "--original", sold.masters, "--json"
    line = json.loads(command(main, "verify", *given, "--ledger", sold.ledger).out)
    assert (line["basis"], line["others"], line["resembles"]) == ("original", [], [])
    assert (line["record"]["id"], line["record"]["match"]) == (sold.records[1].id, "edited")
    assert not line["record"]["changed"]
    pose = {"rotation_deg": -10, "zoom": 512 / math.sqrt(170 * 155), "mirrored": True}
    assert line["pose"] == pytest.approx(pose, abs=0.2)
    assert "--ledger" in command(main, "verify", *given).refusal()


def test_a_crop_on_a_page_is_traced_and_placed_within_it(sold):
    page = Image.new("RGB", (1100, 400), "white")
    page.paste(tilted_tenth(sold.copies[2]), (100, 200))
    reading = sold.verifier.verify(page)
    assert (customers(reading), reading.match) == (["C"], "edited")
    assert shared(reading.region, (100, 200, 270, 355)) == 1
    assert 0.5 < area(reading.region) / (170 * 155) <= 1
    assert (reading.is_inside, reading.changed) == (True, None)


def test_the_unmarked_original_only_resembles_its_records_and_the_public_is_not_told(sold):
    whole = Verifier(KEY, ledger=sold.ledger).verify(sold.original)
    for reading in whole, sold.verifier.verify(tilted_tenth(sold.original)):
        assert (reading.marked, reading.record) == (False, None)
        assert set(reading.resembles) == {each.id for each in sold.records}
        assert reading.resembles[0] not in json.dumps(PublicReading.of(reading).as_json())


def test_a_copy_too_faint_for_the_search_is_named_at_the_pose_of_its_likeness(sold):
    faint = sold.copies[0].crop((6, 4, 508, 506)).transpose(Image.Transpose.TRANSVERSE)
    faint = edits.noise(0.19)(faint, np.random.default_rng(0))
    assert not Verifier(KEY).verify(faint)
    reading = Verifier(KEY, ledger=sold.ledger).verify(faint)
    assert (customers(reading), reading.basis, reading.pose.mirrored) == (["A"], "ledger", True)


def test_a_marked_copy_that_is_given_as_the_original_is_never_named_by_it(sold, tmp_path):
    sold.copies[0].save(tmp_path / "marked.png")
    doubled = Image.blend(sold.original, sold.copies[0], 2)
    verifier = Verifier(KEY, ledger=sold.ledger, originals=[tmp_path / "marked.png"])
    assert not verifier.verify(tilted_tenth(doubled))
    assert customers(verifier.verify(tilted_tenth(sold.copies[1]))) == ["B"]


def test_a_mark_in_the_noise_is_never_tested_against_an_original(sold, tmp_path):
    settings = sold.records[1].settings | {"mark_in": "noise"}
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        ledger.add([sold.records[1].model_copy(update={"settings": settings})])
        verifier = Verifier(KEY, ledger=ledger, originals=[sold.masters])
        assert not verifier.verify(tilted_tenth(sold.copies[1]))


def test_every_record_of_the_ledger_is_counted(sold, tmp_path):
    crop, record = tilted_tenth(sold.copies[1]), sold.records[1]
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        ledger.add([record])
        alone = Verifier(KEY, ledger=ledger, originals=[sold.masters]).verify(crop)
    assert sold.verifier.verify(crop).p_value == pytest.approx(3 * alone.p_value, abs=0)


def test_a_twin_record_of_a_released_ledger_ties_with_nothing(sold, tmp_path):
    record = sold.records[0]
    twin = record.model_copy(update={"id": "f" * 32, "created": record.created.replace(year=2999)})
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        ledger.add([record, twin])
        for copy in sold.copies[0], JPEG(sold.copies[0], None):
            reading = Verifier(KEY, ledger=ledger).verify(copy)
            assert (reading.record, reading.tied, reading.others) == (record, (), ())


def test_other_serials_get_little_evidence_from_a_copy_even_at_its_own_roll_and_sign(sold):
    """One serial in 32,768 has the copy's very pilot, which is half of a field's energy."""
    own, plan = sold.records[0].serial, plan_for(KEY)
    pilot, others = variety(KEY, plan, Message(b"", own)), (each.to_bytes(8) for each in count())
    twin = next(each for each in others if variety(KEY, plan, Message(b"", each)) == pilot)
    serials = [own, twin, *islice(others, 1000)]
    marks = [KnownMark(each, each, in_noise=False) for each in serials]
    first, same_pilot, *rest = pixel_scheme(KEY).e_values(
        framed(sold.copies[0], WHOLE), KEY, marks, False
    )
    assert first > 1e20
    assert max(same_pilot, np.mean(rest)) <= 1


@pytest.fixture
def indexed(sold, tmp_path, monkeypatch):
    """A small folder of originals, a cache of its own, and the list of the files that get indexed."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.copytree(sold.masters, tmp_path / "masters", ignore=lambda *_: ["astronaut.png"])
    read, real = [], collection.PictureFile
    monkeypatch.setattr(collection, "PictureFile", lambda x: read.append(x) or real(x))
    return tmp_path / "masters", read


def test_only_new_and_changed_originals_are_indexed_again_and_gone_ones_are_forgotten(indexed):
    masters, read = indexed
    Originals([masters])
    assert len(read) == 4
    os.replace(masters / "camera.png", masters / "rocket.png")
    Originals([masters])
    assert read[4:] == [str(masters / "rocket.png")]
    assert cache_path().parent.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(cache_path())) as database:
        assert database.execute("SELECT count(*) FROM originals").fetchone() == (3,)


def test_an_index_of_version_1_still_finds_its_original(indexed, monkeypatch):
    masters, read = indexed
    cache_path().parent.mkdir(parents=True)
    shutil.copy(GOLDEN / "originals-1" / "index-1.db", cache_path())
    path = str(masters / "coffee.png")
    with closing(sqlite3.connect(cache_path())) as database, database:
        database.execute(
            "UPDATE originals SET path = ?, stamp = ?", [path.encode(), stamp_of(path)]
        )
    originals = Originals([masters])
    assert path not in read
    monkeypatch.setattr(collection, "MOST_TRIED", 1)
    [shown] = originals.shown_in(Image.open(path).convert("RGB").crop((40, 10, 160, 120)))
    assert shown.original.size == Image.open(path).size


def test_originals_that_cannot_be_used_are_named(indexed, sold):
    masters, _ = indexed
    (masters / "broken.png").write_text("no picture")
    with pytest.warns(MarkWarning, match="broken"):
        Originals([masters])
    with pytest.raises(ImageError, match="gone"):
        Originals([masters, masters / "gone.png"])
    (masters / "empty").mkdir()
    with pytest.raises(UserError, match="no images"):
        Originals([masters / "empty"])
    with pytest.raises(UserError, match="ledger"):
        Verifier(KEY, originals=[masters])
    cache_path().write_text("no database" * 100)
    with pytest.raises(UserError, match="delete that file"):
        Originals([masters])


def test_originals_are_searched_where_no_cache_can_be_kept(indexed, tmp_path):
    masters, _ = indexed
    (tmp_path / "cache").write_text("a file in the folder's place")
    with pytest.warns(MarkWarning, match="XDG_CACHE_HOME"):
        originals = Originals([masters / "coffee.png"])
    assert list(originals.shown_in(Image.open(masters / "coffee.png").convert("RGB")))
    assert not list(originals.shown_in(Image.new("RGB", (50, 1))))
