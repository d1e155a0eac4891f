"""A decoded picture: its pages' values as they are stored, and how a viewer shows them.

Whatever is as large as a page is worked on in strips, so that memory holds few copies of it.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gaussmarker._common.colours import in_srgb
from gaussmarker.types import Size

Values = NDArray[Any]  # (rows, columns, bands), in 8 or 16 bits or from 0 to 1.

STRIP_PIXELS = 2**21
# A view is the picture reduced by a whole factor, as far as leaves it sides of this many pixels.
VIEW_SIDES = 256, 1024
# For each EXIF orientation: whether to swap rows and columns, and then the axes to reverse.
_TURNS = {
    2: (False, [1]),
    3: (False, [0, 1]),
    4: (False, [0]),
    5: (True, []),
    6: (True, [1]),
    7: (True, [0, 1]),
    8: (True, [0]),
}


def turned(values: Values, orientation: int) -> Values:
    """Stored values, upright. It copies nothing."""
    swaps, axes = _TURNS.get(orientation, (False, []))
    return np.flip(values.swapaxes(0, 1) if swaps else values, tuple(axes))


def turned_back(values: Values, orientation: int) -> Values:
    return turned(values, {6: 8, 8: 6}.get(orientation, orientation))


def white_of(dtype: Any) -> int:
    return 1 if np.dtype(dtype).kind == "f" else int(np.iinfo(dtype).max)


def in_depth(values: Values, dtype: Any) -> Values:
    """In 8 or 16 bits."""
    if values.dtype == dtype:
        return values
    scaled = values * np.float32(white_of(dtype) / white_of(values.dtype))
    return scaled.round().clip(0, white_of(dtype)).astype(dtype)


def strips_of(values: Values, step: int = 1, pixels: int = STRIP_PIXELS) -> Iterator[Values]:
    """From the top. Each but the last has a multiple of `step` rows."""
    rows = step * max(1, pixels // (values.shape[1] * step))
    return (values[top : top + rows] for top in range(0, len(values), rows))


def as_image(values: Values, mode: str) -> Image.Image:
    size = values.shape[1], values.shape[0]
    return Image.frombytes(mode, size, np.ascontiguousarray(values).data)


def joined(strips: Iterable[Image.Image], size: tuple[int, int]) -> Image.Image:
    whole, top = None, 0
    for strip in strips:
        if strip.size == size:
            return strip
        whole = whole or Image.new(strip.mode, size, None)
        whole.paste(strip, (0, top))
        top += strip.height
    assert whole
    return whole


def laid_over(picture: Image.Image, ground: str = "white") -> Image.Image:
    """A picture in L, LA, RGB or RGBA as RGB. Verifying lays it over white."""
    if not picture.mode.endswith("A"):
        return picture if picture.mode == "RGB" else picture.convert("RGB")
    shown = Image.new("RGB", picture.size, ground)
    shown.paste(picture.convert("RGB"), mask=picture.getchannel("A"))
    return shown


def is_blank(shown: Image.Image) -> bool:
    return all(high - low <= 2 for low, high in shown.getextrema())  # type: ignore[misc]


def pixels_digest(size: tuple[int, int]) -> "hashlib._Hash":
    """The start of the hash of a picture's pixels. Its rows in RGB follow."""
    return hashlib.sha256("{}x{}:".format(*size).encode())


class Look(NamedTuple):
    """A page as it is shown: its size, the hash of its pixels, and a view in RGB or RGBA."""

    size: Size
    pixels_sha256: str
    view: Image.Image

    @property
    def shown(self) -> Image.Image:
        return laid_over(self.view)


@dataclass(frozen=True)
class Page:
    """One picture of a file.

    Attributes:
        mode: "L", "RGB" or "CMYK". Alpha follows those bands if it `has_alpha`, and others may.
        profile: The file's own, or one that stands for its other colour tags.
        tiff_tags: Those of its directory, if it is a TIFF's.
    """

    values: Values = field(repr=False)
    mode: str
    has_alpha: bool
    profile: bytes | None = field(default=None, repr=False)
    orientation: int = 1
    tiff_tags: Mapping[int, Any] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> Size:
        """Upright."""
        height, width, _ = turned(self.values, self.orientation).shape
        return Size(width, height)

    def in_srgb(self, values: Values) -> Image.Image:
        """Values like its own as an image in RGB or RGBA."""
        values, colours = in_depth(values, np.uint8), len(self.mode)
        image = in_srgb(as_image(values[..., :colours], self.mode), self.profile)
        if self.has_alpha:
            image.putalpha(as_image(values[..., colours], "L"))
        image.info = {}
        return image

    def strips(self) -> Iterator[Image.Image]:
        """The page upright and in sRGB."""
        return map(self.in_srgb, strips_of(turned(self.values, self.orientation)))

    def shown(self) -> Image.Image:
        return joined(map(laid_over, self.strips()), self.size)

    @cached_property
    def look(self) -> Look:
        size, digest, reduced = self.size, pixels_digest(self.size), []
        factor = max(1, min(x // least for x, least in zip(sorted(size), VIEW_SIDES, strict=True)))
        is_as_shown = (
            self.values.shape[2] == 3 and self.values.dtype == np.uint8 and not self.profile
        )
        for stored in strips_of(turned(self.values, self.orientation), factor):
            values = np.ascontiguousarray(stored)
            strip = self.in_srgb(values)
            digest.update(values.data if is_as_shown else laid_over(strip).tobytes())
            reduced.append(strip.reduce(factor))
        view_size = reduced[0].width, sum(strip.height for strip in reduced)
        return Look(size, digest.hexdigest(), joined(reduced, view_size))


@dataclass(frozen=True)
class Picture:
    """A file, decoded. A PIL image has no `data` and no `kind`.

    Attributes:
        kind: Its media type.
        bits: Of each stored value.
        lost: What it has that its pages do not hold, such as "Lab colours".
    """

    pages: list[Page]
    data: bytes = field(default=b"", repr=False)
    kind: str = ""
    bits: int = 8
    is_animated: bool = False
    has_palette: bool = False
    lost: str | None = None
    # As the decoder gives them, by the names "exif", "xmp", "iptc" and "icc".
    blocks: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    # Those of the video whose frame it is.
    tags: Mapping[str, str] = field(default_factory=dict, repr=False)
