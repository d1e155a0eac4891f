"""What is given to the issuer: each image with its mark, and the terms that a batch shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gaussmarker._common.decoding import HeldSource
from gaussmarker._common.files import Content
from gaussmarker._common.pictures import Picture
from gaussmarker._common.video.clip import Clip
from gaussmarker.errors import UserError
from gaussmarker.issuing import metadata as metadata_choices
from gaussmarker.issuing.formats import chosen_format
from gaussmarker.schemes.change import checked_strength
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.scheme import Scheme
from gaussmarker.types import MarkedNoise, Size


@dataclass(frozen=True)
class Mark:
    """The mark of one image. `code` is how the ledger lists its payload and serial."""

    payload: bytes
    serial: bytes | None
    code: bytes
    version: int
    in_noise: bool = True


def marks_of(scheme: Scheme, key: Key, marked: MarkedNoise) -> list[Mark]:
    _, channels, height, width = marked.noise.shape
    marks = []
    for payload, serial in zip(marked.payloads, marked.serials, strict=True):
        code = scheme.code(key, (channels, height, width), payload, serial) if serial else b""
        marks.append(Mark(payload, serial, code, scheme.version))
    return marks


@dataclass(frozen=True)
class Draft:
    """A new image, its mark, and how it was made.

    Attributes:
        options: The user's keywords for it. A record keeps those that are text or numbers.
        used: What was really used, be it given or not. A record keeps all that is not None.
        parent: The picture that it is an edit of.
        canvas: The size that it was generated at, if it has been resized since.
        further: The marks of its pages after the first. A blank one has none.
        name: Of its file.
        is_finished: Whether it was given as a finished picture, which makes it its own parent.
        clip: The video or the animation that is marked, of which `picture` is one frame.
        working: Where the clip's copy is written. With None it is handed out as bytes.
        texts: What a PNG file is to hold beside its picture, by keyword.
    """

    picture: Picture
    mark: Mark | None
    prompt: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    used: Mapping[str, Any] = field(default_factory=dict)
    parent: HeldSource | None = None
    canvas: Size | None = None
    further: Sequence[Mark | None] = ()
    name: str | None = None
    is_finished: bool = False
    clip: Clip | None = None
    working: Path | None = None
    texts: Mapping[str, str] = field(default_factory=dict)

    @property
    def file(self) -> Content:
        """The one that it came as. It is empty if there was none."""
        return self.clip.source if self.clip else self.picture.data

    @property
    def marks(self) -> list[Mark | None]:
        return [self.mark, *self.further]


@dataclass(frozen=True)
class Terms:
    """How a batch is issued. Most fields are keywords of `Marker.mark`.

    Attributes:
        model: With None, no model is said to have made its images.
        again: Whether a parent may hold one of the keys' marks.
    """

    model: str | None
    fields: Mapping[str, str]
    format: str = "png"
    top_up: bool = True
    again: bool = True
    quality: int | None = None
    metadata: str = "rights"
    strength: float = 1
    device: Any = None

    def __post_init__(self) -> None:
        format = chosen_format(self.format)
        checked_strength(self.strength)
        if self.metadata not in metadata_choices.CHOICES:
            raise UserError(
                f"Cannot keep the metadata {self.metadata!r}; choose rights, all or none."
            )
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise UserError(f"The quality is {self.quality}; give one from 1 to 100.")
        if self.quality and format and format.name == "png":
            raise UserError("A png file loses nothing, so it has no quality; leave that out.")
