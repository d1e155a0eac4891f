"""What a record shows of an edit, and what is said when several records fit."""

import hashlib
import io
import json
import secrets
import warnings

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps
from skimage import data

from benchmarks.real_pictures import changes, grounds
from gaussmarker import Ledger, Marker, MarkWarning, Verifier
from gaussmarker._common import edits
from gaussmarker._common.images import encode_image
from gaussmarker.cli.verdicts import VerdictTable
from gaussmarker.generation.files import generate_files
from gaussmarker.ledger import fingerprint
from gaussmarker.reports.evidence import write_report
from gaussmarker.reports.previews import CHANGED, draw_pose
from gaussmarker.reports.public import PublicReading
from gaussmarker.reports.wording import in_pixels, in_words
from gaussmarker.verification.comparing.alignment import CORNERS, Placed
from gaussmarker.verification.comparing.comparison import compare
from gaussmarker.verification.results import FileResult
from tests.linear import KEY
from tests.schemes.tiny import tiny_pipeline
from tests.support import key_number, seeded

ORIGINAL, OTHER = Image.fromarray(data.coffee()), Image.fromarray(data.astronaut())
PART = 380, 60, 514, 150


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with Ledger(tmp_path_factory.mktemp("made") / "ledger.db", create=True) as ledger:
        marked = Marker(None, KEY, ledger=ledger).mark([ORIGINAL])
    return marked.images[0], marked.records[0]


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as opened:
        yield opened


def like(record, **own):
    """Another order's record of the same mark."""
    id = secrets.token_hex(16)
    return record.model_copy(update={"id": id, "fields": {"order": id[::-1]}, **own})


def named(reading):
    return {reading.record.id, *reading.tied}


def draws():
    return np.random.default_rng(0)


@pytest.mark.parametrize("fingerprint_of", [fingerprint.of, changes.first_fingerprint])
def test_edits_are_told_from_transplants_by_both_fingerprints(made, ledger, fingerprint_of):
    picture, record = made
    ledger.add([like(record, fingerprint=fingerprint_of(picture))])
    verify = Verifier(KEY, ledger=ledger).verify
    for name, edited, _ in changes.honest(picture, OTHER, draws()):
        assert verify(edited).match == "edited", name
    reading = verify(next(changes.transplanted(picture, ORIGINAL, OTHER)).picture)
    assert (reading.match, reading.changed) == ("different_content", None)


def test_what_was_done_to_the_whole_picture_shows_no_part(made, ledger):
    picture, record = made
    ledger.add([record])
    filters = (each for each in changes.honest(picture, OTHER, draws()) if not each.part)
    for name, edited, _ in *changes.harmless(picture, draws()), *filters:
        assert Verifier(KEY, ledger=ledger).verify(edited).changed == (), name


def test_a_pasted_part_is_boxed_in_the_files_own_pixels_and_drawn(made, ledger):
    picture, record = made
    ledger.add([record])
    edited = ImageOps.mirror(changes.pasted(picture, OTHER, PART)).resize((1200, 800))
    reading = Verifier(KEY, ledger=ledger).verify(edits.compress("JPEG", 70)(edited, draws()))
    [box] = FileResult("a", reading).as_json()["record"]["changed"]
    assert box == pytest.approx([172, 120, 440, 300], abs=36)
    assert "in 1 part." in in_words(reading).meaning
    assert (in_words(reading).tone, in_words(reading, public=True).tone) == ("caution", "match")
    drawn = draw_pose(edited, reading)
    rows, columns = np.nonzero((np.asarray(drawn) == CHANGED).all(2))
    assert (columns.mean() / drawn.width, rows.mean() / drawn.height) == pytest.approx(
        (0.27, 0.28), abs=0.04
    )
    plain = Verifier(KEY, ledger=ledger).verify(picture.resize((450, 300)))
    assert PublicReading.of(reading) == PublicReading.of(plain)


def test_each_picture_of_a_collage_is_shown_with_its_own_record(made, ledger, tmp_path):
    picture, record = made
    ledger.add([record])
    second = Marker(None, KEY, ledger=ledger).mark([OTHER], fields={"customer": "Second Ltd"})
    file = Image.new("RGB", (1240, 640), "white")
    file.paste(changes.pasted(picture, OTHER, PART), (30, 150))
    file.paste(second.images[0], (690, 60))
    file.save(path := tmp_path / "collage.jpg", quality=85)
    verifier = Verifier(KEY, ledger=ledger)
    reading = verifier.verify(path)
    left, right = sorted(reading.marks, key=lambda each: each.region)
    assert (left.record, right.record, right.changed) == (record, second.records[0], ())
    assert left.changed == (pytest.approx(np.add(PART, (30, 150) * 2), abs=18),)
    write_report(
        tmp_path / "a.html", [FileResult(str(path), reading)], verifier.setup(), private=True
    )
    report, public = (tmp_path / "a.html").read_text(), PublicReading.of(reading).as_json()
    assert "Second Ltd" in report
    assert in_pixels(left.changed) in report
    for each, told in zip(reading.marks, [public, *public["others"]], strict=True):
        assert each.record.id in report
        assert in_pixels([each.region]) in report
        assert (told["record"]["id"], tuple(told["region"])) == (each.record.id, each.region)
        assert each.payload.hex() not in json.dumps(public)
    assert "Second Ltd" not in json.dumps(public)


