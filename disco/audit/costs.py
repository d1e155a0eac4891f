"""What an audit has cost, and what the rest of it will."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from statistics import fmean

from PIL import Image

from disco.audit.counting import Outstanding, QueryCount
from disco.models import Model, Question, Reply
from disco.models.interface import Usage
from disco.models.prices import FREE, Pricing
from disco.models.providers import LOCAL
from disco.probes.settings import Probes
from disco.runs.log import QueryLog

# Guesses, which serve until the model's own replies correct them.
PIXELS_A_TOKEN = 750
LETTERS_A_TOKEN = 4
TITLE_TOKENS = 6
CAPTION_TOKENS = 50
EARLY_STOP_QUERIES = 30  # For a work, with its checks for writing.
SAMPLED = 200  # Questions of a kind whose frames are opened for their size.


@dataclass(frozen=True)
class Tally:
    """The replies that have been paid for.

    Attributes:
        dollars: For those whose cost is known.
        unpriced: The number of the others, which had no price or no count of tokens.
    """

    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0
    unpriced: int = 0

    def has_reached(self, max_cost: float | None) -> bool:
        """Whether less is left of a limit than a query costs, since one is kept back for a test."""
        usual = self.dollars / max(1, self.replies - self.unpriced)
        return max_cost is not None and self.dollars + usual >= max_cost


@dataclass(frozen=True)
class Estimate:
    """One model's queries still to make, and their cost in US dollars, or None if it is unknown.

    Attributes:
        cost: If frames go on being named as often as they have been.
        cost_if_all_named: That of `queries.at_most`.
        price: Whose price it is.
        replies: How many of the model's replies it rests on. With none, it is a rough guess.
    """

    model: str
    queries: QueryCount
    cost: float | None
    cost_if_all_named: float | None
    price: str | None
    replies: int


def pricing_of(model: Model) -> Pricing | None:
    return FREE if model.identity.get("provider") == LOCAL else getattr(model, "pricing", None)


def is_unpriced(model: Model, reply: Reply) -> bool:
    """Whether it was paid for, and at a cost that is not known."""
    is_known = reply.usage and reply.usage.cost is not None
    return reply.outcome == "answered" and not is_known and pricing_of(model) is not FREE


def tally(logs: Iterable[QueryLog], models: Sequence[Model]) -> Tally:
    """Of every model in the logs. A reply that came with no price gets that of `models`, if any."""
    replies, unpriced, total = 0, 0, Usage(cost=0)
    for log in chain.from_iterable(each.models.values() for each in logs):
        if log.identity.get("provider") == LOCAL:
            continue
        pricing = next((pricing_of(each) for each in models if each.identity == log.identity), None)
        replies += len(log.bills)
        unpriced += log.bills.count(None)
        for usage in filter(None, log.bills):
            cost = pricing.cost(usage) if pricing and usage.cost is None else usage.cost
            unpriced += cost is None
            total += replace(usage, cost=cost or 0)
    return Tally(replies, total.input_tokens, total.output_tokens, total.cost or 0, unpriced)


@lru_cache(4096)
def _image_tokens(image: Path) -> float:
    """An ablation's smaller copy is made only when the run starts, and is named by its side."""
    sha256, _, side = image.stem.partition("-")
    try:
        with Image.open(image.with_stem(sha256)) as opened:
            scale = min(1, int(side) / max(opened.size)) if side else 1
            return opened.width * opened.height * scale**2 / PIXELS_A_TOKEN
    except OSError:  # One of the pictures that test the model, which are stored at the start too.
        return 640 * 360 / PIXELS_A_TOKEN


