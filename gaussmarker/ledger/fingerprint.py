"""What a record keeps of its picture: hashes, and a fingerprint, which is a square thumbnail."""

import hashlib
import os
from collections.abc import Container
from dataclasses import dataclass, field

from PIL import Image, ImageChops, ImageStat

from gaussmarker._common import files
from gaussmarker._common.pictures import STRIP_PIXELS, laid_over, pixels_digest
from gaussmarker.errors import LedgerError

SIDE, COLOUR_SIDE = 72, 36
FIRST_SIDE = 16  # Of version 1.
# A picture is scaled to this many times the side, and then averaged in blocks.
OVERSAMPLING = 4

COLOUR_BYTES = SIDE**2 + 2 * COLOUR_SIDE**2
MOMENT_BYTES, MAX_MOMENTS = 3 * FIRST_SIDE**2, 512
# A frame is a new moment once it differs from the last by this share of that one's contrast.
NEW_MOMENT = 0.15
# How many bytes may follow each version's number.
_LENGTHS: dict[bytes, Container[int]] = {
    b"\x01": [3 * FIRST_SIDE**2],
    b"\x02": [COLOUR_BYTES],
    b"\x03": [COLOUR_BYTES, COLOUR_BYTES + SIDE**2],
    b"\x04": range(COLOUR_BYTES + 1, COLOUR_BYTES + 2 + MAX_MOMENTS * MOMENT_BYTES, MOMENT_BYTES),
}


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


def _cells(image: Image.Image) -> Image.Image:
    return image.resize((OVERSAMPLING * SIDE,) * 2, Image.Resampling.BICUBIC).reduce(OVERSAMPLING)


def of(image: Image.Image) -> bytes:
    """Of a picture in RGB or RGBA. Its opacity follows its colours, unless it is opaque."""
    stored = of_cells(_cells(laid_over(image)))
    if image.mode == "RGBA":
        alpha = _cells(image.getchannel("A")).tobytes()
        if min(alpha) < 255:
            return stored + alpha
    return stored


def of_cells(cells: Image.Image) -> bytes:
    """Version 3: the planes Y, Cb and Cr, uncompressed, so that no codec adds differences."""
    luma, *colours = cells.convert("YCbCr").split()
    planes = luma, *(each.reduce(SIDE // COLOUR_SIDE) for each in colours)
    return b"\x03" + b"".join(each.tobytes() for each in planes)


def _version(fingerprint: bytes) -> int:
    if len(fingerprint) - 1 not in _LENGTHS.get(fingerprint[:1], ()):
        raise LedgerError("A record's fingerprint is damaged or from a newer release; upgrade.")
    return fingerprint[0]


def _plane(fingerprint: bytes, start: int, side: int) -> Image.Image:
    return Image.frombytes("L", (side, side), fingerprint[1 + start :])


def thumbnail(fingerprint: bytes) -> Image.Image:
    """In RGB, over white, at the size of its version."""
    if _version(fingerprint) == 1:
        return Image.frombytes("RGB", (FIRST_SIDE, FIRST_SIDE), fingerprint[1:])
    colours = (
        _plane(fingerprint, start, COLOUR_SIDE).resize((SIDE, SIDE))
        for start in (SIDE**2, SIDE**2 + COLOUR_SIDE**2)
    )
    return Image.merge("YCbCr", [brightness(fingerprint), *colours]).convert("RGB")


def brightness(fingerprint: bytes) -> Image.Image:
    """The thumbnail in grey."""
    if _version(fingerprint) == 1:
        return thumbnail(fingerprint).convert("L")
    return _plane(fingerprint, 0, SIDE)


def opacity(fingerprint: bytes) -> Image.Image | None:
    """The thumbnail's alpha, or None if its version did not record that."""
    if _version(fingerprint) != 3:
        return None
    if len(fingerprint) - 1 == COLOUR_BYTES:
        return Image.new("L", (SIDE, SIDE), 255)
    return _plane(fingerprint, COLOUR_BYTES, SIDE)


@dataclass
class Moments:
    """The tiny thumbnails that a record keeps of a clip, one for each look that it has.

    Attributes:
        is_complete: Whether every frame is like one of them, on any ground.
    """

    cells: list[Image.Image] = field(default_factory=list)
    is_complete: bool = True
    _step: float = NEW_MOMENT

    def add(self, frame: Image.Image) -> None:
        """Past the most that a record holds, every other one is dropped, and later ones come slower."""
        cells = laid_over(frame).resize((FIRST_SIDE, FIRST_SIDE), Image.Resampling.BOX)
        self.is_complete &= frame.mode == "RGB"
        if self.cells:
            moved = ImageStat.Stat(ImageChops.difference(cells, self.cells[-1])).rms
            if max(moved) <= max(1, self._step * max(ImageStat.Stat(cells).stddev)):
                return
        if len(self.cells) == MAX_MOMENTS:
            self.cells, self.is_complete, self._step = self.cells[::2], False, 2 * self._step
        self.cells.append(cells)


def of_clip(frame: Image.Image, moments: Moments) -> bytes:
    """Version 4: one frame's planes as in version 3, and then the moments."""
    cells = b"".join(each.tobytes() for each in moments.cells)
    return b"\x04" + of(laid_over(frame))[1:] + bytes([moments.is_complete]) + cells


def moments_in(fingerprint: bytes) -> Moments | None:
    """None for a picture's."""
    if _version(fingerprint) != 4:
        return None
    starts, size = range(COLOUR_BYTES + 2, len(fingerprint), MOMENT_BYTES), (FIRST_SIDE, FIRST_SIDE)
    cells = [Image.frombytes("RGB", size, fingerprint[x : x + MOMENT_BYTES]) for x in starts]
    return Moments(cells, bool(fingerprint[COLOUR_BYTES + 1]))