def test_a_banner_is_shown_though_the_region_leaves_it_out(made, ledger):
    picture, record = made
    ledger.add([record])

    def reading(shown, region):
        file = Image.new("RGB", (720, 1280), "#111")
        file.paste(shown, (60, 400))
        return Verifier(KEY, ledger=ledger).verify(file, region=region)

    above = 60, 400, 660, 736
    assert reading(picture, above).changed == ()
    for region in above, None:
        found = reading(changes.bannered(picture, 0.84, 1, "red").picture, region)
        assert found.changed == (pytest.approx((60, 736, 660, 800), abs=20),)
    for region in None, (60, 400, 660, 700):  # The page is no change to a crop that lies on it.
        cropped = reading(picture.crop((0, 0, 600, 260)), region)
        assert (cropped.match, cropped.changed) == ("edited", ())


def test_no_parent_is_named_where_several_records_fit(made, ledger):
    picture, record = made
    ledger.add([record, like(record)])
    for parent in picture, picture.resize((450, 300)):
        [child] = Marker(None, KEY, ledger=ledger).mark([parent], again=True).records
        assert "parent" not in child.settings


def test_other_detail_on_the_recorded_layout_is_never_called_unchanged(made):
    picture, record = made
    ours, theirs = (each.resize((288, 288)) for each in (picture, OTHER))
    layout, lost = (
        np.asarray(each.filter(ImageFilter.BoxBlur(12)), int) for each in (ours, theirs)
    )
    forged = Image.fromarray((layout + theirs - lost).clip(0, 255).astype(np.uint8))
    assert compare(Placed.of(forged, CORNERS), record.fingerprint).parts != []


@pytest.mark.parametrize("seed", range(3))
def test_a_cut_out_on_any_ground_is_an_edit_and_a_released_record_accuses_none(seed):
    cut = grounds.cut_out(ORIGINAL.reduce(2), np.random.default_rng([seed, 4]))
    stored = fingerprint.of(cut)
    released = b"\x02" + stored[1 : 1 + fingerprint.COLOUR_BYTES]
    for ground in "black", "blue", OTHER:
        placed = Placed.of(grounds.laid_on(cut, ground), CORNERS)
        new, old = compare(placed, stored), compare(placed, released)
        assert (new.match, new.parts or None, old.parts) == ("edited", None, None)
        assert old.match != "different_content"
    moved = Placed.of(OTHER.reduce(2), CORNERS)
    assert [compare(moved, x).match for x in (stored, released)] == [
        "different_content",
        "cannot_tell",
    ]


def test_a_marked_sticker_on_black_is_an_edit_that_shows_only_what_was_pasted_on_it(ledger):
    marker = Marker(None, KEY, ledger=ledger)
    sticker = ORIGINAL.convert("RGBA")
    sticker.putalpha(ImageOps.expand(Image.new("L", (500, 320), 255), (50, 40)))
    shown = grounds.laid_on(marker.mark([sticker])[0].image, "black")
    plain, pasted = marker.verify_all([shown, changes.pasted(shown, OTHER, PART)])
    assert (plain.match, plain.changed) == ("edited", ())
    assert pasted.changed == (pytest.approx(PART, abs=18),)


@pytest.mark.parametrize("seed", range(3))
def test_a_print_and_a_tilt_show_no_part_though_the_outline_misses_them(made, seed):
    picture, record = made
    photographed = grounds.printed(picture.reduce(2), np.random.default_rng(seed))
    tilted = picture.rotate(3 + 2 * seed, Image.Resampling.BICUBIC).reduce(2)
    for placed in Placed.of(photographed, 0.07 + 0.86 * CORNERS), Placed.of(tilted, CORNERS):
        assert compare(placed, record.fingerprint).parts == []


def test_a_bar_over_the_rim_is_shown_but_not_a_page_beside_it(made, ledger):
    picture, record = made
    ledger.add([record])
    _, barred, bar = grounds.barred(picture)
    padded = ImageOps.expand(picture, 3, "white")
    with_bar, with_page = Verifier(KEY, ledger=ledger).verify_all([barred, padded])
    boxes = np.array(with_bar.changed)  # The middle of this picture's rim is black already.
    assert [*boxes.min(0)[:2], *boxes.max(0)[2:]] == pytest.approx(bar, abs=18)
    assert with_page.changed == ()