def _some(questions: Sequence[Question]) -> Sequence[Question]:
    return questions[:: len(questions) // SAMPLED + 1]


def _text_tokens(question: Question) -> float:
    return len(question.prompt) / LETTERS_A_TOKEN


def _picture_tokens(question: Question) -> float:
    return sum(map(_image_tokens, question.images))


def _kind(question: Question) -> tuple[int, str]:
    return len(question.images), question.prompt[:40]


class _Forecast:
    """The tokens of questions yet to be asked, from those of the ones that have been."""

    def __init__(self, probes: Probes, seen: Mapping[Question, Usage]) -> None:
        self._probes, self._seen = probes, seen
        self._by_kind = defaultdict(list)
        for question, usage in seen.items():
            self._by_kind[_kind(question)].append(usage)
        titles = [usage.output_tokens for each, usage in seen.items() if each.wants_title]
        self._title_tokens = fmean(titles or [TITLE_TOKENS])  # With any reasoning.
        # Some providers count a picture by its size, and some count all pictures alike.
        shown = _some([each for each in seen if each.images])
        counted = [(seen[each].input_tokens - _text_tokens(each)) for each in shown]
        each_one = [total / len(q.images) for total, q in zip(counted, shown, strict=True)]
        sizes = [_picture_tokens(each) / len(each.images) for each in shown]
        is_flat = (
            bool(shown) and max(sizes) / min(sizes) > 1.5 and max(each_one) < 1.1 * min(each_one)
        )
        self._flat = fmean(each_one) if is_flat else None
        self._scale = max(0, sum(counted) / sum(map(_picture_tokens, shown))) if shown else 1

    def usage(self, questions: Sequence[Question]) -> Usage:
        """The mean of questions of one kind."""
        first, some = questions[0], _some(questions)
        alike, text = self._by_kind[_kind(first)], fmean(map(_text_tokens, some))
        if self._flat:
            tokens_in = text + self._flat * len(first.images)
        else:
            tokens_in = text + self._scale * fmean(map(_picture_tokens, some))
        if first.prompt.startswith(
            self._probes.name_from_caption[:40]
        ):  # It may have no caption yet.
            guess = len(self._probes.name_from_caption) / LETTERS_A_TOKEN + CAPTION_TOKENS
            tokens_in = fmean([each.input_tokens for each in alike] or [max(text, guess)])
        guess = self._title_tokens + CAPTION_TOKENS * (first.prompt == self._probes.describe)
        tokens_out = fmean([each.output_tokens for each in alike] or [min(guess, first.max_tokens)])
        return Usage(round(tokens_in), round(tokens_out))


def _by_token(seen: Iterable[Usage]) -> Pricing | None:
    """For a model that has no price here, but whose server says what each reply cost."""
    billed = [each for each in seen if each.cost is not None]
    if not billed:
        return None
    total = sum(billed[1:], billed[0])
    rate = (total.cost or 0) / (total.input_tokens + total.output_tokens)
    return Pricing(
        "what the server has charged", lambda u: rate * (u.input_tokens + u.output_tokens)
    )


def estimate(
    left: Outstanding, model: Model, probes: Probes, earlier: Mapping[Question, Reply]
) -> Estimate:
    """Tokens are forecast from this round's replies, and from the last round's, which are `earlier`."""
    replies = {**earlier, **left.settled}
    seen = {question: reply.usage for question, reply in replies.items() if reply.usage}
    pricing = pricing_of(model) or _by_token(seen.values())
    if pricing is None:
        return Estimate(model.name, left.count, None, None, None, len(seen))
    forecast, correction = _Forecast(probes, seen), 1.0
    if getattr(model, "reports_cost", False):  # Its charge depends on who it passes queries to.
        billed = [each for each in seen.values() if each.cost is not None][-SAMPLED:]
        if listed := sum(map(pricing.cost, billed)):
            correction = sum(each.cost or 0 for each in billed) / listed

    def cost(questions: Iterable[Question]) -> float:
        kinds = defaultdict(list)
        for question in questions:
            kinds[_kind(question)].append(question)
        each = (len(alike) * pricing.cost(forecast.usage(alike)) for alike in kinds.values())
        return correction * sum(each)

    sure, checks, restatements = map(cost, (left.wanted, left.checks, left.restatements))
    test = cost(left.test) + cost(left.cards)
    likely = sure + test + left.share_named * checks + left.share_restated * restatements
    most = sure + test + checks + restatements + cost(left.full_names)
    if probes.early_stop and left.wanted:
        namings = sum(bool(each.image) and each.wants_title for each in left.wanted)
        works = left.open_works
        usual = max(EARLY_STOP_QUERIES * works - left.asked_of_open_works, 5 * works)
        likely = min(
            likely, test + (sure + left.share_restated * restatements) * usual / max(1, namings)
        )
    return Estimate(model.name, left.count, likely, most, pricing.source, len(seen))
