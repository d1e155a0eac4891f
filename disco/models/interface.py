"""What an audit asks of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

# "cut_off" and "filtered" are the model's last word on a question. "failed" is worth asking again.
Outcome = Literal["answered", "cut_off", "filtered", "failed"]


@dataclass(frozen=True)
class Question:
    """A prompt, and perhaps a JPEG file whose name fixes its content. Only its bytes are shown.

    Attributes:
        more_images: Shown after `image`.
        logits: Ask how sure the model was of each token.
        options: Replies to weigh. The model then writes none of its own.
    """

    prompt: str
    image: Path | None
    max_tokens: int
    more_images: tuple[Path, ...] = ()
    logits: bool = False
    options: tuple[str, ...] = ()

    @property
    def images(self) -> tuple[Path, ...]:
        return (self.image, *self.more_images) if self.image else ()


@dataclass(frozen=True)
class Reply:
    """What came back.

    Attributes:
        detail: A failure's cause, or how the request had to be changed.
        log_probs: Of each token written, if `logits` were asked for; or of each of the `options`.
        entropies: The Rényi entropy of order 1/2 of each token's choice, in nats.
        image_entropies: The same at each of the image's tokens, which no endpoint gives.
    """

    text: str
    outcome: Outcome = "answered"
    detail: str = ""
    log_probs: tuple[float, ...] = ()
    entropies: tuple[float, ...] = ()
    image_entropies: tuple[float, ...] = ()


class QueryLost(Exception):
    """It may have been sent, and its reply will never come. Asking again is another query."""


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


@runtime_checkable
class BatchModel(Model, Protocol):
    def ask_all(self, questions: Sequence[Question]) -> list[Reply]:
        """Answer together questions that differ only in their prompts, images and options."""


@runtime_checkable
class SpreadModel(BatchModel, Protocol):
    @property
    def lanes(self) -> int:
        """How many batches it answers at once, each asked from a thread of its own."""
