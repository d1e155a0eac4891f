"""The stills of a file: each picture in it that is searched, and where that lies."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from PIL.Image import Image

from gaussmarker._common import threads
from gaussmarker._common.decoding import HeldSource, PictureFile, causes_named, content_of, name_of
from gaussmarker._common.images import shown
from gaussmarker._common.media import PDF, media_type
from gaussmarker.types import Box, Outline, Size
from gaussmarker.verification.regions.region import WHOLE, Region
from gaussmarker.verification.results import ImageReading

if TYPE_CHECKING:
    from gaussmarker.verification.pdf import Pdf


@dataclass(frozen=True)
class Place:
    """Where a still lies in its file.

    Attributes:
        share: Its share of the file's false-positive rate.
        corners, page_size: Of a picture that a PDF stores, in the pixels of its drawn page.
    """

    share: float = 1
    page: int | None = None
    corners: Outline | None = None
    page_size: Size | None = None

    def of(self, reading: ImageReading, still: Size) -> ImageReading:
        """A mark in a still of this size, as one in the file."""
        if self.corners is None or self.page_size is None:
            return replace(reading, page=self.page)
        on_page, size = Region(self.corners), self.page_size
        page = Region.of((0, 0, *size))

        def moved(box: Box) -> Box:
            corners = Region.of(box).in_shares_of(WHOLE, still)
            return page.box_around(on_page.in_shares_of(corners, size))

        return replace(
            reading,
            page=self.page,
            region=reading.region and moved(reading.region),
            outline=reading.outline and on_page.in_shares_of(reading.outline, size),
            changed=reading.changed and tuple(map(moved, reading.changed)),
        )


Still = tuple[Image, Place]


def _opened_pdf(data: bytes | None) -> "Pdf":
    from gaussmarker.verification.pdf import Pdf  # Few files need it.

    assert data
    return Pdf(data)


class Contents:
    """A file, read once.

    Attributes:
        data: None for a PIL image.
        is_series: Whether it may hold several stills.
    """

    def __init__(self, source: HeldSource) -> None:
        self.name, self.data, self._file = name_of(source), None, None
        with causes_named(self.name):
            if not isinstance(source, Image):
                source = self.data = content_of(source)
            if self.data is None or media_type(self.data) != PDF:
                self._file = PictureFile(source)
            self.is_series = self._file is None or self._file.most_pages > 1

    @property
    def count(self) -> int:
        """The most stills that it has. None is decoded."""
        with causes_named(self.name):
            if self._file:
                return self._file.most_pages
            with closing(_opened_pdf(self.data)) as pdf:
                return pdf.stills

    def stills(self) -> Generator[Still, None, None]:
        """One at a time, and only once."""
        with causes_named(self.name):
            if self._file is None:
                yield from self._of_pdf()
                return
            # A PIL image is in memory already, and its caller may be holding the room for it.
            with threads.room_for(self._file.pixels if self.data else 0):
                if self.is_series:
                    yield from self._of_tiff(self._file)
                else:
                    yield shown(self._file), Place()

    def _of_tiff(self, file: PictureFile) -> Iterator[Still]:
        pages = file.decode(all_pages=True).pages
        for number, page in enumerate(pages, start=1):
            yield page.shown(), Place(1 / len(pages), number if len(pages) > 1 else None)

    def _of_pdf(self) -> Iterator[Still]:
        """A stored picture keeps all its pixels. Only its page shows it if it is stored in strips."""
        with closing(_opened_pdf(self.data)) as pdf:
            share = 1 / pdf.stills
            for number in range(1, pdf.pages + 1):
                page = pdf.drawn(number)
                yield page, Place(share, number)
                for picture, corners in pdf.pictures(number):
                    yield picture, Place(share, number, corners, Size(*page.size))

    def page(self, number: int | None) -> Image:
        with causes_named(self.name):
            if self._file:
                return self._file.decode(all_pages=bool(number)).pages[(number or 1) - 1].shown()
            with closing(_opened_pdf(self.data)) as pdf:
                return pdf.drawn(number or 1)


def read_page(source: HeldSource, page: int | None = None) -> Image:
    """The picture that a reading's `region`, `outline` and `changed` refer to, given its `page`."""
    return Contents(source).page(page)
