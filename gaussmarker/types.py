"""What marking and reading return, whatever the scheme."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

if TYPE_CHECKING:
    from torch import Tensor

Shape = tuple[int, int, int]
# An image's corners, clockwise from its top left, in shares of a picture's width and height.
Outline = tuple[tuple[float, float], ...]
# Left, top, right and bottom, in pixels.
Box = tuple[int, int, int, int]
Basis = Literal["payload", "ledger", "original", "pilot", "score"]

SMALLEST_P = 1e-300


class Size(NamedTuple):
    """An image's size in pixels, in PIL's order."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


def shape_text(shape: Shape) -> str:
    return "×".join(map(str, shape))


@dataclass(frozen=True)
class MarkedNoise:
    """Noise (B, C, H, W) that carries the mark, and each row's payload and serial, if it has one."""

    noise: "Tensor"
    payloads: list[bytes]
    serials: Sequence[bytes | None]
    mark_version: int = 1


@dataclass(frozen=True)
class Pose:
    """What was done to an image: mirrored left to right, then rotated and zoomed.

    `rotation_deg` is counter-clockwise, in (-180, 180]. `zoom` is above 1 after a crop.
    """

    rotation_deg: float = 0.0
    zoom: float = 1.0
    mirrored: bool = False

    def __str__(self) -> str:
        changes = [
            "mirrored" if self.mirrored else "",
            f"turned {self.rotation_deg:.0f}°" if abs(self.rotation_deg) > 1 else "",
            f"zoom {self.zoom:.2f}" if abs(self.zoom - 1) > 0.02 else "",
        ]
        return ", ".join(filter(None, changes)) or "upright"


@dataclass(frozen=True)
class Reading:
    """The verdict on one image. Not marked never means not generated.

    Attributes:
        marked: Whether `p_value` is within the false-positive rate that was asked for.
        p_value: A bound on the chance that an image unrelated to the key scores as high.
        score: The statistic behind `p_value`. It ranks one key's readings; higher is stronger.
        basis: What the mark rests on. The pilot alone is weaker evidence than a payload, since
            someone with several marked images can copy it.
        payload: The key holder's own bytes, or else the serial. Only given if its tag holds.
        serial: The image's serial, given with the payload.
        pose: What was done to the image, if it is marked.
        size: The size that a marked image was generated at. Version 2 of the `pilot` mark is the
            same at every size, so only its record can tell.
        scheme, key_id, mark_version: Of the mark, if the image has one.
        bit_accuracy, ring_score: The `paper` scheme's score in each domain.
    """

    marked: bool
    p_value: float
    score: float
    basis: Basis | None = None
    payload: bytes | None = None
    serial: bytes | None = None
    pose: Pose | None = None
    size: Size | None = None
    scheme: str | None = None
    key_id: str | None = None
    bit_accuracy: float | None = None
    ring_score: float | None = None
    mark_version: int | None = field(default=None, kw_only=True)

    def __bool__(self) -> bool:
        return self.marked

    @property
    def verdict(self) -> str:
        """The verdict in a few words."""
        if not self.marked:
            return "not found"
        return "marked (pilot alone)" if self.basis == "pilot" else "marked"


@dataclass(frozen=True)
class Outcome:
    """What was read from one edited image. `payload` is whether it gave its own."""

    found: bool
    payload: bool
    p_value: float


@dataclass(frozen=True)
class Trial:
    """Counts under one edit. A margin is how many powers of ten a p-value lies under the rate."""

    edit: str
    images: int
    found: int
    payloads: int
    least_margin: float
    median_margin: float

    @classmethod
    def of(cls, edit: str, outcomes: Sequence[Outcome], fpr: float) -> Self:
        found = sum(each.found for each in outcomes)
        payloads = sum(each.payload for each in outcomes)
        margins = [math.log10(fpr) - math.log10(each.p_value) for each in outcomes]
        return cls(edit, len(outcomes), found, payloads, min(margins), median(margins))
