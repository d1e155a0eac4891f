"""Add new records to the ledger, and relate them to those that it holds."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from gaussmarker.errors import MarkWarning
from gaussmarker.issuing.drafts import Mark
from gaussmarker.issuing.results import Issued
from gaussmarker.ledger import fingerprint
from gaussmarker.schemes.keys import Key
from gaussmarker.verification.results import ImageReading
from gaussmarker.verification.tracing import is_for_the_same

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger, Record


def add_records(ledger: "Ledger", batch: Sequence[Issued]) -> list[Issued]:
    """Add them all or none, and warn of each whose mark may be another customer's too.

    Returns the batch with its records as they stand, since another writer may have been first.
    """
    files = [
        (record, None if page else issued.manifest)
        for issued in batch
        for page, record in enumerate(issued.records)
    ]
    for index, (record, _) in enumerate(files):
        if not record.serial:
            continue
        earlier = ledger.with_code(record.key_id, record.code, 1)
        earlier += [each for each, _ in files[:index] if each.code == record.code]
        earlier = [each for each in earlier if not is_for_the_same(record, each)]
        if earlier and earlier[0].id != record.id and not ledger.find(record.id):
            warnings.warn(
                f"The serial {record.serial.hex()} is already that of record {earlier[0].id[:8]}, "
                "as when a seed is reused, so a copy may fit both records; to tell them apart, "
                "use a new seed for each image.",
                MarkWarning,
                stacklevel=4,
            )
    standing = iter(ledger.add_files(files))
    return [replace(each, records=list(islice(standing, len(each.records)))) for each in batch]


def standing_record(ledger: "Ledger", key: Key, mark: Mark) -> "Record | None":
    """The first record of a finished picture's mark, which follows from its pixels and its fields."""
    records = ledger.with_code(key.id, mark.code, None)
    return records[-1] if records else None


def twin_of(ledger: "Ledger", record: "Record") -> "Record | None":
    """The ledger's record of this very file, made for the same request."""
    same = "key_id", "file_sha256", "model", "prompt", "fields"
    for earlier in ledger.with_pixels(record.pixels_sha256, file_sha256=record.file_sha256):
        if all(getattr(earlier, name) == getattr(record, name) for name in same):
            return earlier
    return None


def records_of_pixels(ledger: "Ledger", source: bytes, pixels_sha256: str) -> "list[Record]":
    """The records of this very file, or else of its pixels."""
    if not ledger.with_pixels(pixels_sha256, 1):  # Most pictures have none, and hashing is slow.
        return []
    file_sha256 = fingerprint.file_sha256(source)
    records = ledger.with_pixels(pixels_sha256, file_sha256=file_sha256)
    return [each for each in records if each.file_sha256 == file_sha256] or records


def sole_record(exact: "Sequence[Record]", reading: ImageReading | None) -> str | None:
    """The id of a picture's record, by its pixels or else by its mark, unless several fit."""
    if exact:
        return exact[0].id if len(exact) == 1 else None
    if reading and reading.record and reading.match == "edited" and not reading.tied:
        return reading.record.id
    return None
