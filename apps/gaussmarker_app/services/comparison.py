"""A user's picture, marked, and the pictures that show what that changed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops

from gaussmarker import Ledger, Marker, Record
from gaussmarker._common.images import read_image
from gaussmarker._common.media import media_type
from gaussmarker.issuing.formats import format_of
from gaussmarker_app.services.ledger import sharing_its_mark
from gaussmarker_app.services.pictures import Picture, save_picture

GAIN = 10
DETAIL = 128  # No picture with a shorter side is marked.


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
    notes: Sequence[str]
    before: Picture
    after: Picture
    details: list[Picture]


def _details(before: Image.Image, after: Image.Image, change: Image.Image) -> list[Image.Image]:
    whole = 0, 0, change.width // DETAIL * DETAIL, change.height // DETAIL * DETAIL
    squares = np.asarray(change.convert("L").convert("F").reduce(DETAIL, whole))
    top, left = (DETAIL * int(each) for each in np.unravel_index(squares.argmax(), squares.shape))
    old, new = (each.crop((left, top, left + DETAIL, top + DETAIL)) for each in (before, after))
    return [old, new, ImageChops.subtract(new, old, 1 / GAIN, 128)]


def marked_copy(
    marker: Marker, ledger: Ledger, upload: Path, folder: Path, **options: Any
) -> MarkedCopy:
    """`options` are those of `Marker.mark`."""
    before = read_image(upload)
    [made] = marker.mark([upload.read_bytes()], **options)
    assert made.record
    format = format_of(media_type(made.file))
    file = f"marked{format.suffixes[0]}"
    (folder / file).write_bytes(made.file)
    upload.unlink(missing_ok=True)
    after = read_image(made.file)
    change = ImageChops.difference(before, after)
    return MarkedCopy(
        file,
        f"{upload.stem}-{file}",
        format.name,
        len(made.file),
        made.record,
        made.problem,
        sharing_its_mark(ledger, made.record),
        made.psnr or math.inf,
        made.notes,
        save_picture(before, folder, "before"),
        save_picture(after, folder, "after"),
        [
            save_picture(each, folder, f"detail{index}")
            for index, each in enumerate(_details(before, after, change))
        ],
    )
