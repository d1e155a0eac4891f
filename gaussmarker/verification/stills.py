"""The stills of a file: each picture in it that is searched, and where that lies."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

from PIL.Image import Image

from gaussmarker._common import threads
from gaussmarker._common.decoding import HeldSource, PictureFile, causes_named, content_of, name_of
from gaussmarker._common.images import shown
from gaussmarker._common.media import PDF, media_type
from gaussmarker.errors import ImageError
from gaussmarker.types import Outline, Size
from gaussmarker.verification.pdf import Pdf
from gaussmarker.verification.regions.region import WHOLE, Region
from gaussmarker.verification.results import ImageReading
from gaussmarker.verification.surroundings import Surroundings, scaled_to_compare


@dataclass(frozen=True)
class Place:
    """Where a still lies in its file.

    Attributes:
        share: Its share of the file's false-positive rate.
        drawn, corners: Of a picture that a PDF stores: its page, and where it lies in that.
        left_out: A sentence on the rest of the file, if that could not be read.
    """

    share: float = 1
    page: int | None = None
    drawn: Image | None = None
    corners: Outline | None = None
    left_out: str | None = None

    def of(self, reading: ImageReading, still: Size) -> ImageReading:
        """A mark in a still of this size, as one in the file."""
        if self.drawn is None or self.corners is None:
            return replace(reading, page=self.page)
        on_page, size = Region(self.corners), Size(*self.drawn.size)
        region = Region.of(reading.region or (0, 0, *still)).in_shares_of(WHOLE, still)
        outline = on_page.in_shares_of(reading.outline or WHOLE, size)
        return replace(
            _as_shown(reading, self.drawn, outline),
            page=self.page,
            region=Region.of((0, 0, *size)).box_around(on_page.in_shares_of(region, size)),
            outline=reading.outline and outline,
        )


Still = tuple[Image, Place]


def _as_shown(reading: ImageReading, drawn: Image, outline: Outline) -> ImageReading:
    """A stored picture names the record, but its page is compared, since that may cover or hide it."""
    if reading.record is None:
        return reading
    from gaussmarker.verification.comparing.alignment import Placed  # OpenCV is slow to import.
    from gaussmarker.verification.comparing.comparison import compare

    page, fingerprint = Region.of((0, 0, *drawn.size)), reading.record.fingerprint
    fit = compare(Placed.of(scaled_to_compare(drawn, outline), outline), fingerprint)
    match, changed = fit.match, None
    if match == "different_content" and reading.match != match:  # The mark was not moved.
        match = "cannot_tell"
    if fit.parts is not None:
        parts = [page.box_around(each) for each in fit.parts]
        changed = tuple(Surroundings(page, drawn, page.size).changed(outline, fingerprint, parts))
    return replace(reading, match=match, similarity=round(fit.similarity, 3), changed=changed)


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
            return self._pdf().stills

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
        assert self.data
        left_out = None
        try:
            pages = file.decode(all_pages=True).pages
        except ImageError as error:
            pages = PictureFile(self.data).decode().pages
            left_out = f"Only the first page was searched, since {error.cause}."
        for number, page in enumerate(pages, start=1):
            place = Place(1 / len(pages), number if len(pages) > 1 else None, left_out=left_out)
            yield page.shown(), place

    def _pdf(self) -> Pdf:
        assert self.data
        return Pdf(self.data)

    def _of_pdf(self) -> Iterator[Still]:
        """A stored picture keeps all its pixels. Only its page shows it if it is stored in strips."""
        pdf = self._pdf()
        for number in range(1, pdf.pages + 1):
            drawn, stored = pdf.page(number)
            yield drawn, Place(1 / pdf.stills, number)
            for picture, corners in stored:
                yield picture, Place(1 / pdf.stills, number, drawn, corners)

    def page(self, number: int | None) -> Image:
        with causes_named(self.name):
            if self._file:
                return self._file.decode(all_pages=bool(number)).pages[(number or 1) - 1].shown()
            return self._pdf().page(number or 1)[0]


def read_page(source: HeldSource, page: int | None = None) -> Image:
    """The picture that a reading's `region`, `outline` and `changed` refer to, given its `page`."""
    return Contents(source).page(page)
