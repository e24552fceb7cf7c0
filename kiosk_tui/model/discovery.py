"""Asking a local server which model it serves and how large its window is."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Any

from kiosk_tui.contracts.errors import KioskError

# A page, and the way through its JSON to the value.
_MODEL = [("/v1/models", "data", 0, "id")]
_WINDOW = [
    ("/props", "default_generation_settings", "n_ctx"),  # llama.cpp
    ("/api/ps", "models", 0, "context_length"),  # Ollama
    ("/v1/models", "data", 0, "max_model_len"),  # vLLM
    ("/v1/models", "data", 0, "max_input_tokens"),  # LiteLLM
]


@dataclass(frozen=True)
class Found:
    model: str | None
    window: int | None


async def discover(url: str) -> Found:
    return await asyncio.to_thread(_discover, url)


def _discover(url: str) -> Found:
    import anthropic

    def first(routes: list[Any], kind: type) -> Any:
        for page, *steps in routes:
            with contextlib.suppress(anthropic.APIStatusError, LookupError, TypeError, ValueError):
                value: Any = sdk.get(page, cast_to=object)
                for step in steps:
                    value = value[step]
                if isinstance(value, kind):
                    return value
        return None

    try:
        with anthropic.Anthropic(api_key="none", base_url=url, timeout=3, max_retries=0) as sdk:
            return Found(first(_MODEL, str), first(_WINDOW, int))
    except anthropic.APIConnectionError:
        raise KioskError(f"Nothing answers at {url}. Start the server, then try /login again.") from None
