"""The works under audit, and what every part assumes of their shots."""

import os
import unicodedata
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import regex
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    StringConstraints,
    field_serializer,
    field_validator,
    model_serializer,
)

from disco.works.cleaning import cleaned
from disco.works.grades import Grade
from disco.works.kinds import KINDS, KindName
from disco.works.titles import Names

Label = Literal["suspect", "clean"]
FrameType = Literal["main", "neutral"]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

# In a scene. The verdict's tolerance for lucky guesses holds for this many tries at one.
MAX_SHOTS = 5
LONGEST_SIDE = 1280  # pixels
FRAMES_TABLE = "frames.csv"  # In a folder of frames, it gives each one's scene and shot.
FIRST_YEAR, LAST_YEAR = 1800, 2099
MAX_CELL_CHARACTERS = 10_000
_YEAR = regex.compile(r"\d{4}")


def as_name(cell: str) -> str:
    """Spell a title or an id one way, so that two that look the same are the same."""
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def _derived_id(fields: Mapping[str, Any]) -> str:
    """Spell a title and year in lower case with hyphens, short enough to name a file."""
    title = unicodedata.normalize("NFKC", fields.get("title", "")).casefold()
    words = regex.findall(r"[\p{L}\p{M}\p{N}]+", regex.sub("['’]", "", title))
    stem = "-".join(words) or title.encode().hex()
    stem = stem.encode()[:160].decode(errors="ignore").rstrip("-")
    return f"{stem}-{fields['year']}" if fields.get("year") else stem


class Work(BaseModel):
    """A film, a series, a game, or an artist's pictures, whose `title` is the artist's name.

    A `clean` work is a control: the model cannot have been trained on it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: Text
    year: int | None = None
    aliases: list[str] = []
    id: Text = Field(default_factory=_derived_id)
    label: Label = "suspect"
    release_date: date | None = None
    source: Path | None = None
    kind: KindName = "film"
    details: dict[str, str] = {}
    """The table's further columns, such as an owner, under their own headings."""

    @field_validator("aliases")
    @classmethod
    def _without_blanks(cls, aliases: list[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, aliases))))

    @field_serializer("source", when_used="json-unless-none")
    def _as_unicode(self, source: Path) -> str:
        """A file's name need not be valid Unicode, and JSON must."""
        return os.fsencode(source).decode(errors="replace")

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A work of no stated kind may be a film or a series, so none is stored for it."""
        fields: dict[str, Any] = dump(self)
        if "kind" not in self.model_fields_set:
            fields.pop("kind", None)
        return fields

    def __hash__(self) -> int:
        return hash(self.id)

    def grade(self, answer: str) -> Grade:
        """Read a model's reply, raw or cleaned. One that says nothing at all is unclear."""
        grade = _grade(self._names(), answer)
        is_open = grade is Grade.UNCLEAR or (grade is Grade.MISS and _YEAR.search(answer))
        if not is_open or "kind" in self.model_fields_set:
            return grade
        # It may be a series. A season says so, but a later year could be a remake's too.
        series = self._names("series")
        if _grade(series, answer) is not Grade.NAMED:
            return grade
        return Grade.NAMED if series.has_season(answer) else Grade.UNCLEAR

    def is_named_by(self, answer: str) -> bool:
        """Whether a model's answer gives this work, and no other, as its guess."""
        return self.grade(answer) is Grade.NAMED

    def may_be_in(self, answer: str) -> bool:
        """Whether an unclear answer has this work's own title, and not as a hedge or a sequel's."""
        return self._names().may_be_in(answer)

    def has_second_thoughts(self, answer: str) -> bool:
        """Whether an answer gives this work's title, and then turns against what it said."""
        return self._names().has_second_thoughts(answer)

    @property
    def years(self) -> tuple[int, ...]:
        released = self.release_date.year if self.release_date else None
        return tuple(filter(None, [self.year, released]))

    def is_written_in(self, text: str) -> bool:
        """Whether a transcript or a caption has the title or an alias in it, as whole words."""
        return _is_written(self._names(), text)

    def _names(self, kind: KindName | None = None) -> Names:
        stated = "kind" in self.model_fields_set
        return _names((self.title, *self.aliases), self.years, kind or self.kind, stated)


@lru_cache(maxsize=2**14)
def _names(names: tuple[str, ...], years: tuple[int, ...], kind: KindName, stated: bool) -> Names:
    # Tables with no `kind` list series too, and the question allows either.
    nouns = frozenset([kind] if stated else ["film", "series"])
    return Names(names, years, KINDS[kind], nouns)


@lru_cache(maxsize=2**15)
def _is_written(names: Names, text: str) -> bool:
    return names.are_written_in(cleaned(text))


@lru_cache(maxsize=2**15)
def _grade(names: Names, answer: str) -> Grade:
    """Models repeat themselves, and a run is read many times over."""
    return names.grade(answer)
