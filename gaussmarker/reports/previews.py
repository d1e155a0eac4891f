"""A verified file as a page shows it: its marks, numbered and drawn on its picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont, ImageOps

from gaussmarker._common.decoding import causes_named, content_of, name_of
from gaussmarker._common.images import read_preview
from gaussmarker._common.media import PDF, media_type
from gaussmarker._common.pictures import laid_over
from gaussmarker._common.video.opening import is_clip, open_clip
from gaussmarker.ledger import fingerprint
from gaussmarker.reports.public import PublicReading
from gaussmarker.reports.wording import Statement, in_words
from gaussmarker.types import Box
from gaussmarker.verification.results import ImageReading
from gaussmarker.verification.stills import read_page

SIDE = 640
INK = 255, 196, 0
CHANGED = 230, 20, 40
BACKDROP = 226, 229, 234
RIM = 14


@dataclass(frozen=True)
class ShownMark:
    """One of a file's readings. Its `number` is the one drawn on it, and None if it is alone."""

    number: int | None
    reading: ImageReading
    statement: Statement
    recorded: Image.Image | None


def shown_marks(reading: ImageReading) -> list[ShownMark]:
    return [
        ShownMark(
            number if reading.others else None,
            each,
            in_words(each),
            fingerprint.thumbnail(each.record.fingerprint) if each.record else None,
        )
        for number, each in enumerate(reading.marks, 1)
    ]


def for_display(picture: Image.Image, side: int = SIDE) -> Image.Image:
    """Fit within a square. Tiny pictures keep their pixels sharp."""
    tiny = 2 * max(picture.size) <= side
    resampling = Image.Resampling.NEAREST if tiny else Image.Resampling.LANCZOS
    scale = side / max(picture.size)
    return picture.resize([max(1, round(scale * extent)) for extent in picture.size], resampling)


class _Sheet:
    """A file's picture, with margins that hold `points`, which are in shares of its sides."""

    def __init__(
        self, picture: Image.Image, size: tuple[int, int], points: Sequence[tuple[float, float]]
    ) -> None:
        xs, ys = zip((0, 0), (1, 1), *points, strict=True)
        span = max((max(xs) - min(xs)) * picture.width, (max(ys) - min(ys)) * picture.height)
        shown = for_display(picture, round(SIDE * max(picture.size) / span))
        beyond = -min(xs), -min(ys), max(xs) - 1, max(ys) - 1
        left, top, right, bottom = (
            RIM + round(share * extent)
            for share, extent in zip(beyond, shown.size * 2, strict=True)
        )
        self.image = ImageOps.expand(shown, (left, top, right, bottom), BACKDROP)
        self._pen = ImageDraw.Draw(self.image)
        self._origin, self._shown, self._size = (left, top), shown.size, size

    def _at(self, x: float, y: float) -> tuple[float, float]:
        return self._origin[0] + x * self._shown[0], self._origin[1] + y * self._shown[1]

    def _corners(self, box: Box) -> list[tuple[float, float]]:
        return [self._at(x / self._size[0], y / self._size[1]) for x, y in (box[:2], box[2:])]

    def outline(self, points: Sequence[tuple[float, float]]) -> None:
        corners = [self._at(*each) for each in points]
        for colour, extra in ("black", 2), (INK, 0):
            self._pen.line([*corners, corners[0]], colour, 2 + extra, "curve")
            self._pen.line(corners[:2], colour, 7 + extra)
            self._pen.circle(corners[0], 9 + extra / 2, colour)

    def box(self, box: Box, colour: tuple[int, int, int], edge: str) -> None:
        self._pen.rectangle(self._corners(box), outline=edge, width=5)
        self._pen.rectangle(self._corners(box), outline=colour, width=3)

    def number(self, regions: Sequence[Box | None]) -> None:
        """Each in its top right corner, if there are several, or beside one that is there."""
        taken: list[tuple[float, float]] = []
        for number, region in enumerate(regions if len(regions) > 1 else (), 1):
            if region:
                (_, top), (right, _) = self._corners(region)
                middle = right - 16, top + 16
                while any(math.dist(middle, each) < 30 for each in taken):
                    middle = middle[0] - 38, middle[1]
                taken.append(middle)
                self._pen.circle(middle, 18, INK, "black", 2)
                self._pen.text(middle, str(number), "black", ImageFont.load_default(26), "mm")


def draw_pose(
    picture: Image.Image,
    reading: ImageReading,
    size: tuple[int, int] | None = None,
    page: float | None = None,
) -> Image.Image:
    """Outline each marked picture, and box its changed parts in red.

    An outline's top edge is heavy, and a dot marks its top left corner.

    Args:
        size: The file's, if `picture` is a smaller copy of it.
        page: The page or the second that `picture` shows, if the file has those.
    """
    marks = [each for each in reading.marks if _is_on(page, each)]
    points = [point for each in marks for point in each.outline or ()]
    if not points:
        return for_display(picture)
    sheet = _Sheet(picture, size or picture.size, points)
    for each in marks:
        if each.outline:
            sheet.outline(each.outline)
        for box in each.changed or ():
            sheet.box(box, CHANGED, "white")
    sheet.number(_regions_on(page, reading))
    return sheet.image


def page_of(mark: ImageReading | PublicReading) -> float | None:
    """The page that shows it, or else the second in the middle of its span."""
    return round(sum(mark.span) / 2, 3) if mark.span else mark.page


def _is_on(page: float | None, mark: ImageReading | PublicReading) -> bool:
    if mark.span and page is not None:
        return mark.span[0] <= page <= mark.span[1]
    return mark.page == page


def _regions_on(page: float | None, reading: ImageReading | PublicReading) -> list[Box | None]:
    return [each.region if _is_on(page, each) else None for each in reading.marks]


def preview(
    file: str | bytes, reading: ImageReading | PublicReading, page: float | None = None
) -> tuple[Image.Image, tuple[int, int]]:
    """The picture with the reading drawn on it, and the file's own size.

    The file is read again at no more than the size that a page needs. The public is shown upright
    boxes alone, which give away no pose.

    Args:
        page: Of a file that has pages, or the second of a clip. By default it is that of the first mark.
    """
    with causes_named(name_of(file)):
        page, data = page or page_of(reading), content_of(file)
    if is_clip(file):
        clip = open_clip(file)
        frame = clip.at(clip.seconds / 2 if page is None else page)
        picture, size = laid_over(clip.view(frame, SIDE)), (clip.size.width, clip.size.height)
    elif page or media_type(data) == PDF:
        picture = read_page(data, int(page or 0) or None)
        size = picture.size
    else:
        picture, size = read_preview(data, SIDE)
    if isinstance(reading, ImageReading):
        return draw_pose(picture, reading, size, page), size
    regions = _regions_on(page, reading)
    if not any(regions):
        return for_display(picture), size
    sheet = _Sheet(picture, size, ())
    for region in filter(None, regions):
        sheet.box(region, INK, "black")
    sheet.number(regions)
    return sheet.image, size
