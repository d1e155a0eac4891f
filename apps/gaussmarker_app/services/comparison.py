"""A user's picture, marked, and the pictures that show what that changed."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageStat

from gaussmarker import Ledger, Marker, Record
from gaussmarker._common.images import read_editable, read_image
from gaussmarker.credentials.media import media_type
from gaussmarker.issuing.encoding import suffix_of
from gaussmarker_app.services.ledger import sharing_its_mark
from gaussmarker_app.services.mark import mark_picture
from gaussmarker_app.services.pictures import Picture, save_picture

GAIN = 10
DETAIL = 128  # No picture with a shorter side is marked.
PHOTOGRAPHS = "image/jpeg", "image/heic", "image/heif", "image/avif"


@dataclass(frozen=True)
class MarkedCopy:
    """`file` is the very one that was signed and recorded. `tied` is as for a reading.

    Attributes:
        details: The square that changed most, before and after, and its difference around grey.
    """

    file: str
    download_name: str
    format: str
    size: int
    record: Record
    problem: str | None
    tied: list[str]
    psnr: float
    before: Picture
    after: Picture
    details: list[Picture]


def _format_like(data: bytes) -> str:
    """As a PNG, a camera's photograph would be many times larger."""
    if (kind := media_type(data)) == "image/webp":
        return "webp"
    return (
        "jpeg" if kind in PHOTOGRAPHS and not read_editable(data).has_transparency_data else "png"
    )


def _details(before: Image.Image, after: Image.Image, change: Image.Image) -> list[Image.Image]:
    whole = 0, 0, change.width // DETAIL * DETAIL, change.height // DETAIL * DETAIL
    squares = np.asarray(change.convert("L").convert("F").reduce(DETAIL, whole))
    top, left = (DETAIL * int(each) for each in np.unravel_index(squares.argmax(), squares.shape))
    old, new = (each.crop((left, top, left + DETAIL, top + DETAIL)) for each in (before, after))
    return [old, new, ImageChops.subtract(new, old, 1 / GAIN, 128)]


def marked_copy(
    marker: Marker, ledger: Ledger, upload: Path, folder: Path, format: str | None, **options: Any
) -> MarkedCopy:
    """With no `format`, it is like the upload's. `options` are those of `mark_picture`."""
    before, data = read_image(upload), upload.read_bytes()
    format = format or _format_like(data)
    made = mark_picture(marker, data, format=format, **options)
    assert made.record
    (folder / (file := f"marked{suffix_of(format)}")).write_bytes(made.file)
    upload.unlink(missing_ok=True)
    after = read_image(made.file)
    change = ImageChops.difference(before, after)
    error = sum(each**2 for each in ImageStat.Stat(change).rms) / 3
    return MarkedCopy(
        file,
        f"{upload.stem}-{file}",
        format,
        len(made.file),
        made.record,
        made.problem,
        sharing_its_mark(ledger, made.record),
        10 * math.log10(255**2 / error) if error else math.inf,
        save_picture(before, folder, "before"),
        save_picture(after, folder, "after"),
        [
            save_picture(each, folder, f"detail{index}")
            for index, each in enumerate(_details(before, after, change))
        ],
    )
