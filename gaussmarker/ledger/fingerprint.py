"""What a record keeps of its picture: hashes, and a fingerprint, which is a square thumbnail."""

import hashlib
import os

from PIL import Image

from gaussmarker._common import files
from gaussmarker._common.pictures import STRIP_PIXELS, pixels_digest
from gaussmarker.errors import LedgerError

SIDE, COLOUR_SIDE = 72, 36
FIRST_SIDE = 16  # Of version 1.
# A picture is scaled to this many times the side, and then averaged in blocks.
OVERSAMPLING = 4


def pixels_sha256(image: Image.Image) -> str:
    """Of an RGB picture's size and pixels, so that it survives a change of container or metadata."""
    digest, rows = pixels_digest(image.size), max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        digest.update(image.crop((0, top, image.width, min(top + rows, image.height))).tobytes())
    return digest.hexdigest()


def file_sha256(source: str | os.PathLike[str] | bytes | Image.Image) -> str | None:
    """None for a picture that is no file, or whose file has gone since it was read."""
    if isinstance(source, Image.Image):
        return None
    if isinstance(source, bytes):
        return hashlib.sha256(source).hexdigest()
    try:
        return files.sha256(source)
    except OSError:
        return None


def of(image: Image.Image) -> bytes:
    large = image.resize((OVERSAMPLING * SIDE,) * 2, Image.Resampling.BICUBIC)
    return of_cells(large.reduce(OVERSAMPLING))


def of_cells(cells: Image.Image) -> bytes:
    """Version 2: the planes Y, Cb and Cr, uncompressed, so that no codec adds differences."""
    luma, *colours = cells.convert("YCbCr").split()
    planes = luma, *(each.reduce(SIDE // COLOUR_SIDE) for each in colours)
    return b"\x02" + b"".join(each.tobytes() for each in planes)


def thumbnail(fingerprint: bytes) -> Image.Image:
    """In RGB, at the size of its version."""
    version, data = fingerprint[:1], fingerprint[1:]
    if version == b"\x01" and len(data) == 3 * FIRST_SIDE**2:
        return Image.frombytes("RGB", (FIRST_SIDE, FIRST_SIDE), data)
    if version != b"\x02" or len(data) != SIDE**2 + 2 * COLOUR_SIDE**2:
        raise LedgerError("A record's fingerprint is damaged or from a newer release; upgrade.")
    luma = Image.frombytes("L", (SIDE, SIDE), data)
    colours = (
        Image.frombytes("L", (COLOUR_SIDE,) * 2, data[start:]).resize(luma.size)
        for start in (SIDE**2, SIDE**2 + COLOUR_SIDE**2)
    )
    return Image.merge("YCbCr", [luma, *colours]).convert("RGB")
