"""The notes by which a job resumes: of each seeded image, and of a copy's strength. See docs/formats.md."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError

from gaussmarker._common import files
from gaussmarker.errors import UserError
from gaussmarker.issuing.drafts import Terms
from gaussmarker.issuing.folder import Folder, save
from gaussmarker.issuing.results import Issued, MarkIn, SavedImage
from gaussmarker.ledger.fingerprint import file_sha256

FOLDER = ".resume"


class Note(BaseModel):
    """The note of one image. `name` is the last one that was tried for its file."""

    version: Literal[1] = 1
    record: str = Field(pattern="^[0-9a-f]{32}$")
    pixels_sha256: str
    problem: str | None
    mark_in: MarkIn | None
    name: str | None = None
    psnr: float | None = None


class CopyNote(BaseModel):
    """What a marked copy was made with, which the file does not show. One with no note had these."""

    version: Literal[1] = 1
    strength: float = 1
    quality: int | None = None

    @classmethod
    def of(cls, terms: Terms) -> Self:
        return cls(strength=terms.strength, quality=terms.quality)

    @staticmethod
    def path(folder: Path, file_sha256: str) -> Path:
        return folder / FOLDER / f"copy-{file_sha256[:32]}.json"

    def keep(self, folder: Path, file_sha256: str) -> None:
        if self != CopyNote():
            files.replace(self.path(folder, file_sha256), self.model_dump_json().encode())

    def is_of(self, folder: Path, file_sha256: str) -> bool:
        """A note that cannot be read fits no terms, so its copy is made again."""
        try:
            return self == self.model_validate_json(self.path(folder, file_sha256).read_bytes())
        except FileNotFoundError:
            return self == CopyNote()
        except (OSError, ValidationError):
            return False


@dataclass(frozen=True)
class NumberedImage:
    """The task of generating one image. Its job resumes if it has a path for its `note`."""

    prompt: str
    seed: int | None
    free_names: Iterator[Path]
    note: Path | None
    source = None

    def earlier(self, folder: Folder, issued: Issued | None = None) -> SavedImage | None:
        if not (folder.ledger and self.note and self.note.exists()):
            return None
        try:
            note = Note.model_validate_json(self.note.read_bytes())
        except ValidationError:
            raise UserError(
                f"{self.note} is damaged or from a newer release; "
                "delete it, and its image is made again."
            ) from None
        record = folder.ledger.find(note.record)
        if record is None:
            return None
        path = folder.path / (note.name or "")
        if file_sha256(path) != record.file_sha256:
            waiting = folder.waiting(record)
            if waiting is None:
                return None
            path = save(waiting, self._noted_names(note))
        folder.release(record)
        said = record.payload, self.prompt or None, record.id, note.mark_in, note.problem
        return SavedImage(path, *said, resumed=True, psnr=note.psnr)

    def names(self, issued: Issued) -> Iterator[Path]:
        if not (self.note and issued.record):
            return self.free_names
        note = Note(
            record=issued.record.id,
            pixels_sha256=issued.record.pixels_sha256,
            problem=issued.problem,
            mark_in=issued.mark_in,
            psnr=issued.psnr,
        )
        self._write(note)
        return self._noted_names(note)

    def _noted_names(self, note: Note) -> Iterator[Path]:
        for path in self.free_names:
            self._write(note.model_copy(update={"name": path.name}))
            yield path

    def _write(self, note: Note) -> None:
        assert self.note
        files.replace(self.note, note.model_dump_json().encode())
