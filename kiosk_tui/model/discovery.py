"""Asking a local server which model it serves and how large its window is."""

import asyncio
import contextlib
import os
from dataclasses import dataclass
from typing import Any

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.model.connection import NO_KEY, check_address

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
    check_address(url)
    return await asyncio.to_thread(_discover, url)


def _discover(url: str) -> Found:
    import anthropic

    # These may hold another server's secret, and the SDK adds them by itself.
    custom = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines()
    withheld = {line.partition(":")[0].strip(): anthropic.omit for line in custom}

    def first(routes: list[Any], kind: type) -> Any:
        for page, *steps in routes:
            with contextlib.suppress(anthropic.APIStatusError, LookupError, TypeError, ValueError):
                value: Any = sdk.get(page, cast_to=object, options={"headers": withheld})
                for step in steps:
                    value = value[step]
                if isinstance(value, kind):
                    return value
        return None

    try:
        with anthropic.Anthropic(api_key=NO_KEY, base_url=url, timeout=3, max_retries=0) as sdk:
            return Found(first(_MODEL, str), first(_WINDOW, int))
    except anthropic.APIConnectionError:
        raise KioskError(f"Nothing answers at {url}. Start the server, then try /login again.") from None
