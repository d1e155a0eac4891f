"""What a server's error means for a run. Every provider's errors are sorted here."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from disco.models.interface import Outcome

LONGEST_WAIT = 120  # Seconds. A server that asks for more has closed for now.
MOST_WORDS = 400  # Characters of a server's message that are kept.


def _pattern(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


# Gemini says "check your plan and billing" of its limit per minute too, so those words are not here.
_NO_CREDIT = _pattern(
    r"insufficient[_ ](quota|credit|balance|funds)",
    r"(credit )?balance is too low",
    r"credits are depleted|out of credits|used all available credits",
    r"billing[_ ](hard[_ ]limit|not[_ ]active|error)",
    r"api usage limits|key limit exceeded|spend(ing)?[_ ](cap|limit)",
)
_DAILY_QUOTA = _pattern(r"per[-_ ]?day")
_BAD_KEY = _pattern(
    r"api[-_ ]?key[_ ](is )?(not valid|invalid|expired)", r"(invalid|valid) api key"
)
_FILTERED = _pattern(
    r"content[_ ](filter|policy|management)",
    r"safety system|was flagged|prohibited_content|responsibleaipolicy|data_?inspection_?failed",
)
_OUT_OF_TOKENS = _pattern("output limit was reached")  # From some of OpenAI's reasoning models.
_IMAGES = _pattern(r"image|\bvision|multi-?modal")
_UNSUPPORTED = _pattern(
    r"(not|n.t|only|that) support|not a multi|text-only|unknown variant|missing data required"
)
_ONE_IMAGE = _pattern(r"\b(size|format|dimensions?|large|small|pixels|ratio|corrupt\w*|multiple)\b")
_TRY_AGAIN = re.compile(r"(?i)\btry again in ((?:\d+(?:\.\d+)?(?:ms|[hms]))+)")
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_RETRY_DELAY = re.compile(r'"retryDelay": "(\d+(?:\.\d+)?)s"')


@dataclass(frozen=True)
class Response:
    """A server's reply to one request, with no secret in it.

    Attributes:
        status: HTTP's, or 0 if no reply came.
        body: Parsed JSON, or else text.
        retry_after: The seconds that the server's headers ask to be left alone for.
    """

    status: int
    body: Any
    request_id: str = ""
    retry_after: float | None = None
    timed_out: bool = False


@dataclass(frozen=True)
class Failure:
    """An error, and what follows from it.

    Attributes:
        action: `query` gives this query the `outcome` and goes on. `wait` sends it again, after
            `seconds` if the server gave any. `stop` ends the run.
        words: The server's own, with its status.
        meaning, remedy: For `stop`, what the server's words amount to, and what the user can do.
    """

    action: Literal["query", "wait", "stop"]
    status: int
    words: str
    outcome: Outcome = "failed"
    seconds: float | None = None
    meaning: str = ""
    remedy: str = ""


def error_in(response: Response) -> Any:
    """The error that a reply holds, or None. OpenRouter sends some with a 200, even in a choice."""
    body = response.body
    body = body[0] if isinstance(body, list) and body else body  # As Gemini wraps its errors.
    if isinstance(body, dict):
        choices = body.get("choices")
        for holder in [body, *(choices[:1] if isinstance(choices, list) else [])]:
            if isinstance(holder, dict) and holder.get("error"):
                return holder["error"]
    return None if response.status == 200 else body or ""


def _messages(error: Any) -> Iterator[str]:
    if not isinstance(error, dict):
        yield error if isinstance(error, str) else json.dumps(error)
        return
    yield from _messages(error.get("message") or error.get("detail") or json.dumps(error))
    # A router says only "Provider returned error", and puts that provider's words here.
    if isinstance(more := error.get("metadata"), dict) and more.get("raw"):
        yield f"({more.get('provider_name') or 'upstream'}: {more['raw']})"


def _status(response: Response, error: Any) -> int:
    code = str(error.get("code")) if isinstance(error, dict) else ""
    is_status = response.status == 200 and re.fullmatch("[45][0-9][0-9]", code)
    return int(code) if is_status else response.status


def _promised_wait(words: str) -> float:
    """The seconds in "try again in 1m8.64s". A daily limit that says so refills all day long."""
    found = _TRY_AGAIN.search(words)
    parts = re.findall(r"([\d.]+)(ms|[hms])", found[1].lower()) if found else []
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def classify(response: Response, model: str, *, sees: bool) -> Failure | None:
    """None if the reply is no error.

    An error that is not understood costs its query alone. If every query meets it, the run's own
    count of failures stops the run.

    Args:
        sees: Whether the model has answered about an image, so that it cannot be text-only.
    """
    if (error := error_in(response)) is None:
        return None
    status = _status(response, error)
    said = " ".join(" ".join(_messages(error)).split())[:MOST_WORDS].rstrip(".")
    words = f"HTTP {status}: {said or 'no cause was given'}" if status else said
    # Codes and details count too, but not the model's name, which may hold "vision".
    whole = json.dumps(error, ensure_ascii=False)
    whole = re.sub(rf"(?<!\w){re.escape(model)}(?!\w)", "", whole)
    delay = _RETRY_DELAY.search(whole)
    promised = _promised_wait(whole)
    seconds = max(response.retry_after or 0, float(delay[1]) if delay else 0, promised) or None

    def stop(meaning: str, remedy: str) -> Failure:
        return Failure("stop", status, words, meaning=meaning, remedy=remedy)

    if status == 402 and seconds and "in_flight" in whole:  # OpenRouter's limit on open queries.
        return Failure("wait", status, words, seconds=min(seconds, LONGEST_WAIT))
    if status == 402 or _NO_CREDIT.search(whole):
        return stop("has no credit left for this account", "add some and run again")
    if status == 401 or _BAD_KEY.search(whole):
        return stop("refused the key", "check {key}")
    is_daily = status == 429 and _DAILY_QUOTA.search(whole)
    if (is_daily and not promised) or (seconds or 0) > LONGEST_WAIT:
        return stop("takes no more queries for now", "run again later")
    if status < 500 and status not in (404, 429) and _FILTERED.search(whole):
        return Failure("query", status, words, "filtered")
    if status == 400 and _OUT_OF_TOKENS.search(whole):
        return Failure("query", status, words, "cut_off")
    if _IMAGES.search(whole) and _UNSUPPORTED.search(whole) and not _ONE_IMAGE.search(said):
        if sees:
            return Failure("query", status, words)
        return stop("says that the model does not see images", "use a vision-language model")
    if status == 404 and "data policy" in whole.lower():
        return stop("has no provider that meets the data policy", "choose another model")
    if status == 404:
        return stop("has no model of that name", "check the name and the URL")
    if 300 <= status < 400:
        return stop("redirects, and frames follow no redirect", "give the final URL")
    # A query that timed out may have been paid for, so it is not sent again in this run.
    if (status in (0, 408, 409, 429) or status >= 500) and not response.timed_out:
        return Failure("wait", status, words, seconds=seconds)
    return Failure("query", status, words)
