"""Users' files as upright 8-bit sRGB pictures, the way a viewer shows them."""

import io
import os
import struct
import warnings

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from gaussmarker.errors import ImageError

ImageSource = str | os.PathLike[str] | Image.Image

MAX_PIXELS = 160_000_000
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "AVIF", "BMP", "GIF")
_TOO_LARGE = f"it has more than {MAX_PIXELS // 10**6} megapixels; shrink it first"


class _Unreadable(Exception):
    """Its text is the cause and the remedy."""


def read_image(source: ImageSource) -> Image.Image:
    """Decode a file, or copy a PIL image, into RGB with no metadata. Alpha is laid over white."""
    if not isinstance(source, str | os.PathLike | Image.Image):
        raise TypeError(f"An image is a path or a PIL image, not {type(source).__name__}.")
    name = "the image" if isinstance(source, Image.Image) else os.fspath(source)
    try:
        if isinstance(source, Image.Image):
            return _as_shown(source)
        # Pillow warns of odd metadata, and of sizes that are within our limit.
        with warnings.catch_warnings(action="ignore"), Image.open(source, formats=FORMATS) as image:
            return _as_shown(image)
    except _Unreadable as error:
        cause = str(error)
    except Image.DecompressionBombError:
        cause = _TOO_LARGE
    except UnidentifiedImageError:
        cause = f"it is not an image in one of {', '.join(FORMATS)}; convert it to one"
    except Exception as error:  # Pillow's decoders raise many types on damaged data.
        reason = getattr(error, "strerror", None)
        cause = (
            f"{reason}; check the path" if reason else f"it is damaged ({error}); get a new copy"
        )
    raise ImageError(f"Cannot read {name}: {cause}.")


def _as_shown(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise _Unreadable(_TOO_LARGE)
    image.load()
    try:
        image = ImageOps.exif_transpose(image)
    except (SyntaxError, struct.error):  # Viewers ignore damaged EXIF data.
        image = image.copy()
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    shown = _in_srgb(image, profile)
    if alpha is not None:
        shown = Image.composite(shown, Image.new("RGB", shown.size, "white"), alpha)
    shown.info = {}
    return shown


def _eight_bit(grey: Image.Image) -> Image.Image:
    levels = np.asarray(grey, dtype=np.float32) / (1 if grey.mode == "F" else 65535)
    if not levels.max() <= 2:
        raise _Unreadable("its 32-bit values have no agreed white; save it with 8 or 16 bits")
    return Image.fromarray((255 * levels).round().clip(0, 255).astype(np.uint8))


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
