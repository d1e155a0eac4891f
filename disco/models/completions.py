"""Read a chat completion, in the dialects that servers give it."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from disco.models.failures import Response
from disco.models.interface import Outcome, Reply, Served, Usage

# By finish_reason: OpenAI's, and those that compatible servers add. Any other counts as a filter.
_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(["", "stop", "stop_sequence", "end_turn", "eos", "eos_token"], "answered"),
    **dict.fromkeys(["end", "complete", "completed", "finished", "normal"], "answered"),
    "length": "cut_off",
    "model_length": "cut_off",
    "max_tokens": "cut_off",
    "refusal": "refused",
    "error": "failed",
    "abort": "failed",
}
_Count = Annotated[int, Field(ge=0, lt=2**40)]


class _Lenient(BaseModel, coerce_numbers_to_str=True):
    """Servers write null for what they leave out."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value is not None}


class _Details(_Lenient):
    cached_tokens: _Count = 0
    reasoning_tokens: _Count = 0


class _Usage(_Lenient):
    prompt_tokens: _Count = 0
    completion_tokens: _Count = 0
    total_tokens: _Count = 0
    prompt_tokens_details: _Details = _Details()
    completion_tokens_details: _Details = _Details()
    cost: Any = None
    is_byok: bool = False
    cost_details: dict[str, Any] = {}


class _Token(_Lenient):
    logprob: float
    top_logprobs: list["_Token"] = []


class _Tokens(_Lenient):
    content: list[_Token] = []


class _Part(_Lenient):
    text: str = ""


class _Message(_Lenient):
    content: str | list[_Part] = ""  # Some servers send parts, among them the model's thinking.
    refusal: str = ""
    annotations: Any = None


class _Choice(_Lenient):
    message: _Message = _Message()
    finish_reason: str = ""
    logprobs: _Tokens = _Tokens()


class _Completion(_Lenient):
    choices: list[_Choice] = []
    usage: _Usage = _Usage()
    id: str = ""
    model: str = ""
    system_fingerprint: str = ""
    provider: Any = ""
    citations: Any = None
    search_results: Any = None


def _entropy(token: _Token) -> float:
    """Of order 1/2. The unlisted tokens count as one, so it is a lower bound."""
    chances = [math.exp(each.logprob) for each in token.top_logprobs or [token]]
    return 2 * math.log(sum(map(math.sqrt, [*chances, max(0, 1 - sum(chances))])))


def _dollars(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < math.inf else None


def _usage(counted: _Usage) -> Usage | None:
    # Gemini bills its thinking as output, but counts it only in the total.
    output = max(counted.completion_tokens, counted.total_tokens - counted.prompt_tokens)
    if not counted.prompt_tokens + output:
        return None
    thinking = counted.completion_tokens_details.reasoning_tokens
    cost = _dollars(counted.cost)
    if cost is not None and counted.is_byok:  # OpenRouter's `cost` is then only its own fee.
        cost += _dollars(counted.cost_details.get("upstream_inference_cost")) or 0
    return Usage(
        counted.prompt_tokens,
        output,
        min(counted.prompt_tokens_details.cached_tokens, counted.prompt_tokens),
        thinking or output - counted.completion_tokens,
        cost,
    )


def _addresses(sources: Any) -> Iterator[str]:
    """Of the sources in OpenAI's annotations, or in the lists that search services add."""
    if isinstance(sources, list):
        for source in sources:
            yield from _addresses(source)
    elif isinstance(sources, dict) and sources:
        yield from _addresses(sources.get("url_citation") or sources.get("url") or str(sources))
    elif isinstance(sources, str) and sources:
        yield sources


def read_completion(response: Response, *, logits: bool) -> Reply:
    """Raise `ValueError` if the reply is none."""
    completion = _Completion.model_validate(response.body)
    usage = _usage(completion.usage)
    if not (completion.choices or usage):
        raise ValueError("no choices")
    # Gemini charges for a prompt that it blocks, and gives no choice.
    choice = next(iter(completion.choices), _Choice(finish_reason="no choices"))
    content = choice.message.refusal or choice.message.content
    text = content if isinstance(content, str) else "".join(part.text for part in content)
    reason = choice.finish_reason.partition(":")[0].lower()  # Gemini adds which filter it was.
    outcome = "refused" if choice.message.refusal else _OUTCOMES.get(reason, "filtered")
    is_broken_off = outcome in ("failed", "filtered")
    tokens = choice.logprobs.content if logits else []
    sources = [choice.message.annotations, completion.citations, completion.search_results]
    return Reply(
        "" if outcome == "failed" else text.strip(),
        outcome,
        f"the server ended the reply with {choice.finish_reason!r}" if is_broken_off else "",
        tuple(token.logprob for token in tokens),
        tuple(map(_entropy, tokens)),
        usage=usage,
        served=Served(
            completion.model,
            response.request_id or completion.id,
            completion.system_fingerprint,
            completion.provider if isinstance(completion.provider, str) else "",
        ),
        citations=tuple(dict.fromkeys(_addresses(sources))),
    )
