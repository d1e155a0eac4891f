"""Add new records to the ledger, and relate them to those that it holds."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gaussmarker.errors import MarkWarning
from gaussmarker.issuing.results import Issued
from gaussmarker.ledger import fingerprint
from gaussmarker.verification.results import ImageReading

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger, Record


def add_records(ledger: "Ledger", batch: Sequence[Issued]) -> None:
    """Add them all or none, and warn of each whose mark another record holds."""
    records = [record for each in batch for record in each.records]
    for index, record in enumerate(records):
        if not record.serial:
            continue
        earlier = ledger.with_code(record.key_id, record.code, 1)
        earlier += [each for each in records[:index] if each.code == record.code]
        if earlier:
            warnings.warn(
                f"The serial {record.serial.hex()} is already that of record {earlier[0].id[:8]}, "
                "as when a seed is reused, so a copy may fit both records; to tell them apart, "
                "use a new seed for each image, or other fields for each marked picture.",
                MarkWarning,
                stacklevel=4,
            )
    ledger.add(records, {x.record.id: x.manifest for x in batch if x.record and x.manifest})


def twin_of(ledger: "Ledger", record: "Record") -> "Record | None":
    """The ledger's record of this very file, made for the same request."""
    same = "key_id", "file_sha256", "model", "prompt", "fields"
    for earlier in ledger.with_pixels(record.pixels_sha256):
        if all(getattr(earlier, name) == getattr(record, name) for name in same):
            return earlier
    return None


def records_of_pixels(ledger: "Ledger", source: bytes, pixels_sha256: str) -> "list[Record]":
    """The records of this very file, or else of its pixels."""
    records = ledger.with_pixels(pixels_sha256)
    if len(records) < 2:
        return records
    file_sha256 = fingerprint.file_sha256(source)
    return [each for each in records if each.file_sha256 == file_sha256] or records


def sole_record(exact: "Sequence[Record]", reading: ImageReading | None) -> str | None:
    """The id of a picture's record, by its pixels or else by its mark, unless several fit."""
    if exact:
        return exact[0].id if len(exact) == 1 else None
    if reading and reading.record and reading.match == "edited" and not reading.tied:
        return reading.record.id
    return None
