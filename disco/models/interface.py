"""What an audit asks of a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

# "cut_off" and "filtered" are the model's last word on a question. "failed" is worth asking again.
Outcome = Literal["answered", "cut_off", "filtered", "failed"]


@dataclass(frozen=True)
class Question:
    """A prompt, and perhaps a JPEG file named by its SHA-256. Only the file's bytes are shown."""

    prompt: str
    image: Path | None
    max_tokens: int


@dataclass(frozen=True)
class Reply:
    """What came back. `detail` gives a failure's cause, or how the request had to be changed."""

    text: str
    outcome: Outcome = "answered"
    detail: str = ""


class Model(Protocol):
    @property
    def name(self) -> str:
        """What reports call it."""

    @property
    def identity(self) -> dict[str, str]:
        """Everything about the model that changes its answers, and no secret."""

    @property
    def destination(self) -> str | None:
        """Where questions go, or None if they stay on this machine."""

    @property
    def concurrent(self) -> bool:
        """Whether `ask` may be called from several threads."""

    def ask(self, question: Question) -> Reply:
        """Answer at temperature 0. Raise `ModelError` if no later question could succeed either."""
