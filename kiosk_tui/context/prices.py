"""What tokens cost, from genai-prices."""

import contextlib
from functools import cache
from typing import Any

from kiosk_tui.context.usage import Tokens

# In the order of the fields of Tokens.
_UNITS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
SEARCH_DOLLARS = 0.01

Tiers = list[tuple[int, float]]  # (the prompt size above which it applies, dollars a million tokens)


def cost(model: str, tokens: Tokens, fast: bool = False) -> float | None:
    """US dollars, or None if the price is unknown. The first call imports the library, which is slow."""
    if (rates := _rates(model, fast)) is None:
        return None
    prompt = tokens.prompt
    prices = (next(price for above, price in tiers if prompt > above) for tiers in rates)
    *numbers, searches = tokens
    millionths = sum(number * price for number, price in zip(numbers, prices, strict=True))
    return millionths / 1e6 + searches * SEARCH_DOLLARS


def dollars(amount: float | None, places: int = 2) -> str:
    if amount is None:
        return "price unknown"
    least = 10.0**-places
    return f"<${least:.{places}f}" if 0 < amount < least / 2 else f"${amount:,.{places}f}"


@cache
def _rates(model: str, fast: bool) -> list[Tiers] | None:
    """The library takes 0.3 ms to price one reply, too long for thousands, so only its rates are used."""
    from genai_prices import Usage, calc_price

    context = {"speed": "fast"} if fast else None
    providers = ("anthropic", "aws", "google") if "claude" in model else ()
    for provider in providers:  # a cloud's own id has its price there
        with contextlib.suppress(LookupError):
            prices = calc_price(Usage(), model, provider_id=provider, price_context=context).model_price
            return [_tiers(getattr(prices, unit, None) or prices.input_mtok) for unit in _UNITS]
    return None


def _tiers(price: Any) -> Tiers:
    higher = [(tier.start, float(tier.price)) for tier in getattr(price, "tiers", [])]
    return [*sorted(higher, reverse=True), (-1, float(getattr(price, "base", price)))]
