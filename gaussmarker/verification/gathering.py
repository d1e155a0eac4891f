"""Gather all the readings of one file into one, in an order that owes nothing to the keys'."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING

from gaussmarker.verification.regions.region import SAME_PLACE, shared
from gaussmarker.verification.results import ImageReading

if TYPE_CHECKING:
    from gaussmarker.ledger import Record


def _share_a_place(one: ImageReading, other: ImageReading) -> bool:
    if not (one.region and other.region) or one.page != other.page:
        return False
    if one.span and other.span and (one.span[1] <= other.span[0] or other.span[1] <= one.span[0]):
        return False
    return shared(one.region, other.region) > SAME_PLACE


def _repeats(reading: ImageReading, better: ImageReading) -> bool:
    """Whether it is the same mark in the same place. A pilot alone may be that of any payload."""
    is_same = not reading.payload or reading.serial == better.serial
    return reading.key_id == better.key_id and is_same and _share_a_place(reading, better)


def beside_others(reading: ImageReading, marks: Sequence[ImageReading]) -> str | None:
    """A sentence on how a mark came to share its place with an earlier one of `marks`."""
    earlier = takewhile(lambda each: each is not reading, marks)
    beside = [each for each in earlier if _share_a_place(reading, each)]
    if reading.record:
        sentence = _beside_records(reading.record, [x.record for x in beside if x.record])
        if sentence:
            return sentence
    for each in beside:
        are_two_copies = each.key_id == reading.key_id and each.payload and reading.payload
        if are_two_copies and not (each.record and reading.record):
            return (
                "Two of this key's marks lie here, and at least one names no record. It may be a "
                "blend of two copies, or one picture laid over another."
            )
    return None


def _beside_records(record: "Record", records: Sequence["Record"]) -> str | None:
    if not records:
        return None
    own = record.id
    for each in records:
        if each.settings.get("parent") == own:
            return f"Record {each.id[:8]} was made from the image of {own[:8]}, and kept its mark."
    from gaussmarker.ledger import fingerprint, sketches

    # Different pictures may merely overlap, as a sticker and a photograph do.
    lookup = sketches.Lookup(fingerprint.thumbnail(record.fingerprint))
    for each in records:
        if lookup.resemblance(each.fingerprint) >= sketches.RESEMBLES:
            return (
                f"It holds the marks of both {each.id[:8]} and {own[:8]}, as a blend or a splice "
                "of their copies would, or one's copy that was marked again."
            )
    return None


def gathered(readings: Sequence[ImageReading]) -> ImageReading:
    """The first of a file's marks, with the rest as its `others`; or else its strongest reading."""
    records = [each.record for each in readings if each.record]
    parents = {each.settings.get("parent") for each in records}

    def rank(reading: ImageReading) -> tuple[object, ...]:
        is_parent = reading.record is not None and reading.record.id in parents
        return (
            not reading.marked,
            reading.match != "exact",
            not reading.payload,
            reading.page or 0,
            reading.span[0] // 2 if reading.span else 0,
            is_parent,
            reading.basis != "payload",
            reading.p_value,
            -reading.score,
            reading.key_id or "",
        )

    first, *rest = sorted(readings, key=rank)
    marks = [first]
    for each in rest:
        if each.marked and not any(_repeats(each, better) for better in marks):
            marks.append(each)
    likenesses = [] if records else [id for each in readings for id in each.resembles]
    others = tuple(replace(each, resembles=()) for each in marks[1:])
    return replace(first, others=others, resembles=tuple(dict.fromkeys(likenesses)))
