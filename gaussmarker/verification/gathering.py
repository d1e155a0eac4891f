"""Gather all the readings of one file into one, in an order that owes nothing to the keys'."""

from collections.abc import Sequence
from dataclasses import replace

from gaussmarker.verification.regions.region import SAME_PLACE, shared
from gaussmarker.verification.results import ImageReading


def _repeats(reading: ImageReading, better: ImageReading) -> bool:
    """Whether it is the same mark in the same place. A pilot alone may be that of any payload."""
    assert reading.region
    assert better.region
    if (reading.key_id, reading.page) != (better.key_id, better.page):
        return False
    is_same = not reading.payload or reading.serial == better.serial
    return is_same and shared(reading.region, better.region) > SAME_PLACE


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
