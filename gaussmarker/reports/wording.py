"""A reading in plain words, as the command, the report and the app all give it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from gaussmarker.types import Box
from gaussmarker.verification.results import ImageReading

Tone = Literal["match", "caution", "warning", "none"]

CREDENTIALS = {
    "absent": "None. Most sites strip them, so that says nothing about the picture.",
    "invalid": "Present but invalid, so they are no evidence.",
    "valid": "Valid, but not from a signer on the trust list. Anyone can make such a signature.",
    "trusted": "Valid, and from a signer on the trust list.",
}


@dataclass(frozen=True)
class Statement:
    tone: Tone
    headline: str
    meaning: str


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def in_pixels(boxes: Iterable[Box]) -> str:
    return "; ".join(
        f"{left} to {right} across, {top} to {bottom} down" for left, top, right, bottom in boxes
    )


def in_seconds(span: tuple[float, float]) -> str:
    return f"{span[0]:.1f} to {span[1]:.1f} s"


def drawn(reading: ImageReading) -> str:
    """What the lines that are drawn on its picture mean."""
    if not (marks := [each for each in reading.marks if each.outline]):
        return ""
    which = "Each numbered outline is an" if reading.others else "The outline is the"
    sentences = [f"{which} image as marked, with a heavy top edge and a dot at its top left."]
    if not all(each.serial for each in marks):
        sentences.append("Without a payload only angle and size are known, so it is drawn centred.")
    if any(each.changed for each in marks):
        sentences.append("Red boxes show where it differs from the record.")
    return " ".join(sentences)


def in_words(reading: ImageReading, *, public: bool = False) -> Statement:
    """The `public` is not told whether a change showed, since a forger could try until none did."""
    said = _verdict(reading, public)
    if reading.is_inside:
        said = replace(said, meaning=f"{said.meaning} This says nothing of what lies around it.")
    if reading.marked and reading.caveat:
        said = replace(said, meaning=f"{said.meaning} {reading.caveat}")
    if reading.span and reading.match != "exact":
        scope = "This says nothing of its other seconds, or of its sound."
        said = replace(said, meaning=f"{said.meaning} {scope}")
    if not reading.tied:
        return said
    return Statement(
        "caution" if said.tone == "match" else said.tone,
        f"{said.headline}; {len(reading.tied) + 1:,} records fit",
        f"{said.meaning} The records share one mark, as when a seed is reused, and nothing in "
        "this file tells them apart. Attribute it to none of them alone.",
    )


def _changes(reading: ImageReading, public: bool) -> str:
    if public:
        return "Much of the picture matches the record. Changes to parts of it are not ruled out."
    if reading.record and "seconds" in reading.record.settings:
        return "It matches the recorded video, whose record cannot show whether a part was changed."
    if reading.changed is None:
        return (
            "The picture matches the record, whose fingerprint cannot show whether a part was "
            "changed: it is of an earlier kind, or too little of it can be compared."
        )
    if reading.changed:
        parts = counted(len(reading.changed), "part")
        return f"It differs from the record in {parts}. No change shows in the rest."
    return (
        "No change shows in any part of it. Small or faint changes, and filters over the whole "
        "picture, are not ruled out."
    )


def _verdict(reading: ImageReading, public: bool) -> Statement:
    if not reading.marked:
        return Statement(
            "none",
            "No mark found",
            "Not found does not mean not generated: strong edits remove the mark, and the image "
            f"may come from another key or model. {reading.caveat or ''}".rstrip(),
        )
    if reading.match == "different_content":
        return Statement(
            "warning",
            "Marked, but on different content",
            "The mark is that of a recorded image, and little of this picture matches it. The mark "
            "was probably moved here, so do not take this picture for the key holder's.",
        )
    if reading.match == "cannot_tell":
        return Statement(
            "caution",
            "Marked, but it cannot be told whether this is the recorded image",
            "The mark is that of a recorded image. The picture is hidden or does not line up with "
            "it, or the record does not say what was transparent. Compare them by eye.",
        )
    if reading.match == "exact":
        headline = "Marked: the recorded image, unchanged"
        return Statement("match", headline, "Its pixels are those that were recorded.")
    if reading.changed and not public:
        return Statement(
            "caution", "Marked, but parts of it were changed", _changes(reading, public)
        )
    if reading.match:
        return Statement("match", "Marked: an edit of a recorded image", _changes(reading, public))
    if reading.basis == "pilot":
        return Statement(
            "caution",
            "A trace of the mark: the pilot alone",
            "The payload did not survive, and a pilot can be copied from other marked images. "
            "Accuse nobody on this alone.",
        )
    if reading.basis == "score":
        return Statement(
            "caution",
            "Marked, under the paper's scheme",
            "All of this key's images share one mark, so it names no image and can be copied.",
        )
    return Statement(
        "match",
        "Marked, with its payload",
        "The payload's keyed tag holds. With no record to compare, it shows where the mark came "
        "from, but not that it is still on the picture that it was made for.",
    )


def chance(p_value: float) -> str:
    """A p-value as odds, rounded so as never to overstate them."""
    for odds, name in (1e12, "a trillion"), (1e9, "a billion"), (1e6, "a million"):
        if p_value * odds <= 1:
            return f"less than one in {name}"
    return f"at most one in {int(1 / p_value):,}" if p_value <= 0.5 else "not small"
