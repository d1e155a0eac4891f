"""The Verify tab's cards for files that hold more, or less, than one whole picture."""

import io
import re
import secrets
from dataclasses import replace
from types import SimpleNamespace

import pytest
from PIL import Image
from skimage import data

from gaussmarker import Key, Ledger, Marker, Verifier
from gaussmarker._common.images import encode_image
from gaussmarker.reports.wording import in_pixels
from gaussmarker_app.services.exhibits import Exhibits, by_finding
from gaussmarker_app.services.jobs import Upload
from gaussmarker_app.services.limits import RateLimit
from gaussmarker_app.services.visits import Visits
from gaussmarker_app.services.workers import Workers
from gaussmarker_app.tabs import views
from tests.app.servers import ended

KEY = Key(secret=bytes(range(32)), version=2)


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    folder = tmp_path_factory.mktemp("issued")
    with Ledger(folder / "ledger.db", create=True) as ledger:
        pictures = [Image.fromarray(each) for each in (data.chelsea(), data.rocket())]
        made = Marker(None, KEY, ledger=ledger).mark(pictures, fields={"customer": "Acme"})
        yield SimpleNamespace(made=made, folder=folder, verifier=Verifier(KEY, ledger=ledger))


def job_for(issued, picture, *, public=False):
    """`picture` may be a file's bytes."""
    space = SimpleNamespace(
        settings=SimpleNamespace(public=public, image_mb=9),
        verifier=issued.verifier,
        signer=None,
        reading=Workers(1),
        image_limit=RateLimit(10, "images"),
    )
    exhibits, visit = Exhibits(space), Visits(issued.folder / "visits").seen(secrets.token_hex(16))
    file = picture if isinstance(picture, bytes) else encode_image(picture)
    upload = Upload("upload.png", io.BytesIO(file))
    exhibits.add(visit, upload, "", opens_batch=True)
    [job] = ended(exhibits.jobs, visit)
    assert (job.upload is None) == public
    return job


def page_of(jobs, template="verified"):
    about = {"base": "", "fpr": 1e-6}
    return views.render(template, jobs=jobs, findings=by_finding(jobs), **about)


@pytest.mark.parametrize("public", [False, True])
def test_each_mark_has_its_verdict_region_and_record(issued, public):
    file = Image.new("RGB", (1200, 520), "white")
    for picture, place in zip(issued.made.images, [(30, 100), (520, 40)], strict=True):
        file.paste(picture, place)
    card = page_of([job_for(issued, file, public=public)], "public" if public else "verified")
    reading = issued.verifier.verify(file, thorough=True)
    assert {each.record.id for each in reading.marks} == {each.id for each in issued.made.records}
    for number, each in enumerate(reading.marks, 1):
        assert f"ark {number}. {'This is a copy' if public else 'Marked: an edit'}" in card
        assert each.record.id in card
        assert in_pixels([each.region]) in card
        assert (each.payload.hex() in card, "Acme" in card) == (not public, not public)


def test_the_search_is_thorough(issued):
    quarter = issued.made.images[1].crop((300, 20, 620, 234)).resize((640, 428))
    reading = job_for(issued, quarter).result.reading
    assert (reading.record, reading.match, reading.changed) == (
        issued.made.records[1],
        "edited",
        (),
    )


def test_changes_blends_ties_and_conflicts_are_shown_first_and_counted_apart(issued):
    pasted = issued.made.images[1].copy()
    pasted.paste(Image.fromarray(data.coffee()).resize((180, 130)), (230, 150))
    sound, changed = job_for(issued, issued.made.images[1]), job_for(issued, pasted)

    def but(**changes):
        reading = replace(sound.result.reading, **changes)
        return replace(sound, result=replace(sound.result, reading=reading))

    moved = replace(sound.result.reading, match="different_content")
    twin = issued.made.records[1].model_copy(update={"id": "cd" * 16})
    other = replace(sound.result.reading, record=twin, basis="original", record_p_value=1e-9)
    blend = page_of([sound, but(others=(other,))])
    assert blend.index("1 with two marks in one place") < blend.index("1 marked")
    assert ("as a blend or a splice" in blend, "The unmarked original" in blend) == (True, True)
    page = page_of(
        [sound, changed, but(tied=("ab" * 16,)), but(others=(moved,)), but(conflict="No")]
    )
    tally = re.findall(r'class="chip \w+">([^<]+)', page)
    assert tally == ["2 suspicious", "1 uncertain", "1 marked but changed", "1 marked"]
    signs = "different content", "ab" * 16, in_pixels(changed.result.reading.changed)
    assert sorted(signs, key=page.index) == list(signs)


def test_a_half_painted_picture_gets_no_green_tick_and_no_similarity(issued):
    painted = issued.made.images[1].copy()
    painted.paste("white", (painted.width // 2, 0, *painted.size))
    card = page_of([job_for(issued, painted)])
    assert "1 marked but changed" in card
    assert ("banner match" in card, "Similarity" in card) == (False, False)
    assert "banner match" not in page_of([job_for(issued, painted, public=True)], "public")


@pytest.mark.parametrize("public", [False, True])
def test_a_pdfs_mark_is_shown_on_its_own_page(issued, public):
    file = io.BytesIO()
    pages = [issued.made.images[0]]
    Image.new("RGB", (64, 64), "white").save(file, "PDF", save_all=True, append_images=pages)
    card = page_of(
        [job_for(issued, file.getvalue(), public=public)], "public" if public else "verified"
    )
    assert ('alt="Page 2"' in card, 'alt="Page 1"' in card) == (True, False)
    assert issued.made.records[0].id in card


def test_only_the_owner_is_told_what_an_unmarked_picture_resembles(issued):
    original, id = Image.fromarray(data.chelsea()), issued.made.records[0].id
    assert f"The picture of record {id}" in page_of([job_for(issued, original)])
    stranger = job_for(issued, original, public=True)
    assert id not in page_of([stranger], "public") + (stranger.folder / "job.json").read_text()
