"""Encode a picture as the file that is handed out."""

from typing import Any

from PIL.Image import Image

from gaussmarker._common.images import encode_image
from gaussmarker.errors import ImageError, UserError

FORMATS: dict[str, dict[str, Any]] = {
    "png": {},
    "jpeg": {"quality": 95, "subsampling": 0},
    "webp": {"quality": 95},
}
MAX_SIDES = {"png": 2**31, "jpeg": 65_500, "webp": 16_383}


def checked_format(format: str) -> str:
    name = format.strip().lower().removeprefix(".").replace("jpg", "jpeg")
    if name not in FORMATS:
        raise UserError(f"Cannot hand out images as {format!r}; choose png, jpeg or webp.")
    return name


def suffix_of(format: str) -> str:
    return "." + checked_format(format).replace("jpeg", "jpg")


def encode(image: Image, format: str) -> bytes:
    format, profile = checked_format(format), image.info.get("icc_profile")
    if max(image.size) > MAX_SIDES[format]:
        cause = f"a {format} file has sides of up to {MAX_SIDES[format]:,} pixels; choose png"
        raise ImageError(cause, action="mark")
    if format == "jpeg" and image.mode.endswith("A"):
        if image.getchannel("A").getextrema() != (255, 255):
            cause = "a jpeg file cannot hold its transparency; choose png or webp"
            raise ImageError(cause, action="mark")
        image = image.convert(image.mode[:-1])
    return encode_image(image, format.upper(), icc_profile=profile, **FORMATS[format])
