"""The formats that files are handed out in, and what each can hold."""

from typing import NamedTuple

from gaussmarker.errors import UserError

SAME = "same"
CHOICES = "png", "jpeg", "webp", "avif", "tiff"


class Format(NamedTuple):
    """A format that is written.

    Attributes:
        kinds: Its media types.
        suffixes: Those that its files may have, the usual one first.
        is_deep: Whether it holds more than 8 bits.
        is_numbered: Whether it can name its colours by H.273's numbers, as high dynamic range needs.
    """

    name: str
    kinds: tuple[str, ...]
    suffixes: tuple[str, ...]
    modes: tuple[str, ...] = ("L", "RGB")
    most_side: int = 2**31
    is_deep: bool = False
    is_numbered: bool = False
    holds_iptc: bool = False


_ANY_MODE = "L", "RGB", "CMYK"
_FORMATS = (
    Format(
        "png", ("image/png",), (".png", ".apng"), is_deep=True, is_numbered=True, holds_iptc=True
    ),
    Format(
        "jpeg",
        ("image/jpeg",),
        (".jpg", ".jpeg", ".jpe", ".jfif"),
        _ANY_MODE,
        65_500,
        holds_iptc=True,
    ),
    Format("webp", ("image/webp",), (".webp",), ("RGB",), 16_383),
    Format("avif", ("image/avif",), (".avif",), ("RGB",), 16_384, is_deep=True, is_numbered=True),
    Format("tiff", ("image/tiff",), (".tif", ".tiff"), _ANY_MODE, is_deep=True, holds_iptc=True),
    Format(
        "heic",
        ("image/heic", "image/heif"),
        (".heic", ".heif", ".hif"),
        ("RGB",),
        16_384,
        True,
        True,
    ),
    Format("bmp", ("image/bmp",), (".bmp",)),
    Format("gif", ("image/gif",), (".gif",)),
    Format("mp4", ("video/mp4",), (".mp4", ".m4v")),
    Format("mov", ("video/quicktime",), (".mov",)),
    Format("webm", ("video/webm",), (".webm",)),
    Format("mkv", ("video/x-matroska",), (".mkv",)),
)
FORMATS = {format.name: format for format in _FORMATS}


def format_of(kind: str) -> Format:
    """The format of a media type that is written."""
    return next(format for format in _FORMATS if kind in format.kinds)


def chosen_format(name: str) -> Format | None:
    """The format that the user named. None stands for the source's own."""
    word = name.strip().lower().removeprefix(".")
    if word == SAME:
        return None
    for choice in CHOICES:
        if f".{word}" in FORMATS[choice].suffixes:
            return FORMATS[choice]
    raise UserError(
        f"Cannot hand out images as {name!r}; choose same, png, jpeg, webp, avif or tiff."
    )
