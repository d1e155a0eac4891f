"""What becomes of each image: the file that is issued, or its place in a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from PIL.Image import Image

from gaussmarker._common.files import Content
from gaussmarker._common.images import read_editable
from gaussmarker._common.video.opening import is_clip, open_clip
from gaussmarker.errors import ImageError
from gaussmarker.issuing.drafts import Mark
from gaussmarker.verification.results import hexadecimal

if TYPE_CHECKING:
    from gaussmarker.ledger import Manifest, Record

MarkIn = Literal["noise", "pixels", "both"]


@dataclass(frozen=True)
class Issued:
    """One image as it is handed out.

    A field is None where the image carries no mark, no text was given, or nothing was recorded.

    Attributes:
        file: The very one that was checked, signed and recorded.
        mark_in: Whether its mark is in its "noise", its "pixels" or "both".
        problem: A sentence if its mark is faint or missing.
        psnr: If the mark changed its pixels: in dB, over the visible ones, with what encoding lost.
        notes: Sentences on what its source had that it lacks.
        records: One for each marked page.
        on_disk: Where a clip's copy for a folder lies. Its `file` is then empty.
    """

    file: bytes = field(repr=False)
    payload: bytes | None
    prompt: str | None
    mark_in: MarkIn | None
    problem: str | None
    psnr: float | None = None
    notes: Sequence[str] = ()
    records: "Sequence[Record]" = ()
    manifest: "Manifest | None" = field(default=None, repr=False)
    mark: Mark | None = field(default=None, repr=False)
    on_disk: Path | None = None

    @property
    def content(self) -> Content:
        return self.on_disk or self.file

    @property
    def record(self) -> "Record | None":
        return self.records[0] if self.records else None

    @cached_property
    def image(self) -> Image:
        """The picture, or a clip's first frame."""
        if is_clip(self.content):
            clip = open_clip(self.content)
            return clip.view(clip.at(0))
        return read_editable(self.content)

    def saved_as(self, path: Path, record: "Record | None", source: Path | None) -> "SavedImage":
        said = self.payload, self.prompt or None, record.id if record else None, self.mark_in
        return SavedImage(path, *said, self.problem, False, source, self.psnr, self.notes)


class Generated(tuple[Issued, ...]):
    """The results of a batch, one for each image. Each list is a view of one of their fields."""

    @property
    def files(self) -> list[bytes]:
        return [each.file for each in self]

    @property
    def images(self) -> list[Image]:
        return [each.image for each in self]

    @property
    def payloads(self) -> list[bytes | None]:
        return [each.payload for each in self]

    @property
    def prompts(self) -> list[str | None]:
        return [each.prompt for each in self]

    @property
    def records(self) -> "list[Record | None]":
        return [each.record for each in self]

    @property
    def mark_in(self) -> list[MarkIn | None]:
        return [each.mark_in for each in self]

    @property
    def problems(self) -> list[str | None]:
        return [each.problem for each in self]


class MarkError(ImageError):
    """The mark of some image of a batch cannot be read, so that image has no file and no record.

    Attributes:
        errors: The error of each such image, by its index in the batch. This one is the first.
        kept: The rest of the batch, which is recorded.
    """

    def __init__(self, errors: Mapping[int, ImageError], kept: Generated) -> None:
        first = next(iter(errors.values()))
        super().__init__(first.cause, first.source, first.action)
        self.errors, self.kept = errors, kept

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.errors, self.kept)


@dataclass(frozen=True)
class SavedImage:
    """A file in a folder. Most fields are those of `Issued`.

    Attributes:
        resumed: Whether an earlier run made it.
        source: The finished picture that it is a marked copy of.
    """

    path: Path
    payload: bytes | None
    prompt: str | None = None
    record_id: str | None = None
    mark_in: MarkIn | None = None
    problem: str | None = None
    resumed: bool = False
    source: Path | None = None
    psnr: float | None = None
    notes: Sequence[str] = ()

    def as_json(self) -> dict[str, Any]:
        given = {
            "prompt": self.prompt,
            "record": self.record_id,
            "mark_in": self.mark_in,
            "problem": self.problem,
            "resumed": self.resumed,
            "source": self.source and str(self.source),
            "psnr": self.psnr,
            "notes": list(self.notes),
        }
        extras = {name: value for name, value in given.items() if value}
        return {"path": str(self.path), "payload": hexadecimal(self.payload), **extras}


@dataclass(frozen=True)
class Unmarked:
    """An image that got no file, and the sentence that says why. A generated one has no `source`."""

    source: Path | None
    error: str

    def as_json(self) -> dict[str, Any]:
        source = self.source and str(self.source)
        return {"path": None, "payload": None, "source": source, "error": self.error}
