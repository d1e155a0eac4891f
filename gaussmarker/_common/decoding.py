"""Decode a user's file, by its content and never by its extension.

libvips reads PNG, JPEG, TIFF and AVIF. Pillow reads the formats that its wheel lacks, and WebP,
which it reads in under half the time.
"""

import io
import os
import stat
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyvips
from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    Jpeg2KImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from gaussmarker._common import colours
from gaussmarker._common.media import PDF, UNKNOWN, media_type, png_chunks
from gaussmarker._common.pictures import STRIP_PIXELS, Page, Picture, Values, strips_of
from gaussmarker.errors import ImageError, UserError, missing_extra

HeldSource = str | os.PathLike[str] | bytes | Image.Image  # It can be read twice.
Tag = ExifTags.Base

MAX_PIXELS = 160_000_000
MAX_PAGES = 1_000
_TOO_LARGE = f"it has more than {MAX_PIXELS // 10**6} megapixels; shrink it first"
_NO_WHITE = "its values have no agreed white; save it with 8 or 16 bits"
_BY_LIBVIPS = {
    "image/png": "pngload_buffer",
    "image/jpeg": "jpegload_buffer",
    "image/tiff": "tiffload_buffer",
    "image/avif": "heifload_buffer",
}
_BY_PILLOW: dict[str, Any] = {
    "image/webp": WebPImagePlugin.WebPImageFile,
    "image/gif": GifImagePlugin.GifImageFile,
    "image/bmp": BmpImagePlugin.BmpImageFile,
    "image/jp2": Jpeg2KImagePlugin.Jpeg2KImageFile,
}
HEIC = "image/heic", "image/heif"
_NOT_READ = {
    "image/jxl": "it is a JPEG XL picture; convert it",
    "image/vnd.adobe.photoshop": "it is a Photoshop document; export its picture",
    "image/x-canon-cr3": "it is a camera's raw file; export its picture",
    PDF: "it is a PDF document; save its pictures as files",
    UNKNOWN: "it is not an image in PNG, JPEG, WebP, TIFF, AVIF, HEIC, JPEG 2000, BMP or GIF; convert it",
}
_LAB, _LZMA_AND_ZSTD = 8, (34925, 50000)
_DTYPES = {"uchar": np.uint8, "ushort": np.uint16, "float": np.float32, "double": np.float64}

# Its cache of operations would keep users' pictures in memory, and none is ever asked for twice.
pyvips.cache_set_max(0)


def name_of(source: HeldSource) -> str | None:
    return None if isinstance(source, bytes | Image.Image) else os.fspath(source)


@contextmanager
def causes_named(name: str | None, action: str = "read") -> Iterator[None]:
    """Turn whatever a codec raises on a user's file into an `ImageError`."""
    try:
        yield
    except ImageError as error:
        raise ImageError(error.cause, name, action) from None
    except UserError:
        raise
    except Exception as error:  # Decoders raise many types on damaged data.
        raise ImageError(_cause(error, action), name, action) from None


def _cause(error: Exception, action: str) -> str:
    text = getattr(error, "detail", None) or str(error)
    text = text.strip().partition("\n")[0] or type(error).__name__
    if isinstance(error, Image.DecompressionBombError):
        return _TOO_LARGE
    if isinstance(error, MemoryError) or "memory" in text.lower():
        return "there is too little memory for it; shrink it first"
    if getattr(error, "strerror", None):
        remedy = "check the path" if action == "read" else "check the disk that its copy goes to"
        return f"{error.strerror}; {remedy}"  # type: ignore[attr-defined]
    if action != "read":
        return f"its copy cannot be written ({text}); choose another format"
    if any(word in text.lower() for word in ("unsupported", "not supported", "not configured")):
        return f"it is of a kind that cannot be read ({text}); convert it"
    return f"it is damaged ({text}); get a new copy"


