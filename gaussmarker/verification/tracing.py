"""Follow evidence to its record in the ledger."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PIL.Image import Image

from gaussmarker.schemes.keys import Key
from gaussmarker.types import Box, Outline
from gaussmarker.verification.results import Match
from gaussmarker.verification.surroundings import Surroundings

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger, Record


# Short serials repeat. Of the records that share one, this many are compared with the picture.
MAX_NAMESAKES = 1000


def is_in_pixels(record: "Record") -> bool:
    """Whether its mark was added to a finished picture. One in the noise has shaped all of its picture."""
    return record.settings.get("mark_in") == "pixels"


def _without_twins(records: "list[Record]") -> "list[Record]":
    """Of records (newest first) that marked one picture for the same fields, keep only the oldest."""

    def request(record: "Record") -> object:
        is_repeatable = is_in_pixels(record) and record.prompt is None
        return (record.code, *sorted(record.fields.items())) if is_repeatable else record.id

    return list({request(each): each for each in records}.values())


def is_for_the_same(record: "Record", other: "Record") -> bool:
    """Whether both hold one mark for one customer, as a picture and its upscaled copy may.

    Records with no fields may be anyone's.
    """
    same = "code", "fields", "model", "prompt"
    return bool(record.fields) and all(getattr(record, x) == getattr(other, x) for x in same)


def _tied(record: "Record", others: "list[Record]") -> tuple[str, ...]:
    return tuple(each.id for each in others if not is_for_the_same(record, each))


@dataclass(frozen=True)
class Traced:
    """The record that a picture was traced to, if any. Its fields are as in `ImageReading`."""

    record: "Record | None" = None
    tied: tuple[str, ...] = ()
    match: Match | None = None
    similarity: float | None = None
    changed: tuple[Box, ...] | None = None


@dataclass(frozen=True)
class Trace:
    """What a ledger can say of one picture.

    Attributes:
        picture: Scaled as it was searched.
        file_sha256: None for a PIL image.
        to_file: From points in shares of `picture` to the box around them in the file's pixels.
        surroundings: None if the file has no parts that are searched.
    """

    ledger: "Ledger"
    picture: Image
    pixels_sha256: str
    file_sha256: str | None
    to_file: Callable[[Outline], Box]
    surroundings: Surroundings | None = None

    def exact(self, key: Key) -> Traced:
        """The newest of the key's records of this very file, or else of its pixels."""
        records = self.ledger.with_pixels(self.pixels_sha256, None, file_sha256=self.file_sha256)
        records = [each for each in records if each.key_id == key.id]
        if not records:
            return Traced()
        of_file = [each for each in records if each.file_sha256 == self.file_sha256]
        record, *tied = _without_twins(of_file or records)
        return Traced(record, _tied(record, tied), "exact", 1.0, ())

    def compared(self, key_id: str, code: bytes, outline: Outline) -> Traced:
        """The likest of the records that hold a mark's code, and those as like."""
        records = _without_twins(self.ledger.with_code(key_id, code, MAX_NAMESAKES))
        if not records:
            return Traced()
        # OpenCV is slow to import, and most readings have no record to compare with.
        from gaussmarker.verification.comparing.alignment import Placed
        from gaussmarker.verification.comparing.comparison import best_fits

        placed = Placed.of(self.picture, outline)
        fits = best_fits(placed, {each.fingerprint for each in records})
        record, *tied = (each for each in records if each.fingerprint in fits)
        fit = fits[record.fingerprint]
        changed = None if fit.parts is None else tuple(map(self.to_file, fit.parts))
        if changed is not None and self.surroundings:
            changed = tuple(self.surroundings.changed(outline, record.fingerprint, changed))
        return Traced(record, _tied(record, tied), fit.match, round(fit.similarity, 3), changed)
