"""Generating marked images, each beside an unmarked one from the same seed."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from gaussmarker import Ledger, Marker, Record
from gaussmarker._common.images import read_image
from gaussmarker.errors import ModelError
from gaussmarker.types import Size
from gaussmarker_app.services.ledger import sharing_its_mark
from gaussmarker_app.services.pictures import Picture, fitted, save_picture


@dataclass(frozen=True)
class Pair:
    """`marked` is the very file that was signed and recorded. `tied` is as for a reading."""

    marked: Picture
    plain: Picture
    start: Picture | None
    record: Record
    problem: str | None
    tied: list[str]


def _within(picture: Image.Image, canvas: Size) -> Image.Image:
    """In its own shape, with no more pixels than the canvas has."""
    scale = math.sqrt(canvas.width * canvas.height / (picture.width * picture.height))
    return fitted(picture, max(1, round(scale * max(picture.size))))


def generate_pair(
    marker: Marker,
    ledger: Ledger,
    seed: int,
    canvas: Size,
    start: Path | None,
    marking: dict[str, Any],
    request: dict[str, Any],
    folder: Path,
) -> Pair:
    """The unmarked image ignores `marking`. It is drawn first, so its failure records nothing."""
    picture = _within(read_image(start), canvas) if start else None
    request = request | ({"image": picture} if picture else canvas._asdict())
    one, other = (torch.Generator().manual_seed(seed) for _ in range(2))
    plain = marker.generate(generator=other, mark=False, **request).images[0]
    [made] = marker.generate(generator=one, parent=start, **marking, **request)
    if not made.record:
        raise ModelError(made.problem)
    (folder / "marked.png").write_bytes(made.file)
    return Pair(
        Picture("marked.png", *made.image.size),
        save_picture(plain, folder, "plain"),
        save_picture(picture, folder, "start") if picture else None,
        made.record,
        made.problem,
        sharing_its_mark(ledger, made.record),
    )