def content_of(source: str | os.PathLike[str] | bytes) -> bytes:
    """All of a picture's file or a PDF, and only the start of any other."""
    if isinstance(source, bytes):
        return source
    mode = os.stat(source).st_mode
    if stat.S_ISDIR(mode):
        os.scandir(source).close()  # This raises if it is there because it cannot be listed.
        raise ImageError("it is a link to a folder, or a hidden one; name it to have it searched")
    if not stat.S_ISREG(mode):  # Opening a pipe would wait for a writer.
        raise ImageError("it is a pipe or a device; save the picture to a file")
    with open(source, "rb", buffering=0) as file:
        start = file.read(64)
        if media_type(start) not in (*_BY_LIBVIPS, *_BY_PILLOW, *HEIC, PDF):
            return start
        file.seek(0)
        return file.readall()


def _field(image: Any, name: str, default: Any = None) -> Any:
    return image.get(name) if image.get_typeof(name) else default


def _fetched(image: Any) -> Values:
    """Strip by strip in this thread. libvips' own threads would hang a process that forks later."""
    if image.format not in _DTYPES:
        raise ImageError(_NO_WHITE)
    shape, region = (image.height, image.width, image.bands), pyvips.Region.new(image)
    if image.width * image.height <= STRIP_PIXELS:
        whole = region.fetch(0, 0, image.width, image.height)
        return _with_a_white(np.frombuffer(whole, _DTYPES[image.format]).reshape(shape))
    values, top = np.empty(shape, _DTYPES[image.format]), 0
    for strip in strips_of(values):
        fetched = region.fetch(0, top, image.width, len(strip))
        strip[:] = np.frombuffer(fetched, values.dtype).reshape(strip.shape)
        top += len(strip)
    return _with_a_white(values)


def _with_a_white(values: Values) -> Values:
    if values.dtype.kind == "f" and not values.max() <= 2:
        raise ImageError(_NO_WHITE)
    return values


def _tiff_directories(data: bytes, count: int) -> Iterator[Mapping[int, Any]]:
    file, offset = io.BytesIO(data), None
    for _ in range(count):
        directory = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8])
        file.seek(offset or directory.next)
        directory.load(file)
        offset = directory.next
        yield directory


def _blocks(info: Mapping[Any, Any]) -> dict[str, bytes]:
    blocks = {"exif": info.get("exif"), "xmp": info.get("xmp"), "icc": info.get("icc_profile")}
    return {name: block for name, block in blocks.items() if block and isinstance(block, bytes)}


