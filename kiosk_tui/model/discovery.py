"""Asking a local server which model it serves and how large its window is."""

import asyncio
import contextlib
import os
from dataclasses import dataclass
from typing import Any

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.model.connection import NO_KEY, check_address

# A page, and the way through its JSON to the value. In a list, the way leads through the model's entry.
_MODEL = [("/v1/models", "data", "id")]
_WINDOW = [
    ("/props", "default_generation_settings", "n_ctx"),  # llama.cpp
    ("/api/ps", "models", "context_length"),  # Ollama
    ("/v1/models", "data", "max_model_len"),  # vLLM
    ("/v1/models", "data", "max_input_tokens"),  # LiteLLM
]


@dataclass(frozen=True)
class Found:
    model: str | None
    window: int | None


async def discover(url: str, model: str = "") -> Found:
    """About `model`, or else the first that the server lists."""
    check_address(url)
    return await asyncio.to_thread(_discover, url, model)


def _entry(entries: list[Any], model: str) -> Any:
    if not model:
        return entries[0]
    # Ollama has `name` for `id`, and adds a tag to it.
    named = {each["id" if "id" in each else "name"]: each for each in entries}
    return named.get(model) or named[f"{model}:latest"]


def _discover(url: str, model: str) -> Found:
    import anthropic

    # These may hold another server's secret, and the SDK adds them by itself.
    custom = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines()
    withheld = {line.partition(":")[0].strip(): anthropic.omit for line in custom}

    def first(routes: list[Any], kind: type) -> Any:
        for page, *steps in routes:
            with contextlib.suppress(anthropic.APIStatusError, LookupError, TypeError, ValueError):
                value: Any = sdk.get(page, cast_to=object, options={"headers": withheld})
                for step in steps:
                    value = (_entry(value, model) if isinstance(value, list) else value)[step]
                if value and isinstance(value, kind):
                    return value
        return None

    try:
        with anthropic.Anthropic(api_key=NO_KEY, base_url=url, timeout=3, max_retries=0) as sdk:
            return Found(first(_MODEL, str), first(_WINDOW, int))
    except anthropic.APIConnectionError:
        raise KioskError(f"Nothing answers at {url}. Start the server, then try /login again.") from None