def test_a_picture_that_is_half_painted_over_is_half_similar(made):
    picture, record = made
    painted = picture.reduce(2)
    painted.paste("white", (150, 0, 300, 200))
    found = compare(Placed.of(painted, CORNERS), record.fingerprint)
    assert (found.match, found.similarity) == ("edited", pytest.approx(0.5, abs=0.1))
    assert np.concatenate(found.parts)[:, 0].min() > 0.45


def test_a_report_shows_nothing_of_a_file_that_took_the_verified_ones_place(made, ledger, tmp_path):
    picture, record = made
    ledger.add([record])
    path, verifier = tmp_path / "a.png", Verifier(KEY, ledger=ledger)
    picture.save(path)
    result = FileResult(str(path), verifier.verify(path))
    for replace in lambda: OTHER.save(path), path.unlink:
        replace()
        write_report(tmp_path / "a.html", [result], verifier.setup())
        report = (tmp_path / "a.html").read_text()
        assert result.reading.file_sha256 in report
        assert "changed or removed after it was verified" in report
        assert "image/jpeg" not in report
        assert "generated" not in report


def test_an_outline_that_is_a_little_off_is_corrected(made):
    picture, record = made
    off = CORNERS + np.array([[0.02, 0.01], [0.01, 0.02], [0.02, -0.01], [-0.01, 0]])
    assert compare(Placed.of(picture.resize((256, 256)), off), record.fingerprint).parts == []


@pytest.mark.parametrize("outline", [CORNERS + 2, CORNERS * 0, CORNERS])
def test_a_blank_or_absent_picture_matches_nothing(made, outline):
    placed = Placed.of(Image.new("RGB", (64, 64), "grey"), outline)
    assert not compare(placed, made[1].fingerprint).is_same_picture


def test_a_record_of_version_1_says_that_it_cannot_show_parts(made, ledger):
    picture, record = made
    ledger.add([like(record, fingerprint=changes.first_fingerprint(picture))])
    reading = Verifier(KEY, ledger=ledger).verify(changes.pasted(picture, OTHER, PART))
    assert FileResult("a", reading).as_json()["record"]["changed"] is None
    assert "cannot show" in in_words(reading).meaning


def test_the_files_hash_goes_first_and_then_its_pixels(made, ledger):
    picture, record = made
    files = [encode_image(picture, compress_level=level) for level in range(3)]
    records = [like(record, file_sha256=hashlib.sha256(each).hexdigest()) for each in files[:2]]
    ledger.add(records)
    readings = list(Verifier(KEY, ledger=ledger).verify_all(map(io.BytesIO, files)))
    first, second = (each.id for each in records)
    assert list(map(named, readings)) == [{first}, {second}, {first, second}]
    assert {(each.match, each.changed) for each in readings} == {("exact", ())}


def test_ties_are_listed_everywhere_and_only_counted_in_public(made, ledger, tmp_path, capsys):
    picture, record = made
    twins = [record, like(record), like(record, fingerprint=changes.first_fingerprint(picture))]
    others = OTHER, changes.pasted(picture, OTHER, PART)
    ledger.add([*twins, *(like(record, fingerprint=fingerprint.of(each)) for each in others)])
    picture.rotate(90, expand=True).save(path := tmp_path / "turned.jpg")
    verifier = Verifier(KEY, ledger=ledger)
    result = FileResult(str(path), reading := verifier.verify(path))
    assert named(reading) == {each.id for each in twins}
    assert result.as_json()["record"]["tied"] == list(reading.tied)
    write_report(tmp_path / "a.html", [result], verifier.setup())
    (table := VerdictTable()).add(result)
    table.flush()
    printed, report = "".join(capsys.readouterr()), (tmp_path / "a.html").read_text()
    public = PublicReading.of(reading).as_json()
    assert public["record"]["tied"] == 2
    assert "3 records fit" in report
    assert "3 records fit" in public["headline"]
    for each in twins:
        assert each.id in report
        assert each.id[:8] in printed
        assert each.id[:8] not in json.dumps(public)


def test_a_reused_seed_is_warned_of_unless_it_adds_no_record(ledger, tmp_path):
    marker = Marker(tiny_pipeline(), key_number(0), ledger=ledger)

    def repeats(make):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", MarkWarning)
            list(make())
        return sum("seed is reused" in str(each.message) for each in caught)

    def into(folder, customer):
        fields = {"customer": customer}
        return generate_files(marker, tmp_path / folder, 1, seed=5, fields=fields, job="job")

    assert repeats(lambda: into("a", "A")) == repeats(lambda: into("again", "A")) == 0
    assert repeats(lambda: into("b", "B")) == 1
    assert (
        repeats(lambda: marker.generate(generator=[seeded(1), seeded(1)], batch_size=2).images) == 1
    )
