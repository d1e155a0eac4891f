"""`run.json`: the works, their frames, and each model's settings."""

import json
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from disco.probes.settings import Probes
from disco.runs.chain import hashed
from disco.works import FrameType, KindName, Work
from gaussmarker._common import files
from gaussmarker.errors import UserError

VERSION = 3
NAME = "run.json"
MAX_ROUNDS = 10_000
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class StagedFrame(BaseModel, frozen=True, extra="forbid"):
    """A frame as the model saw it, masked and scaled. `work` is its work's id."""

    work: str
    frame_type: FrameType
    scene: int
    shot: int
    sha256: Sha256
    timestamp: float | None = None
    video: str | None = None
    caption: str | None = None


class Settings(BaseModel, frozen=True, extra="forbid"):
    """One model, and how it was questioned.

    Attributes:
        unrelated: The hashes of the pictures that test the model. A run of version 1 has none.
        questions: By kind of work, the wordings that replace those of `probes`.
        follows_up: It is given the reading test, and asked about its own replies. In a run of
            version 1 or 2 it was not.
        round: Its latest. Each round asks every question anew.
    """

    identity: dict[str, str]
    probes: Probes
    unrelated: tuple[Sha256, ...] = ()
    questions: dict[KindName, dict[str, str]] = {}
    follows_up: bool = False
    round: int = Field(default=1, ge=1, le=MAX_ROUNDS)

    def probes_for(self, kind: KindName) -> Probes:
        own = self.questions.get(kind) or self.probes.questions_for(kind)
        unasked = {} if self.follows_up else {"restate": "", "restate_writing": ""}
        return self.probes.asking(own | unasked)

    def asks_as(self, other: Self) -> bool:
        """Whether both reach their verdicts by the same questions to the same model."""
        same = self.probes.for_verdict() == other.probes.for_verdict()
        return same and self.identity == other.identity

    def shares_replies_with(self, other: Self) -> bool:
        return self.asks_as(other) and self.probes.max_tokens == other.probes.max_tokens


class Seal(BaseModel, frozen=True, extra="forbid"):
    """How the log stood when a run ended, which shows if its last lines are dropped later."""

    lines: int = Field(ge=0)
    chain: str


class RunManifest(BaseModel, extra="forbid"):
    format: Literal["disco-run"] = "disco-run"
    version: Literal[1, 2, 3] = 3
    works: list[Work]
    frames: list[StagedFrame]
    models: dict[str, Settings]
    cutoff: date | None = None
    seals: list[Seal] = []

    @model_validator(mode="after")
    def _frames_have_works(self) -> Self:
        if not {frame.work for frame in self.frames} <= {work.id for work in self.works}:
            raise ValueError("a frame belongs to no work")
        return self

    def add(self, model: str, settings: Settings) -> None:
        """Other settings get a name of their own, so that a second try never hides the first.

        A higher limit on tokens is no second try: it keeps every reply that was whole. Nor is a
        new name, which replaces the old one, since the replies are the same.
        """
        names = [model, *(f"{model} ({tries})" for tries in range(2, len(self.models) + 2))]
        limits = {
            name: known.probes.max_tokens
            for name, known in self.models.items()
            if known.asks_as(settings) and known.probes.max_tokens <= settings.probes.max_tokens
        }
        place = max(limits, key=lambda name: (limits[name], name in names), default="")
        if place not in names:
            self.models.pop(place, None)
            place = next(name for name in names if name not in self.models)
        self.models[place] = settings

    def distinct_models(self) -> dict[str, Settings]:
        """An earlier release listed a renamed model twice. It counts once, by its later name."""
        listed = list(self.models.items())
        return {
            name: settings
            for place, (name, settings) in enumerate(listed, 1)
            if not any(settings.shares_replies_with(later) for _, later in listed[place:])
        }

    def restore(self, settings: Settings, earlier: Self | None) -> None:
        """Put back the probes that these settings replaced."""
        for old_name, before in earlier.models.items() if earlier else ():
            for name in [name for name, each in self.models.items() if each == settings]:
                is_renamed = old_name not in self.models and before.asks_as(settings)
                if name == old_name or is_renamed:
                    limit = {"max_tokens": settings.probes.max_tokens}
                    probes = before.probes.model_copy(update=limit)
                    self.models[name] = settings.model_copy(update={"probes": probes})

    def save(self, folder: Path) -> None:
        fields = json.loads(self.model_dump_json())
        text = json.dumps(fields | {"checksum": checksum(fields)}, indent=1, ensure_ascii=False)
        files.replace(folder / NAME, text.encode())

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        manifest = cls.model_validate({k: v for k, v in fields.items() if k != "checksum"})
        if not (manifest.frames and manifest.models):
            raise ValueError("it asks nothing")
        return manifest

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / NAME
        if not path.is_file():
            raise no_run(folder)
        fields = stored_fields(folder)
        try:
            return cls.of(fields)
        except ValueError:
            raise UserError(f"{path} is damaged or is no run's; restore it from a copy.") from None


def no_run(folder: Path) -> UserError:
    return UserError(f"{folder} holds no {NAME}; give a folder made by `disco-audit run`.")


def stored_fields(folder: Path) -> dict[str, Any]:
    """As the file has them, or none if it is gone or damaged. A newer version is refused."""
    try:
        fields: dict[str, Any] = json.loads((folder / NAME).read_bytes())
        if fields["version"] <= VERSION:
            return fields
    except (FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
        return {}
    raise UserError(f"{folder} was made by a newer release; upgrade gaussmarker.")


def checksum(fields: Mapping[str, Any]) -> str:
    return hashed({name: value for name, value in fields.items() if name != "checksum"})
