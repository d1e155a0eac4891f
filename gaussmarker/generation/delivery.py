"""The file that is handed out: encoded, checked in that format, and topped up if it must be."""

from dataclasses import dataclass
from typing import Any, Literal

from PIL import Image

from gaussmarker._common.images import encode_image, read_editable, read_image
from gaussmarker.errors import ImageError, UserError
from gaussmarker.schemes import registry
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.scheme import PixelScheme
from gaussmarker.verification.verifier import Verifier

MarkIn = Literal["noise", "pixels", "both"]

FORMATS: dict[str, dict[str, Any]] = {
    "png": {},
    "jpeg": {"quality": 95, "subsampling": 0},
    "webp": {"quality": 95},
}
MAX_SIDES = {"jpeg": 65_500, "webp": 16_383}
# A smaller picture has too few cells to hold a mark that is not seen.
MIN_SIDE = 128


@dataclass(frozen=True)
class Mark:
    """What one image carries. `code` is how the ledger lists its payload and serial."""

    payload: bytes
    serial: bytes | None
    code: bytes
    version: int
    in_noise: bool = True


@dataclass(frozen=True)
class Delivery:
    """An image as its file holds it. A PNG file is only encoded once it is needed."""

    image: Image.Image
    lossy_file: bytes | None
    mark: Mark | None
    mark_in: MarkIn | None
    problem: str | None = None

    @property
    def file(self) -> bytes:
        return self.lossy_file or encode_image(self.image)


def checked_format(format: str) -> str:
    name = format.strip().lower().removeprefix(".").replace("jpg", "jpeg")
    if name not in FORMATS:
        raise UserError(f"Cannot hand out images as {format!r}; choose png, jpeg or webp.")
    return name


def why_unfit(picture: Image.Image) -> str | None:
    """Why no mark can be written into a picture's pixels, and the remedy."""
    if min(picture.size) < MIN_SIDE:
        return (
            f"at {picture.width}x{picture.height} it is too small to hold a mark; "
            f"give a picture of at least {MIN_SIDE} pixels a side"
        )
    if all(high - low <= 2 for low, high in read_image(picture).getextrema()):  # type: ignore[misc]
        return "it is blank, so it has nothing to hold a mark or to hide one; leave it out"
    return None


def _encoded(image: Image.Image, format: str) -> tuple[Image.Image, bytes | None]:
    if format == "png":
        return image, None
    if max(image.size) > MAX_SIDES[format]:
        raise ImageError(
            f"A {format} file has sides of up to {MAX_SIDES[format]:,} pixels; choose png."
        )
    profile = image.info.get("icc_profile")
    if format == "jpeg" and image.mode.endswith("A"):
        if image.getchannel("A").getextrema() != (255, 255):
            raise ImageError(
                "A jpeg file cannot hold this picture's transparency; choose png or webp."
            )
        image = image.convert(image.mode[:-1])
    file = encode_image(image, format.upper(), icc_profile=profile, **FORMATS[format])
    return read_editable(file), file


def deliver(image: Image.Image, mark: Mark | None, key: Key, format: str, top_up: bool) -> Delivery:
    """A mark that can be measured is handed out only if it is read, or with its problem named."""
    first = _encoded(image, format)
    if mark is None:
        return Delivery(*first, None, None)
    scheme = registry.scheme(key.scheme, mark.version)
    if not isinstance(scheme, PixelScheme):
        return Delivery(*first, mark, "noise")
    assert mark.serial
    own, verifier = (key, mark.payload, mark.serial), Verifier(key)

    def is_read(picture: Image.Image) -> bool:
        return verifier.verify(picture).serial == mark.serial

    def is_sound(picture: Image.Image) -> bool:
        return scheme.meets_margin(read_image(picture), *own) and is_read(picture)

    if mark.in_noise and is_sound(first[0]):
        return Delivery(*first, mark, "noise")
    unfit = why_unfit(image) if top_up else "top-ups are off; turn them on"
    where: MarkIn = "both" if mark.in_noise else "pixels"
    last = None
    for stronger in () if unfit else scheme.top_ups(image, *own, mark.in_noise):
        if is_sound((last := _encoded(stronger, format))[0]):
            return Delivery(*last, mark, where)
    cause = unfit or "a stronger top-up would be seen; use a larger or more detailed picture"
    faint = f"Its mark is read, but is under the margin and may not survive edits: {cause}."
    if last and is_read(last[0]):
        return Delivery(*last, mark, where, faint)
    if mark.in_noise and is_read(first[0]):
        return Delivery(*first, mark, "noise", faint)
    lost = f"Its mark cannot be read: {cause}."
    return (
        Delivery(*first, mark, "noise", lost)
        if mark.in_noise
        else Delivery(*first, None, None, lost)
    )
