"""Users' files as upright 8-bit sRGB pictures, the way a viewer shows them."""

import io
import os
from typing import IO

import numpy as np
from PIL import Image

from gaussmarker._common.decoding import HeldSource, PictureFile, causes_named
from gaussmarker._common.pictures import as_image, in_depth, joined, turned
from gaussmarker.errors import ImageError

ImageSource = HeldSource | IO[bytes]

MAX_STREAM_BYTES = 2**30
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "AVIF", "BMP", "GIF")  # Pillow's names of the usual ones.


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


def read_image(source: ImageSource) -> Image.Image:
    """Decode a file, or copy a PIL image, into RGB with no metadata. Threads may call it at once.

    Alpha is laid over white. A file of several pictures gives its first, or its primary one.
    """
    return shown(PictureFile(held(source)))


def shown(file: PictureFile) -> Image.Image:
    with causes_named(file.name):
        return file.decode().pages[0].shown()


def read_editable(source: ImageSource) -> Image.Image:
    """The same in RGB or grey, with its alpha and colour profile. CMYK becomes sRGB."""
    page = PictureFile(held(source)).decode().pages[0]
    if page.mode == "CMYK":
        return joined(page.strips(), page.size)
    mode = page.mode + "A" * page.has_alpha
    values = turned(page.values, page.orientation)[..., : len(mode)]
    image = as_image(in_depth(values, np.uint8), mode)
    image.info = {"icc_profile": page.profile} if page.profile else {}
    return image


def read_preview(source: str | bytes, side: int) -> tuple[Image.Image, tuple[int, int]]:
    """`read_image` for display, and the size that it would have had in full.

    A large JPEG is decoded at a fraction of its size, though with no side below `side`.
    """
    file = PictureFile(source)
    page = file.decode(least_side=side).pages[0]
    is_sideways = page.orientation > 4
    return page.shown(), (file.height, file.width) if is_sideways else (file.width, file.height)


def encode_image(image: Image.Image, format: str = "PNG", **options: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()
