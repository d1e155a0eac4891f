"""The program that runs PDFium for `Pdf`, which gives it a document on standard input.

It prints lines of JSON, each followed by its picture's pixels if it has one. It imports nothing of
the package, so that it starts quickly.
"""

import json
import math
import sys
from typing import Any

import pypdfium2 as pdfium

# A page is drawn at this many dots an inch, unless its longer side would have more pixels than this.
DPI, LONGEST_SIDE = 144, 2048
POINTS_AN_INCH = 72
# Bullets and rules are stored as pictures too.
LEAST_SIDE = 32


def _say(**facts: Any) -> None:
    sys.stdout.buffer.write(json.dumps(facts).encode() + b"\n")


def _send(bitmap: Any, corners: list[tuple[int, int]]) -> None:
    picture = bitmap.to_pil()
    pixels = picture.tobytes()
    _say(mode=picture.mode, size=picture.size, length=len(pixels), corners=corners)
    sys.stdout.buffer.write(pixels)


def _scale(page: Any) -> float:
    return min(DPI / POINTS_AN_INCH, LONGEST_SIDE / max(page.get_size()))


def _pictures_on(page: Any) -> list[Any]:
    pictures = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])
    return [each for each in pictures if min(each.get_px_size()) >= LEAST_SIDE]


def _corners(picture: Any, page: Any) -> list[tuple[int, int]]:
    """In the pixels of the drawn page. A picture may lie within forms, each of which moves it."""
    points, part = [(0, 1), (1, 1), (1, 0), (0, 0)], picture
    while part is not None:
        points = [part.get_matrix().on_point(*each) for each in points]
        part = part.container
    size = (math.ceil(_scale(page) * side) for side in page.get_size())
    drawn = pdfium.PdfPosConv(page, (0, 0, *size, 0))
    return [drawn.to_bitmap(*each) for each in points]


def _survey(document: Any, most_pages: int) -> None:
    """Its number of pages, and the area of each picture on each. None is decoded."""
    areas = []
    if len(document) <= most_pages:
        for page in document:
            areas.append([math.prod(each.get_px_size()) for each in _pictures_on(page)])
            page.close()
    _say(pages=len(document), areas=areas)


def _draw(document: Any, number: int) -> None:
    """A page, and then its pictures as they are stored."""
    page = document[number - 1]
    _send(page.render(_scale(page)), [])
    for each in _pictures_on(page):
        _send(each.get_bitmap(), _corners(each, page))


if __name__ == "__main__":
    task = {"survey": _survey, "draw": _draw}[sys.argv[1]]
    try:
        task(pdfium.PdfDocument(sys.stdin.buffer.read()), int(sys.argv[2]))
    except pdfium.PdfiumError as error:
        if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
            sys.exit("it needs a password; save a copy without one")
        sys.exit("it is a damaged PDF; get a new copy")
