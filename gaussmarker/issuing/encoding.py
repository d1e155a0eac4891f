"""Choose the kind of file that a picture is handed out as, and refuse what it could not keep."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import ExifTags

from gaussmarker._common import colours
from gaussmarker._common.pictures import (
    Page,
    Picture,
    Values,
    in_depth,
    strips_of,
    turned,
    white_of,
)
from gaussmarker.errors import ImageError
from gaussmarker.issuing import writers
from gaussmarker.issuing.changing import changed_strips
from gaussmarker.issuing.formats import FORMATS, Format, chosen_format
from gaussmarker.issuing.metadata import Metadata

Tag = ExifTags.Base

# A JPEG's or a HEIC's signs of a second picture, which brightens the first on some screens.
_GAIN_MAP = b"hdrgm:Version", b"urn:iso:std:iso:ts:21496", b"HDRGainMap", b"aux:hdrgainmap"
_PHOTOSHOP_LAYERS = 37724


def _same_format(picture: Picture) -> Format:
    """The source's own, or PNG for a PIL image."""
    if not picture.kind:
        return FORMATS["png"]
    format = next((each for each in FORMATS.values() if picture.kind in each.kinds), None)
    if picture.kind == "image/gif":
        cause = "a GIF's 256 colours cannot hold a mark unseen"
    elif format is None:
        cause = "JPEG 2000 is read but not written"
    elif picture.lost:
        cause = f"its {picture.lost} cannot be kept"
    elif picture.bits < 8 and not picture.has_palette:
        cause = f"its {picture.bits}-bit values cannot hold a mark unseen"
    else:
        return format
    raise ImageError(f"{cause}; choose a format, such as png")


def _converted(page: Page, format: Format, is_same: bool) -> Page:
    """The page as the format can hold it. Viewers ignore the orientation of some formats."""
    if not is_same:
        page = replace(page, values=turned(page.values, page.orientation), orientation=1)
    if page.mode not in format.modes:
        values = np.concatenate([np.asarray(page.in_srgb(x)) for x in strips_of(page.values)])
        page = replace(page, values=values, mode="RGB", profile=None)
    if format.name == "tiff":
        return page
    bands = len(page.mode) + page.has_alpha
    values = page.values[..., :bands]
    if values.dtype != np.uint8:
        values = in_depth(values, np.uint16 if format.is_deep else np.uint8)
    if page.has_alpha and format.name in ("jpeg", "bmp"):
        if values[..., -1].min() < 255:
            raise ImageError(
                f"a {format.name} file cannot hold its transparency; choose png or webp"
            )
        return replace(page, values=values[..., :-1], has_alpha=False)
    is_as_it_was = (values.shape, values.dtype) == (page.values.shape, page.values.dtype)
    return page if is_as_it_was else replace(page, values=values)


def _losses(picture: Picture) -> Iterator[str]:
    if picture.has_palette and picture.kind not in ("", "image/gif"):
        yield "Its palette cannot hold a mark unseen, so the copy is in full colour."
    if any(sign in picture.data[: 2**18] for sign in _GAIN_MAP):
        yield "Its HDR gain map holds the picture unmarked, so the copy lacks it."
    if _PHOTOSHOP_LAYERS in picture.pages[0].tiff_tags:
        yield "Its layers hold the picture unmarked, so the copy is flattened."


class Encoder:
    """The file that one picture becomes. `pages` are the picture's, as the format can hold them."""

    def __init__(
        self, picture: Picture, metadata: Metadata, format: str, quality: int | None
    ) -> None:
        self.format = chosen_format(format) or _same_format(picture)
        name, is_same = self.format.name, picture.kind in self.format.kinds
        numbers = colours.code_points(picture.data, picture.kind)
        if len(picture.pages) > 1 and name != "tiff":
            raise ImageError(
                f"a {name} file cannot hold its {len(picture.pages)} pages; choose tiff"
            )
        if numbers and numbers[1] in (colours.PQ, colours.HLG) and not self.format.is_numbered:
            raise ImageError(
                f"a {name} file cannot hold its high dynamic range; choose png or avif"
            )
        if max(picture.pages[0].size) > self.format.most_side:
            most = f"{self.format.most_side:,}"
            raise ImageError(f"a {name} file has sides of up to {most} pixels; choose png")
        self.pages = [_converted(page, self.format, is_same) for page in picture.pages]
        self.notes = [*metadata.notes, *_losses(picture)]
        metadata.move_into_xmp(datasets=not self.format.holds_iptc, texts=name != "png")
        if Tag.Orientation in metadata.exif:
            metadata.exif[Tag.Orientation] = self.pages[0].orientation
        if metadata.dpi and picture.pages[0].orientation > 4 and not is_same:
            metadata.dpi = metadata.dpi[1], metadata.dpi[0]
        if metadata.dpi and not is_same and name not in ("png", "jpeg"):
            across, down = metadata.dpi
            metadata.exif |= {Tag.XResolution: across, Tag.YResolution: down, Tag.ResolutionUnit: 2}
        like = picture if is_same and self.pages[0].mode == picture.pages[0].mode else None
        self.content = writers.Content(self.pages, self._plain, metadata, quality, like, numbers)

    @property
    def keeps_a_change(self) -> bool:
        """Whether the file surely holds nearly all of a faint change. Other codecs may smooth it away."""
        name, like, quality = self.format.name, self.content.like, self.content.quality
        if name == "jpeg":
            return quality is None or quality >= writers.USUAL_QUALITY
        if name == "tiff":
            return not (
                like and any(page.tiff_tags.get(Tag.Compression) == 7 for page in self.pages)
            )
        return name in ("png", "bmp")

    def _plain(self, index: int) -> Iterator[Values]:
        return strips_of(self.pages[index].values)

    def encode(self, changes: Sequence[Values | None]) -> bytes:
        """With a change for each page, in sRGB's levels, or None to leave it as it is."""

        def strips(index: int) -> Iterator[Values]:
            change = changes[index]
            return (
                self._plain(index) if change is None else changed_strips(self.pages[index], change)
            )

        return getattr(writers, self.format.name)(replace(self.content, strips=strips))

    def sample(self) -> bytes:
        """A file with the same metadata and only a corner of the picture, which is quick to make."""
        page = replace(self.pages[0], values=self.pages[0].values[:16, :16])
        content = replace(self.content, pages=[page], strips=lambda _: strips_of(page.values))
        return getattr(writers, self.format.name)(content)

    def psnr(self, copy: Picture) -> float | None:
        """Of the first page's visible pixels, with all that the encoding lost. None if none differs."""
        import cv2  # It is slow to import.

        before, after = self.pages[0], copy.pages[0]
        bands, error, count = len(before.mode), 0.0, 0
        for old, new in zip(strips_of(before.values), strips_of(after.values), strict=True):
            visible = (old[..., bands] > 0).view(np.uint8) if before.has_alpha else None
            pair = (
                np.ascontiguousarray(each[..., :bands])
                for each in (old, new.astype(old.dtype, copy=False))
            )
            error += cv2.norm(*pair, cv2.NORM_L2SQR, visible)  # type: ignore[call-overload]
            count += bands * (old[..., 0].size if visible is None else int(visible.sum()))
        if not error:
            return None
        return round(10 * math.log10(white_of(before.values.dtype) ** 2 * count / error), 2)
