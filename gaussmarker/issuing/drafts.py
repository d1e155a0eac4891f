"""What is given to the issuer: each image with its mark, and the terms that a batch shares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from PIL.Image import Image

from gaussmarker._common.images import HeldSource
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
    """

    image: Image
    mark: Mark | None
    prompt: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    used: Mapping[str, Any] = field(default_factory=dict)
    parent: HeldSource | None = None
    canvas: Size | None = None


@dataclass(frozen=True)
class Terms:
    """How a batch is issued.

    Attributes:
        model: With None, no model is said to have made its images.
        again: Whether a parent may hold one of the keys' marks.
    """

    model: str | None
    fields: Mapping[str, str]
    format: str = "png"
    top_up: bool = True
    again: bool = True