def _of_pillow(image: Image.Image) -> Picture:
    orientation: object = 1
    with suppress(SyntaxError, ValueError, struct.error):  # Viewers ignore damaged EXIF data.
        image.load()
        orientation = image.getexif().get(Tag.Orientation, 1)
    profile, has_alpha = image.info.get("icc_profile"), False
    if image.mode == "I":
        raise ImageError(_NO_WHITE)
    if image.mode.startswith(("I", "F")):
        mode, values = "L", np.asarray(image).astype(np.float32 if image.mode == "F" else np.uint16)
    else:
        mode = {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
        has_alpha = image.has_transparency_data
        wanted = mode + "A" * has_alpha
        values = np.asarray(image if image.mode == wanted else image.convert(wanted))
    values = _with_a_white(values.reshape(image.height, image.width, -1))
    page = Page(
        values, mode, has_alpha, profile, orientation if isinstance(orientation, int) else 1
    )
    bits, lost = 1 if image.mode == "1" else 8, "Lab colours" if image.mode == "LAB" else None
    blocks = _blocks(image.info)
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        blocks["iptc"] = image.tag.tagdata.get(Tag.IPTCNAA, b"")
    return Picture([page], bits=bits, has_palette=image.mode == "P", lost=lost, blocks=blocks)


class PictureFile:
    """A file whose header has been read. Its first page is `width` by `height` as it is stored."""

    def __init__(self, source: HeldSource) -> None:
        self.name, self._data, self._kind = name_of(source), b"", ""
        with causes_named(self.name):
            if isinstance(source, Image.Image):
                self._header: Any = source
            else:
                self._data = content_of(source)
                self._kind = media_type(self._data)
                self._header = self._opened()
            size = (
                self._header.size
                if self._kind in HEIC
                else (self._header.width, self._header.height)
            )
            self.width, self.height = size
            if self.pixels > MAX_PIXELS:
                raise ImageError(_TOO_LARGE)

    @property
    def pixels(self) -> int:
        return self.width * self.height

    @property
    def most_pages(self) -> int:
        """A TIFF's pages and previews; 1 for any other file. Ask before it is decoded."""
        if self._kind != "image/tiff":
            return 1
        if isinstance(self._header, TiffImagePlugin.TiffImageFile):  # Only its first can be read.
            return 2 if self._header.is_animated else 1
        return _field(self._header, "n-pages", 1)

    def decode(self, *, all_pages: bool = False, least_side: int | None = None) -> Picture:
        """Call it once. A large JPEG is decoded at a fraction of its size, down to `least_side`."""
        header, self._header = self._header, None
        with causes_named(self.name):
            if self._kind in HEIC:
                picture = self._of_heif(header)
            elif isinstance(header, Image.Image):
                moves = bool(self._kind) and getattr(header, "is_animated", False)
                if moves and all_pages and self._kind == "image/tiff":
                    raise ImageError("its later pages cannot be read; save each as a file")
                picture = replace(_of_pillow(header), is_animated=moves)
            elif self._kind == "image/tiff":
                picture = self._of_tiff(header, all_pages)
            elif self._kind == "image/jpeg":
                picture = self._of_jpeg(header, least_side)
            else:
                picture = self._of_libvips(header)
        return replace(picture, data=self._data, kind=self._kind)

    def _opened(self) -> Any:
        if not self._data:
            raise ImageError("it is empty; get a new copy")
        if self._kind == "image/tiff":
            return self._opened_tiff()
        if self._kind in _BY_LIBVIPS:
            return self._loaded(self._data)
        if self._kind in _BY_PILLOW:
            return _BY_PILLOW[self._kind](io.BytesIO(self._data))
        if self._kind not in HEIC:
            raise ImageError(_NOT_READ.get(self._kind, "it is a video; give one of its frames"))
        try:
            import pillow_heif
        except ImportError:
            raise ImageError(f"it is a HEIC picture; {missing_extra('heic')}") from None
        return pillow_heif.open_heif(self._data, convert_hdr_to_8bit=False)

    def _opened_tiff(self) -> Any:
        [tags] = _tiff_directories(self._data, 1)
        bits = tags.get(Tag.BitsPerSample, [1])[0]
        is_preview = tags.get(Tag.NewSubfileType) == 1
        if Tag.DNGVersion in tags or self._data[8:10] == b"CR" or is_preview:
            raise ImageError(_NOT_READ["image/x-canon-cr3"])
        if bits not in (1, 2, 4, 8, 16, 32, 64):
            raise ImageError(f"its {bits}-bit values cannot be read; save it with 16 bits")
        is_lab = tags.get(Tag.PhotometricInterpretation) == _LAB
        # libvips fails on these.
        if bits == 8 and (is_lab or tags.get(Tag.Compression) in _LZMA_AND_ZSTD):
            return TiffImagePlugin.TiffImageFile(io.BytesIO(self._data))
        if not tags.next:  # type: ignore[attr-defined]
            return self._loaded(self._data)
        with suppress(pyvips.Error):
            image = self._loaded(self._data)
            if _field(image, "n-pages", 1) > 1:
                return image
        # libvips reads no page of a file whose list of pages is damaged.
        return TiffImagePlugin.TiffImageFile(io.BytesIO(self._data))

    def _loaded(self, data: bytes, fail_on: str = "error", **options: Any) -> Any:
        load = getattr(pyvips.Image, _BY_LIBVIPS[self._kind])
        return load(data, access="sequential", fail_on=fail_on, **options)

    def _of_libvips(self, image: Any, tiff_tags: Mapping[int, Any] | None = None) -> Picture:
        embedded, lost = _field(image, "icc-profile-data"), None
        if image.interpretation in ("lab", "labq", "labs", "xyz"):
            image, embedded, lost = image.colourspace("srgb"), None, "Lab colours"
        mode = "L" if image.bands < 3 else "RGB"
        if image.interpretation == "cmyk":
            mode = "CMYK"
        # A TIFF's further channel may be a mask or a spot colour.
        has_alpha = image.bands > len(mode) and (tiff_tags or {}).get(Tag.ExtraSamples, [2])[0] != 0
        is_adobe = _field(image, "exif-ifd4-InteroperabilityIndex", "").startswith("R03")
        is_adobe |= _field(image, "exif-ifd2-ColorSpace", "").startswith("2 ")
        profile = colours.profile_of(self._data, self._kind, embedded, mode == "L", is_adobe)
        orientation = _field(image, "orientation", 1)
        page = Page(_fetched(image), mode, has_alpha, profile, orientation, tiff_tags or {})
        blocks = {name: _field(image, f"{name}-data") for name in ("exif", "xmp", "iptc")}
        moves = self._kind != "image/tiff" and _field(image, "n-pages", 1) > 1
        moves |= self._data[8:12] == b"avis"
        moves |= self._kind == "image/png" and b"acTL" in dict(png_chunks(self._data))
        return Picture(
            [page],
            bits=_field(image, "bits-per-sample", 8),
            is_animated=moves,
            has_palette=bool(_field(image, "palette")),
            lost=lost,
            blocks={name: block for name, block in (blocks | {"icc": embedded}).items() if block},
        )

    def _of_jpeg(self, image: Any, least_side: int | None) -> Picture:
        shortest = min(self.width, self.height)
        shrink = max([1, *(x for x in (2, 4, 8) if least_side and shortest >= x * least_side)])
        if shrink > 1:
            image = self._loaded(self._data, shrink=shrink)
        try:
            return self._of_libvips(image)
        except pyvips.Error:
            # Some lack only their end marker. One that lacks data too then gives a warning.
            whole = self._data.removesuffix(b"\xff") + b"\xff\xd9"
            return self._of_libvips(self._loaded(whole, "warning", shrink=shrink))

    def _of_tiff(self, image: Any, all_pages: bool) -> Picture:
        count = _field(image, "n-pages", 1) if all_pages else 1
        if count > MAX_PAGES:
            raise ImageError(f"it has more than {MAX_PAGES:,} pages; split it")
        first, *others = _tiff_directories(self._data, count)
        # The first bit of a page's type says that it is a preview. Credentials have no width.
        further = [
            (index, tags)
            for index, tags in enumerate(others, start=1)
            if Tag.ImageWidth in tags and not tags.get(Tag.NewSubfileType, 0) & 1
        ]
        pixels = sum(tags[Tag.ImageWidth] * tags[Tag.ImageLength] for _, tags in further)
        if self.pixels + pixels > MAX_PIXELS:
            raise ImageError(_TOO_LARGE)
        parts = [self._of_libvips(image, first)]
        parts += [self._of_libvips(self._loaded(self._data, page=i), tags) for i, tags in further]
        lost = next(filter(None, (part.lost for part in parts)), None)
        pages = [part.pages[0] for part in parts]
        return replace(parts[0], pages=pages, lost=lost, bits=min(part.bits for part in parts))

    def _of_heif(self, file: Any) -> Picture:
        values = np.asarray(file).reshape(self.height, self.width, -1)
        mode, info = "L" if values.shape[2] < 3 else "RGB", file.info
        embedded = info.get("icc_profile")
        profile = colours.profile_of(self._data, self._kind, embedded, mode == "L", False)
        return Picture(
            [Page(values, mode, values.shape[2] > len(mode), profile)],
            bits=info["bit_depth"],
            is_animated=len(file) > 1,
            blocks=_blocks(info),
        )
