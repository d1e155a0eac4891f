"""What an audit asks of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

# "failed" is worth asking again, and the others are the last word on a question. A reply is
# "refused" if the API marks it as the model's refusal, and "filtered" if the provider blocked it.
Outcome = Literal["answered", "cut_off", "refused", "filtered", "failed"]


@dataclass(frozen=True)
class Question:
    """A prompt, and perhaps a JPEG file whose name fixes its content. Only its bytes are shown.

    Attributes:
        more_images: Shown after `image`.
        logits: Ask how sure the model was of each token.
        options: Replies to weigh. The model then writes none of its own.
        wants_title: The reply is to be a title, so a model may be held to a schema for one.
    """

    prompt: str
    image: Path | None
    max_tokens: int
    more_images: tuple[Path, ...] = ()
    logits: bool = False
    options: tuple[str, ...] = ()
    wants_title: bool = field(default=False, compare=False)

    @property
    def images(self) -> tuple[Path, ...]:
        return (self.image, *self.more_images) if self.image else ()


@dataclass(frozen=True)
class Usage:
    """What a server counted for one query.

    Attributes:
        cached_tokens, reasoning_tokens: The parts of the input and of the output that were such.
        cost: In US dollars, if the server or the model's price gave it when the query was made.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


@dataclass(frozen=True)
class Served:
    """What a server said of who answered. What it left out is empty.

    Attributes:
        provider: The company that a router such as OpenRouter passed the query to.
    """

    model: str = ""
    request_id: str = ""
    fingerprint: str = ""
    provider: str = ""


@dataclass(frozen=True)
class Reply:
    """What came back.

    Attributes:
        detail: The server's words for a failure or a filter, or how the request had to be changed.
        log_probs: Of each token written, if `logits` were asked for; or of each of the `options`.
        entropies: The Rényi entropy of order 1/2 of each token's choice, in nats.
        image_entropies: The same at each of the image's tokens, which no endpoint gives.
        citations: The sources that a search gave the model, by the server's own account.
    """

    text: str
    outcome: Outcome = "answered"
    detail: str = ""
    log_probs: tuple[float, ...] = ()
    entropies: tuple[float, ...] = ()
    image_entropies: tuple[float, ...] = ()
    usage: Usage | None = None
    served: Served | None = None
    citations: tuple[str, ...] = ()


class Unavailable(Reply):
    """A failure of a server that was busy, down or silent. It says nothing about the question."""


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
    """A model that answers in batches. A `concurrent` one may take several `lanes` of them at once."""

    def ask_all(self, questions: Sequence[Question]) -> list[Reply]:
        """Answer together questions that differ only in their prompts, images and options."""
