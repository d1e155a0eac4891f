"""PDFs, blends, look-alikes and originals through the API, for the operator and for the public."""

import io
from types import SimpleNamespace

import pytest
from PIL import Image
from skimage import data

from gaussmarker import Ledger, Marker
from gaussmarker._common.images import encode_image
from gaussmarker_app.http import schemas
from tests.app.http.calling import BEARER, PAYLOAD, post, refusal
from tests.video.footage import film, pan


@pytest.fixture(scope="module")
def sold(issued, start, tmp_path_factory):
    """Two customers' copies of one picture, and a public server that has the original."""
    folder, original = tmp_path_factory.mktemp("sold"), Image.fromarray(data.astronaut())
    original.save(folder / "master.png")
    with Ledger(folder / "ledger.db", create=True) as ledger:
        marker = Marker(None, issued.key, ledger=ledger)
        made = [marker.mark([original], payload=PAYLOAD, fields={"customer": x})[0] for x in "AB"]
    return SimpleNamespace(
        original=original,
        copies=[Image.open(io.BytesIO(each.file)) for each in made],
        ids=[each.record.id for each in made],
        client=start(public=True, ledger=str(ledger), originals=[folder / "master.png"]),
    )


def answers(client, file):
    """The operator's and a stranger's, each as its schema describes it."""
    full, public = (post(client, "verify", file, headers=each).json() for each in (BEARER, {}))
    schemas.Reading.model_validate(full)
    schemas.PublicReading.model_validate(public)
    return full, public


def pdf_of(first, *others):
    first.save(file := io.BytesIO(), "PDF", save_all=True, append_images=others, quality=95)
    return file.getvalue()


def test_a_blend_names_both_records(sold):
    for answer in answers(sold.client, encode_image(Image.blend(*sold.copies, 0.5))):
        assert {each["record"]["id"] for each in [answer, *answer["others"]]} == set(sold.ids)


def test_only_the_operator_learns_what_a_picture_resembles(sold):
    full, public = answers(sold.client, encode_image(sold.original))
    assert (full["status"], set(full["resembles"])) == ("not_found", set(sold.ids))
    assert [each for each in [*sold.ids, "resembl"] if each in str(public)] == []


def test_a_small_crop_is_traced_against_the_original(sold):
    crop = encode_image(sold.copies[1].rotate(-10, Image.BICUBIC).crop((150, 80, 320, 235)))
    answer = post(sold.client, "verify", crop, headers=BEARER).json()
    assert (answer["basis"], answer["record"]["id"]) == ("original", sold.ids[1])


def test_a_mark_in_a_pdf_is_given_with_its_page(sold):
    for answer in answers(sold.client, pdf_of(Image.new("RGB", (8, 8)), sold.copies[0])):
        assert (answer["page"], answer["record"]["id"]) == (2, sold.ids[0])


def test_a_video_is_marked_and_found_and_counts_against_the_rate_by_its_length(start, tmp_path):
    client, source = start(public=True, rate=2), film(tmp_path / "a.mkv", pan(seconds=0.5))
    made = post(client, "mark", source.read_bytes(), headers=BEARER, data={"payload": "01"})
    assert made.headers["content-type"] == "video/x-matroska"
    full, public = answers(client, made.content)
    assert full["record"]["id"] == made.headers["gaussmarker-record"]
    assert full["span"] == pytest.approx([0, 0.5], abs=0.002)
    assert (public["record"]["match"], public["span"]) == ("exact", [0, 1])
    long = film(tmp_path / "b.mp4", pan()[:2], times=[0, 6000])
    assert "this counts as" in refusal(post(client, "verify", long.read_bytes()))


def test_each_page_and_each_picture_on_it_counts_against_a_strangers_rate(start):
    client, page = start(public=True, rate=5), Image.new("RGB", (32, 32))
    too_long = refusal(post(client, "verify", pdf_of(page, page, page)))
    assert too_long.startswith("400 The limit is 5 images a minute, and this counts as 6")
    statuses = [post(client, "verify", pdf_of(page, page)).status_code for _ in range(2)]
    statuses += [post(client, "verify", b"-").status_code for _ in range(2)]
    assert statuses == [200, 429, 422, 429]
