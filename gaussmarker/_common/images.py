"""Users' files as upright 8-bit sRGB pictures, the way a viewer shows them."""

import io
import os
import stat
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from gaussmarker.errors import ImageError, missing_extra

HeldSource = str | os.PathLike[str] | bytes | Image.Image  # It can be read twice.
ImageSource = HeldSource | IO[bytes]

MAX_PIXELS = 160_000_000
MAX_STREAM_BYTES = 2**30
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "AVIF", "BMP", "GIF")  # Those that need no extra.
_HEIF_BRANDS = b"heic heix heim heis hevc hevx hevm hevs mif1 msf1".split()
_FOR_DISPLAY = ("icc_profile", "transparency")
_SIDEWAYS = 5, 6, 7, 8  # The EXIF orientations that swap width and height.
_TOO_LARGE = f"it has more than {MAX_PIXELS // 10**6} megapixels; shrink it first"


class _UnreadableError(Exception):
    """The cause and the remedy, without the file's name."""


def held(source: ImageSource) -> HeldSource:
    """The source in a form that can be read twice. An open file gives what is left in it."""
    if isinstance(source, str | os.PathLike | bytes | Image.Image):
        return source
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    if not hasattr(source, "read") or not isinstance(source.read(0), bytes):
        raise TypeError(
            f"An image is a path, bytes, a binary file or a PIL image, not {type(source).__name__}."
        )
    data = io.BytesIO()
    while block := source.read(2**20):
        if data.write(block) and data.tell() > MAX_STREAM_BYTES:
            raise ImageError(f"it has over {MAX_STREAM_BYTES >> 30} GiB; shrink it first")
    return data.getvalue()


def name_of(source: HeldSource) -> str | None:
    return None if isinstance(source, bytes | Image.Image) else os.fspath(source)


def read_image(source: ImageSource) -> Image.Image:
    """Decode a file, or copy a PIL image, into RGB with no metadata. Threads may call it at once.

    Alpha is laid over white. A file of several pictures gives its first, or its primary one.
    """
    return _read(source, _as_shown)


def read_editable(source: ImageSource) -> Image.Image:
    """The same in RGB or grey, with its alpha and colour profile. CMYK and Lab become sRGB."""
    return _read(source, _as_stored)


def read_preview(path: str, side: int) -> tuple[Image.Image, tuple[int, int]]:
    """`read_image` for display, and the size that it would have had in full.

    A large JPEG is decoded at a fraction of its size, though with no side below `side`.
    """
    full: tuple[int, int] | None = None

    def convert(image: Image.Image) -> Image.Image:
        nonlocal full
        width, height = image.size
        if width * height <= MAX_PIXELS and image.draft(None, (side, side)):
            full = (height, width) if _orientation(image) in _SIDEWAYS else (width, height)
        return _as_shown(image)

    shown = _read(path, convert)
    return shown, full or shown.size


def is_animated(source: HeldSource) -> bool:
    """Whether a readable file has further frames. A photograph's previews and depth maps are none."""
    if isinstance(source, Image.Image):
        return False
    with _stream(source) as file, _open(file) as image:
        moves = image.format in ("GIF", "PNG", "WEBP", "AVIF")
        return moves and getattr(image, "is_animated", False)


def _read(source: ImageSource, convert: Callable[[Image.Image], Image.Image]) -> Image.Image:
    source = held(source)
    try:
        if isinstance(source, Image.Image):
            return convert(source)
        with _stream(source) as file, _open(file) as image:
            return convert(image)
    except _UnreadableError as error:
        cause = str(error)
    except Image.DecompressionBombError:
        cause = _TOO_LARGE
    except MemoryError:
        cause = "there is too little memory for it; shrink it first"
    except Exception as error:  # Pillow's decoders raise many types on damaged data.
        if reason := getattr(error, "strerror", None):
            cause = f"{reason}; check the path"
        elif "MAX_TEXT" in str(error):
            cause = f"its metadata is past Pillow's limit ({error}); save it without"
        else:
            cause = f"it is damaged ({str(error).strip()}); get a new copy"
    raise ImageError(cause, name_of(source))


def _stream(source: str | os.PathLike[str] | bytes) -> IO[bytes]:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if stat.S_ISFIFO(os.stat(source).st_mode):  # Opening one would wait for a writer.
        raise _UnreadableError("it is a pipe; save the picture to a file")
    return open(source, "rb")


def _open(file: IO[bytes]) -> Image.Image:
    """Go by the content, never by the extension."""
    with suppress(UnidentifiedImageError):
        return Image.open(file, formats=FORMATS)
    file.seek(0)
    start = file.read(12)
    file.seek(0)
    if not start:
        raise _UnreadableError("it is empty; get a new copy")
    if start[4:8] != b"ftyp" or start[8:] not in _HEIF_BRANDS:
        raise _UnreadableError(
            f"it is damaged, or not an image in one of {', '.join(FORMATS)} or HEIC; "
            "get a new copy, or convert it"
        )
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise _UnreadableError(f"it is a HEIC picture; {missing_extra('heic')}") from None
    return HeifImageFile(file)  # Registering the plugin would change the whole program's Pillow.


def _parts(image: Image.Image) -> tuple[Image.Image, Image.Image | None, bytes | None]:
    """Its upright 8-bit colours, its alpha and its colour profile."""
    if image.width * image.height > MAX_PIXELS:
        raise _UnreadableError(_TOO_LARGE)
    image = _upright(image)
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    return image, alpha, profile


def _as_stored(image: Image.Image) -> Image.Image:
    stored, alpha, profile = _parts(image)
    if stored.mode in ("CMYK", "LAB"):
        stored, profile = _in_srgb(stored, profile), None
    stored = stored.convert("L" if stored.mode in ("1", "L") else "RGB")
    if alpha is not None:
        stored.putalpha(alpha)
    stored.info = {"icc_profile": profile} if profile else {}
    return stored


def _as_shown(image: Image.Image) -> Image.Image:
    image, alpha, profile = _parts(image)
    shown = _in_srgb(image, profile)
    if alpha is not None:
        shown = Image.composite(shown, Image.new("RGB", shown.size, "white"), alpha)
    shown.info = {}
    return shown


def _orientation(image: Image.Image) -> object:
    with suppress(SyntaxError, ValueError, struct.error):  # Viewers ignore damaged EXIF data.
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def _upright(image: Image.Image) -> Image.Image:
    """A copy. Pillow is shown one tag alone, since it fails on odd values of any other."""
    copy, orientation = image.copy(), _orientation(image)
    copy.info = {name: image.info[name] for name in _FOR_DISPLAY if name in image.info}
    copy.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(copy, in_place=True)
    copy.getexif().clear()
    return copy


def _eight_bit(grey: Image.Image) -> Image.Image:
    values = np.asarray(grey, dtype=np.float32)
    levels = values / (1 if grey.mode == "F" else 65535)
    if grey.mode == "I" or not levels.max() <= 2:
        raise _UnreadableError("its 32-bit values have no agreed white; save it with 8 or 16 bits")
    shown = Image.fromarray((255 * levels).round().clip(0, 255).astype(np.uint8))
    if "transparency" in grey.info:
        shown.putalpha(Image.fromarray(values != grey.info["transparency"]))
    return shown


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    if profile:
        try:
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), srgb, outputMode="RGB"
            )
            return converted or image
        except ImageCms.PyCMSError:
            pass  # Viewers ignore a profile that is damaged or does not fit the pixels.
    return image if image.mode == "RGB" else image.convert("RGB")


def encode_image(image: Image.Image, format: str = "PNG", **options: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()
