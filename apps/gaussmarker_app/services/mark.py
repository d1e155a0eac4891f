"""Marking a finished picture."""

from collections.abc import Mapping
from dataclasses import dataclass

from gaussmarker import Marker, Record
from gaussmarker.errors import ImageError


@dataclass(frozen=True)
class MarkedPicture:
    """The file that was checked, signed and recorded. `problem` says if its mark is faint."""

    file: bytes
    payload: bytes
    record: Record | None
    problem: str | None


def mark_picture(
    marker: Marker,
    picture: bytes,
    *,
    payload: bytes | None = None,
    fields: Mapping[str, str] | None = None,
    format: str = "png",
    model: str | None = None,
    again: bool = False,
) -> MarkedPicture:
    """The keywords are those of `Marker.mark`."""
    made = marker.mark(
        [picture], payload=payload, fields=fields, format=format, model=model, again=again
    )
    [carried], [problem] = made.payloads, made.problems
    if carried is None:  # An unmarked copy would pass for a marked one.
        raise ImageError("its mark cannot be read; use a more detailed picture", action="mark")
    return MarkedPicture(made.files[0], carried, made.records[0], problem)
