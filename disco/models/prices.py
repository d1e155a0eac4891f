"""What a model's tokens cost: by the user's price, or by the list that genai-prices ships with."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from disco.models.interface import Usage
from disco.models.settings import Price


@dataclass(frozen=True)
class Pricing:
    """A way from tokens to US dollars.

    Attributes:
        source: Whose price it is, in words for the user.
    """

    source: str
    cost: Callable[[Usage], float]


FREE = Pricing("no charge, since it runs on your own machines", lambda _: 0.0)


def dollars(amount: float) -> str:
    """A small cost is never rounded to nothing."""
    return (
        f"${amount:.2g}"
        if 0.0001 <= amount < 0.0995
        else f"${amount:,.{6 if 0 < amount < 0.0001 else 2}f}"
    )


def _at(price: Price, usage: Usage) -> float:
    cached = price.input if price.cached_input is None else price.cached_input
    fresh = (usage.input_tokens - usage.cached_tokens) * price.input
    return (fresh + usage.cached_tokens * cached + usage.output_tokens * price.output) / 1e6


def own_price(price: Price) -> Pricing:
    return Pricing("your price", partial(_at, price))


def list_price(name: str, url: str, provider: str | None) -> Pricing | None:
    """That of the company at `url`, if the library knows the address, or else of `provider`.

    Nothing is fetched. A model that is listed with no price has none, and is not free.
    """
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    with suppress(LookupError):
        provider = get_snapshot().find_provider(None, None, url).id
    if not provider:
        return None

    listed = name.removeprefix("models/")  # As Gemini's own list of models spells it.

    def calculated(usage: Usage) -> Any:
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens,
            output_tokens=usage.output_tokens,
        )
        return genai_prices.calc_price(tokens, listed, provider_id=provider)

    try:
        sample = calculated(Usage(1000, 1000))
    except LookupError:
        return None
    if not (sample.input_price and sample.output_price):
        return None
    source = f"{sample.provider.name}'s list price for {sample.model.id}"
    return Pricing(
        f"{source}, from genai-prices {genai_prices.__version__}",
        lambda usage: float(calculated(usage).total_price),
    )
