"""A PDF's pages as a viewer draws them, and its pictures as they are stored. No script is run.

PDFium can neither be interrupted nor shared by threads, so each step has a process of its own.
"""

import io
import json
import subprocess
import sys
from pathlib import Path

from PIL import Image

from gaussmarker._common.decoding import MAX_PIXELS
from gaussmarker._common.pictures import laid_over
from gaussmarker.errors import ImageError
from gaussmarker.types import Outline

MAX_PAGES, MAX_PICTURES = 200, 1_000
# For counting its pictures, and for drawing each page.
MAX_SECONDS = 30

_WORKER = Path(__file__).with_name("pdf_worker.py")


def _run(data: bytes, task: str, number: int) -> bytes:
    command = [sys.executable, "-P", str(_WORKER), task, str(number)]
    try:
        done = subprocess.run(
            command, input=data, capture_output=True, timeout=MAX_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise ImageError(
            f"it was not drawn within {MAX_SECONDS} seconds; save its pictures as files"
        ) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()
        raise ImageError(said[-1] if said else "PDFium failed on it; save its pictures as files")
    return done.stdout


class Pdf:
    """A document. One past the limits is refused before any picture is decoded.

    Attributes:
        pages, stills: How many pages it has, and how many pages and pictures together.
    """

    def __init__(self, data: bytes) -> None:
        self._data = data
        survey = json.loads(_run(data, "survey", MAX_PAGES))
        self.pages: int = survey["pages"]
        if self.pages > MAX_PAGES:
            raise ImageError(f"it has more than {MAX_PAGES:,} pages; split it")
        pictures = sum(map(len, survey["areas"]))
        if pictures > MAX_PICTURES:
            raise ImageError(f"it has more than {MAX_PICTURES:,} pictures; split it")
        for number, areas in enumerate(survey["areas"], start=1):
            if sum(areas) > MAX_PIXELS:
                raise ImageError(
                    f"page {number} has more than {MAX_PIXELS // 10**6} megapixels of pictures; "
                    "save them as files"
                )
        self.stills = self.pages + pictures

    def page(self, number: int) -> tuple[Image.Image, list[tuple[Image.Image, Outline]]]:
        """It as drawn, and each picture with its corners there, clockwise from its own top left."""
        output, found = io.BytesIO(_run(self._data, "draw", number)), []
        for facts in map(json.loads, output):
            picture = Image.frombytes(facts["mode"], facts["size"], output.read(facts["length"]))
            found.append((laid_over(picture), tuple((x, y) for x, y in facts["corners"])))
        (drawn, _), *stored = found
        return drawn, stored
