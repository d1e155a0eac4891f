"""A PDF's pages as a viewer draws them, and its pictures as they are stored. No script is run."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pypdfium2 as pdfium
from PIL.Image import Image

from gaussmarker._common.decoding import MAX_PIXELS
from gaussmarker._common.pictures import laid_over
from gaussmarker.errors import ImageError
from gaussmarker.types import Outline

MAX_PAGES, MAX_PICTURES = 200, 1_000
# A page is drawn at this many dots an inch, unless its longer side would have more pixels than this.
DPI, LONGEST_SIDE = 144, 2048
POINTS_AN_INCH = 72
# Bullets and rules are stored as pictures too.
LEAST_SIDE = 32

# PDFium must never be called from two threads at once, even for different documents.
_LOCK = threading.Lock()


def _scale(page: Any) -> float:
    return min(DPI / POINTS_AN_INCH, LONGEST_SIDE / max(page.get_size()))


def _pictures_on(page: Any) -> list[Any]:
    pictures = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])
    return [each for each in pictures if min(each.get_px_size()) >= LEAST_SIDE]


def _corners(picture: Any, page: Any) -> Outline:
    """In the pixels of the drawn page. A picture may lie within forms, each of which moves it."""
    points, part = [(0, 1), (1, 1), (1, 0), (0, 0)], picture
    while part is not None:
        points = [part.get_matrix().on_point(*each) for each in points]
        part = part.container
    size = (math.ceil(_scale(page) * side) for side in page.get_size())
    drawn = pdfium.PdfPosConv(page, (0, 0, *size, 0))
    return tuple(drawn.to_bitmap(*each) for each in points)


def _copied(bitmap: Any) -> Image:
    picture = laid_over(bitmap.to_pil()).copy()
    bitmap.warn_on_close = False  # Nothing refers to its memory any more.
    bitmap.close()
    return picture


class Pdf:
    """A document, which must be closed. One past the limits is refused before any picture is decoded.

    Attributes:
        pages, stills: How many pages it has, and how many pages and pictures together.
    """

    def __init__(self, data: bytes) -> None:
        with _LOCK:
            try:
                self._document = pdfium.PdfDocument(data)
            except pdfium.PdfiumError as error:
                if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
                    raise ImageError("it needs a password; save a copy without one") from None
                raise
            self.pages = len(self._document)
        try:
            if self.pages > MAX_PAGES:
                raise ImageError(f"it has more than {MAX_PAGES:,} pages; split it")
            self.stills = self.pages + self._count_pictures()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with _LOCK:
            self._document.close()

    @contextmanager
    def _page(self, number: int) -> Iterator[Any]:
        with _LOCK:
            page = self._document[number - 1]
            try:
                yield page
            finally:
                page.close()

    def _count_pictures(self) -> int:
        count = 0
        for number in range(1, self.pages + 1):
            with self._page(number) as page:
                areas = [math.prod(each.get_px_size()) for each in _pictures_on(page)]
            count += len(areas)
            if count > MAX_PICTURES:
                raise ImageError(f"it has more than {MAX_PICTURES:,} pictures; split it")
            if sum(areas) > MAX_PIXELS:
                raise ImageError(
                    f"page {number} has more than {MAX_PIXELS // 10**6} megapixels of pictures; "
                    "save them as files"
                )
        return count

    def drawn(self, number: int) -> Image:
        with self._page(number) as page:
            return _copied(page.render(_scale(page)))

    def pictures(self, number: int) -> list[tuple[Image, Outline]]:
        """Each with its corners on the drawn page, clockwise from its own top left."""
        with self._page(number) as page:
            return [(_copied(x.get_bitmap()), _corners(x, page)) for x in _pictures_on(page)]
