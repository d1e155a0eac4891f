"""What reports and the app draw, and how little of a large file they decode for it."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from gaussmarker import Verifier
from gaussmarker._common import decoding, files
from gaussmarker._common.images import read_image, read_preview
from gaussmarker.reports.evidence import write_report
from gaussmarker.reports.previews import CHANGED, RIM, SIDE, preview
from gaussmarker.verification.results import FileResult, ImageReading
from tests.linear import KEY


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_preview_is_the_upright_picture_and_knows_its_full_size(format, orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture = Image.new("RGB", (400, 399))  # At an eighth of its size, it is square.
    picture.paste("red", (0, 0, 200, 100))
    picture.save(path := str(tmp_path / "a"), format, exif=exif)
    (shown, size), whole = read_preview(path, 40), read_image(path)
    assert size == whole.size
    assert np.abs(np.asarray(whole.resize(shown.size), int) - np.asarray(shown)).mean() < 3


def test_a_report_never_decodes_a_large_jpeg_in_full(tmp_path, monkeypatch):
    reading = ImageReading(True, 1e-9, 9, outline=((0, 0), (1, 0), (1, 1), (0, 1)))
    Image.new("RGB", (2800, 2800)).save(path := str(tmp_path / "a.jpg"))
    reading = replace(reading, file_sha256=files.sha256(path))
    sizes, fetch = [], decoding._fetched
    monkeypatch.setattr(
        decoding, "_fetched", lambda x: sizes.append((x.width, x.height)) or fetch(x)
    )
    write_report(tmp_path / "r.html", [FileResult(path, reading)], Verifier(KEY).setup())
    assert max(sizes) == (700, 700)
    assert "2800x2800" in (tmp_path / "r.html").read_text()
    drawn, _ = preview(path, replace(reading, changed=((400, 800, 1200, 1600),)))
    down, across = np.nonzero((np.asarray(drawn) == CHANGED).all(2))
    edges = np.array([across.min(), down.min(), across.max(), down.max()])
    assert (edges - RIM) * 2800 / SIDE == pytest.approx([400, 800, 1200, 1600], abs=8)
