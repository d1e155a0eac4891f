"""Files of several pictures: PDF documents, and TIFF files with pages."""

import io
import json
import math

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image
from skimage import data

from gaussmarker import ImageError, Ledger, Marker, Verifier
from gaussmarker._common import decoding
from gaussmarker._common.images import encode_image
from gaussmarker.cli import main
from gaussmarker.reports.wording import in_words
from gaussmarker.verification import pdf
from gaussmarker.verification.regions.region import shared
from gaussmarker.verification.stills import Contents, read_page
from tests.support import key_number

KEY = key_number(0, version=2)


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    with Ledger(tmp_path_factory.mktemp("stills") / "ledger.db", create=True) as opened:
        yield opened


@pytest.fixture(scope="module")
def made(ledger):
    return Marker(None, KEY, ledger=ledger).mark([Image.fromarray(data.chelsea())])


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def document_of(*pages):
    """Each page lists its pictures, with their left, bottom, width and height in points."""
    document = pdfium.PdfDocument.new()
    for pictures in pages:
        page = document.new_page(300, 200)
        for picture, (left, bottom, width, height) in pictures:
            stored = pdfium.PdfImage.new(document)
            stored.set_bitmap(pdfium.PdfBitmap.from_pil(picture))
            stored.set_matrix(pdfium.PdfMatrix().scale(width, height).translate(left, bottom))
            page.insert_obj(stored)
        page.gen_content()
    return document


def test_a_tiny_picture_is_read_as_it_is_stored(made, ledger, tmp_path, command, caplog):
    document_of([], [(made.images[0], (200, 20, 30, 20))]).save(tmp_path / "deck.PDF")
    KEY.save(key := tmp_path / ".key")
    outcome = command(main, "verify", "--key", key, "--ledger", ledger, tmp_path, "--json")
    line = json.loads(outcome.out)
    assert (line["page"], line["region"], line["others"]) == (2, [400, 320, 460, 360], [])
    assert (line["record"]["id"], line["record"]["match"]) == (made.records[0].id, "edited")
    assert caplog.text == ""


def test_a_stored_picture_is_judged_by_what_its_page_shows(made, ledger):
    def under(cover, box):
        page = [(made.images[0], (30, 25, 225, 150)), (cover, box)]
        reading = Verifier(KEY, ledger=ledger).verify(saved(document_of(page)))
        assert (reading.record, reading.others) == (made.records[0], ())
        return reading

    assert under(Image.fromarray(data.coffee()), (30, 25, 225, 150)).match == "cannot_tell"
    [part] = under(Image.new("RGB", (8, 8), "blue"), (100, 80, 50, 40)).changed
    assert shared(part, (200, 160, 300, 240)) > 0.9
    cropped = under(Image.new("RGB", (8, 8), "white"), (0, 0, 80, 200))
    assert (cropped.match, cropped.changed) == ("edited", ())


def test_a_picture_that_is_stored_in_strips_is_read_from_its_page(made):
    picture = made.images[0]
    strips = [
        (picture.crop((0, top, 451, top + 30)), (30, 160 - top / 2, 225.5, 15))
        for top in range(0, 300, 30)
    ]
    reading = Verifier(KEY).verify(saved(document_of(strips)))
    assert (reading.payload, reading.page, reading.others) == (made.payloads[0], 1, ())
    assert reading.region == pytest.approx((60, 50, 511, 350), abs=4)


def test_a_stored_picture_is_placed_where_its_page_shows_it_through_forms_and_turns():
    red, document = Image.new("RGB", (40, 40), "red"), pdfium.PdfDocument.new()
    form = document_of([(red, (20, 30, 100, 60))]).page_as_xobject(0, document).as_pageobject()
    form.transform(pdfium.PdfMatrix().scale(0.5, 0.5).translate(100, 10))
    page = document.new_page(300, 200)
    page.insert_obj(form), page.gen_content(), page.set_rotation(90)
    _, (_, place) = Contents(saved(document)).stills()
    rows, columns = np.nonzero(np.asarray(read_page(saved(document), 1))[..., 1] < 128)
    assert np.min(place.corners, 0) == pytest.approx((columns.min(), rows.min()), abs=2)
    assert np.max(place.corners, 0) == pytest.approx((columns.max(), rows.max()), abs=2)


def test_a_documents_pages_and_pictures_divide_its_false_positive_rate(made):
    file = saved(document_of([(made.images[0], (0, 0, 30, 20))] * 2, []))
    shares = [place.share for _, place in Contents(file).stills()]
    assert (len(shares), math.fsum(shares)) == (4, pytest.approx(1))


def test_a_tiffs_further_page_is_read_and_one_too_small_to_search_stops_nothing(made):
    file = encode_image(Image.new("RGB", (4, 4)), "TIFF", save_all=True, append_images=made.images)
    reading, alone = Verifier(KEY).verify(file), Verifier(KEY).verify(made.images[0])
    assert (reading.payload, reading.page, alone.page) == (made.payloads[0], 2, None)
    assert reading.score == pytest.approx(alone.score - math.log(2))
    assert read_page(file, 2).tobytes() == made.images[0].tobytes()


@pytest.mark.parametrize("fault", ["cut short", "too many pages", "compression"])
def test_a_tiff_whose_later_pages_cannot_be_read_gives_its_first_and_says_so(
    made, fault, monkeypatch
):
    compression = "zstd" if fault == "compression" else "tiff_lzw"
    pages = {"save_all": True, "append_images": [Image.fromarray(data.coffee())]}
    file = encode_image(made.images[0], "TIFF", compression=compression, **pages)
    if fault == "cut short":
        file = file[:-2000]
    if fault == "too many pages":
        monkeypatch.setattr(decoding, "MAX_PAGES", 1)
    reading = Verifier(KEY).verify(file)
    assert reading.payload == made.payloads[0]
    assert "Only the first page" in in_words(reading, public=True).meaning
    with pytest.raises(ImageError):
        Marker(None, KEY).mark([file], again=True)


def test_a_document_that_takes_too_long_is_refused_and_holds_up_no_other(monkeypatch):
    file = saved(document_of([]))
    monkeypatch.setattr(pdf, "MAX_SECONDS", 0.001)
    with pytest.raises(ImageError, match="not drawn within"):
        read_page(file)
    monkeypatch.undo()
    assert read_page(file).size == (600, 400)


def test_a_document_that_is_damaged_or_past_a_limit_is_refused_with_the_cause(made, monkeypatch):
    with pytest.raises(ImageError, match="damaged"):
        Verifier(KEY).verify(b"%PDF-1.7 and no more")
    with pytest.raises(ImageError, match="more than 200 pages"):
        Verifier(KEY).verify(saved(document_of(*[[]] * 201)))
    monkeypatch.setattr(pdf, "MAX_PICTURES", 1)
    with pytest.raises(ImageError, match="more than 1 pictures"):
        Verifier(KEY).verify(saved(document_of([(made.images[0], (0, 0, 30, 20))] * 2)))
