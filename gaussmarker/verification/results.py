"""What verifying returns, for an image, a file and a scan."""

import os
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

from gaussmarker.types import Box, Outline, Reading

if TYPE_CHECKING:
    from gaussmarker.credentials import Credentials
    from gaussmarker.ledger import Record

Match = Literal["exact", "edited", "different_content", "cannot_tell"]
Kind = Literal["error", "not_found", "different_content", "pilot_alone", "marked"]

MAX_REPORT_IMAGES = 1000
# A picture fills a file if it has this share of its width and height.
FILLED = 0.9


def stamp_of(path: str) -> str | None:
    """A file's size and time of change, by which a resumed scan knows that it is the same."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def hexadecimal(data: bytes | None) -> str | None:
    return None if data is None else data.hex()


@dataclass(frozen=True)
class ImageReading(Reading):
    """A reading, with what the ledger and the file's credentials add to it.

    Attributes:
        outline: The generated image's corners, clockwise from its top left, in shares of this
            picture's width and height. Without a serial its place is unknown, and it is centred.
        record: The image's entry in the ledger.
        match: Whether the picture is the recorded one, an edit of it, or other content that the
            mark was moved onto. It is "cannot_tell" where the comparison shows none of those.
        similarity: To the record's fingerprint, from 0 to 1.
        changed: Where the file differs from the recorded picture; None if the record cannot tell.
        tied: The ids of other records that fit as well as `record`, which is the newest of them.
        record_p_value: For a record that the ledger identified, a bound on the chance that another
            image's record fits as well.
        region: Where the marked picture lies, in the pixels of the file or of its page.
        is_part: Whether it was found in a part of the file, though its outline may reach further.
        page: Counted from 1, in a PDF or a TIFF of several pages.
        span: The first and the last second of a mark in a video.
        others: The file's further marks: of other pictures, of other keys, and of a blend's
            other records.
        resembles: Where no mark names a record, the ids of those that look like the picture,
            likeliest first. That is no evidence of a mark, and not for strangers.
        file_sha256: Of the bytes that were verified; None for a PIL image.
        credentials: Of a file; None for a PIL image.
        conflict: How the credentials disagree with the watermark, if they do.
        code: The payload and the serial as the mark carries them, sealed with the key.
        caveat: Why a mark may have been missed, if there is a reason.
    """

    outline: Outline | None = None
    record: "Record | None" = None
    match: Match | None = None
    similarity: float | None = None
    record_p_value: float | None = None
    credentials: "Credentials | None" = None
    conflict: str | None = None
    caveat: str | None = None
    changed: tuple[Box, ...] | None = None
    tied: tuple[str, ...] = ()
    code: bytes = field(default=b"", repr=False)
    region: Box | None = None
    is_part: bool = False
    page: int | None = None
    span: tuple[float, float] | None = None
    others: "tuple[ImageReading, ...]" = ()
    resembles: tuple[str, ...] = ()
    file_sha256: str | None = field(default=None, compare=False)

    @property
    def marks(self) -> "tuple[ImageReading, ...]":
        """This reading, and then the others."""
        return self, *self.others

    @property
    def is_inside(self) -> bool:
        """Whether the marked picture fills under nine tenths of the file's width or height."""
        sides = (max(along) - min(along) for along in zip(*self.outline or (), strict=True))
        return self.is_part or any(each < FILLED for each in sides)

    @property
    def verdict(self) -> str:
        if self.match == "different_content":
            return "marked, on different content"
        if self.basis == "original":
            return "marked (against the original)"
        return "marked (by the ledger)" if self.basis == "ledger" else super().verdict


def _mark_as_json(found: ImageReading) -> dict[str, Any]:
    match = {
        "match": found.match,
        "similarity": found.similarity,
        "p_value": found.record_p_value,
        "changed": None if found.changed is None else [list(box) for box in found.changed],
        "tied": list(found.tied),
    }
    return {
        "basis": found.basis,
        "scheme": found.scheme,
        "mark_version": found.mark_version,
        "key_id": found.key_id,
        "p_value": found.p_value,
        "region": list(found.region) if found.region else None,
        "page": found.page,
        "span": list(found.span) if found.span else None,
        "pose": asdict(found.pose) if found.pose else None,
        "size": str(found.size) if found.size else None,
        "payload": hexadecimal(found.payload),
        "serial": hexadecimal(found.serial),
        "record": found.record.as_json() | match if found.record else None,
    }


@dataclass(frozen=True)
class FileResult:
    """A file's reading, or the reason that it has none.

    Attributes:
        stamp: The file's size and time of change, just before a scan read it.
    """

    path: str
    reading: ImageReading | None = None
    error: str | None = None
    stamp: str | None = None

    @property
    def status(self) -> str:
        if self.reading is None:
            return "error"
        return "marked" if self.reading.marked else "not_found"

    def as_json(self) -> dict[str, Any]:
        found = ImageReading(False, 1, 0) if self.reading is None else self.reading
        credentials = found.credentials
        return {
            "path": self.path,
            "status": self.status,
            **_mark_as_json(found),
            "p_value": None if self.reading is None else found.p_value,
            "others": [_mark_as_json(each) for each in found.others],
            "resembles": list(found.resembles),
            "credentials": credentials.state if credentials else None,
            "signer": credentials.signer if credentials else None,
            "credentials_problem": credentials.problem if credentials else None,
            "conflict": found.conflict,
            "caveat": found.caveat,
            "error": self.error,
        }


@dataclass(frozen=True)
class Setup:
    """What a verification was run with. Keys appear by their public ids."""

    model: str | None
    key_ids: tuple[str, ...]
    methods: tuple[str, ...]
    fpr: float
    with_ledger: bool


def kind_of(line: dict[str, Any]) -> Kind:
    """Sort a result by its JSON, which is all that is left of an earlier run's."""
    if line["status"] != "marked":
        return "not_found" if line["status"] == "not_found" else "error"
    records = (each["record"] for each in [line, *line.get("others", [])])
    if any(each and each["match"] == "different_content" for each in records):
        return "different_content"
    return "pilot_alone" if line["basis"] == "pilot" else "marked"


@dataclass(frozen=True)
class Summary:
    """What a scan came to: counts over all the files named, whichever run verified them.

    Attributes:
        pilot_alone, different_content: How many of the marked.
        resumed: How many had a result already.
    """

    marked: int
    not_found: int
    errors: int
    pilot_alone: int
    different_content: int
    resumed: int
    setup: Setup

    @classmethod
    def of(cls, kinds: Counter[Kind], resumed: int, setup: Setup) -> Self:
        weak = kinds["pilot_alone"], kinds["different_content"]
        marked = kinds["marked"] + sum(weak)
        return cls(marked, kinds["not_found"], kinds["error"], *weak, resumed, setup)

    @property
    def expected_false_alarms(self) -> float:
        """A bound on the mean. Expectations add, so it holds even among copies of one picture."""
        return (self.marked + self.not_found) * self.setup.fpr

    @property
    def exit_code(self) -> int:
        return 2 if self.errors else int(bool(self.not_found or self.different_content))
