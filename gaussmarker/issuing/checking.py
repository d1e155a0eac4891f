"""Check the mark in the encoded file, and top it up in the pixels if it is under the margin."""

from dataclasses import dataclass, replace

from PIL.Image import Image

from gaussmarker._common.images import read_image
from gaussmarker.issuing.drafts import Mark, Terms
from gaussmarker.issuing.encoding import encode
from gaussmarker.issuing.results import MarkIn
from gaussmarker.schemes import registry
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.scheme import PixelScheme
from gaussmarker.verification.verifier import Verifier

# A smaller picture has too few cells to hold a mark that is not seen.
MIN_SIDE = 128
BLACK = (
    "An image came out black and carries no mark, since a safety checker withheld it or half "
    "precision overflowed; try another seed or prompt, or float32."
)
FAINT = "Its mark is read, but is under the margin and may not survive edits: {}."
WOULD_BE_SEEN = "a stronger top-up would be seen; use a larger or more detailed picture"


@dataclass(frozen=True)
class Checked:
    """An encoded file, the picture that it shows, and the mark that it carries."""

    file: bytes
    shown: Image
    mark: Mark | None
    mark_in: MarkIn | None
    problem: str | None = None


def why_unfit(picture: Image) -> str | None:
    """Why no mark can be written into a picture's pixels, and the remedy."""
    if min(picture.size) < MIN_SIDE:
        return (
            f"at {picture.width}x{picture.height} it is too small to hold a mark; "
            f"give a picture of at least {MIN_SIDE} pixels a side"
        )
    if all(high - low <= 2 for low, high in read_image(picture).getextrema()):  # type: ignore[misc]
        return "it is blank, so it has nothing to hold a mark or to hide one; leave it out"
    return None


def check(image: Image, mark: Mark | None, terms: Terms, key: Key, verifier: Verifier) -> Checked:
    """A mark that can be measured is handed out only if it is read, or with its problem named."""

    def encoded(picture: Image, mark_in: MarkIn) -> Checked:
        file = encode(picture, terms.format)
        return Checked(file, read_image(file), mark, mark_in)

    first = encoded(image, "noise")
    unmarked = replace(first, mark=None, mark_in=None)
    if image.getbbox() is None:
        return replace(unmarked, problem=BLACK)
    if mark is None:
        return unmarked
    scheme = registry.scheme(key.scheme, mark.version)
    if not isinstance(scheme, PixelScheme):
        return first

    def is_read(file: Checked) -> bool:
        return scheme.reads(file.shown, key, mark)

    if mark.in_noise and scheme.meets_margin(first.shown, key, mark):
        return first
    unfit = why_unfit(image) if terms.top_up else "top-ups are off; turn them on"
    last = None
    for change in () if unfit else scheme.changes([image], key, [mark])[0]:
        last = encoded(change.applied(image), "both" if mark.in_noise else "pixels")
        if is_read(last):
            if change.meets_margin or scheme.meets_margin(last.shown, key, mark):
                return last
            break
    cause = unfit or WOULD_BE_SEEN
    for file in last, first:
        if file and is_read(file):
            return replace(file, problem=FAINT.format(cause))
    lost = first if mark.in_noise else unmarked
    return replace(lost, problem=f"Its mark cannot be read: {cause}.")
