"""What a failed request means, and what the user can do about it."""

import re
from typing import TYPE_CHECKING, Literal

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.secrets import hide

if TYPE_CHECKING:
    import anthropic

Kind = Literal["transient", "overflow", "thinking", "media", "fatal"]

_TRANSIENT = {
    "rate_limit_error": "Rate limited",
    "overloaded_error": "The API is overloaded",
    "api_error": "The API had an internal error",
    "timeout_error": "The API timed out",
    "throttlingException": "Rate limited",
    "serviceUnavailableException": "Bedrock is overloaded",
    "internalServerException": "Bedrock had an internal error",
    "modelStreamErrorException": "Bedrock's stream broke",
    "modelTimeoutException": "Bedrock timed out",
}
_REPAIRABLE: dict[Kind, str] = {
    "overflow": "prompt is too long|input is too long|exceed context limit"
    "|exceeds the available context size|maximum context length",
    "thinking": "bound to a different conversation|invalid `signature`|cannot be modified",
    "media": r"\b(image|pdf|document)s?\b",
}
_NEXT_STEPS = {
    401: "Check ANTHROPIC_API_KEY, or store a key with /login.",
    402: "Check the plan and balance in the Claude Console.",
    403: "Check that this key may use this model.",
    404: "Check the model's name (--model) and ANTHROPIC_BASE_URL.",
}


class RequestFailed(KioskError):
    def __init__(self, text: str, kind: Kind, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(text)
        self.kind = kind
        self.status = status
        self.wait = wait  # seconds that the server asked for

    @property
    def window(self) -> int | None:
        """The size of the window, if a refusal for overflow names it."""
        named = re.search(r"> (\d+) maximum|context size \((\d+)|context length is (\d+)", str(self))
        return int(named[named.lastindex or 0]) if named else None

    @property
    def prompt(self) -> int | None:
        """The size of the prompt, likewise."""
        named = re.search(r"(\d+) tokens(?: >|\) exceeds)", str(self))
        return int(named[1]) if named else None


def classify(error: "anthropic.APIStatusError", next_steps: dict[int, str], secret: str) -> RequestFailed:
    """An error inside a stream has status 200, so its type counts as much as its status."""
    status, headers = error.status_code, error.response.headers
    said = str(error.api_message or error.message)
    said = hide(said.replace(secret, "[key]") if secret else said)[:1000]  # some gateways quote a refused key
    if "image input is not supported" in said:  # llama.cpp answers this with a 500, though no retry can help
        return RequestFailed("This model takes no images.", "media", status)
    transient = error.type in _TRANSIENT or status in (408, 409, 429) or status >= 500
    transient = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), transient)
    if transient and error.error_code != "enforced_spend_limit_reached":
        wait = _number(headers.get("retry-after-ms"), 0.001) or _number(headers.get("retry-after"), 1)
        cause = f"{_TRANSIENT.get(error.type or '', f'The server answered {status}')}: {said}".rstrip(": .")
        return RequestFailed(cause, "transient", status, wait)
    kind: Kind = "overflow" if status == 413 else "fatal"
    if status in (200, 400):
        kind = next((name for name, words in _REPAIRABLE.items() if re.search(words, said, re.I)), kind)
    step = (_NEXT_STEPS | next_steps).get(status, "")
    text = f"The server refused the request ({status}): {said.rstrip('.')}. {step}"
    return RequestFailed(text.strip(), kind, status)


def _number(text: str | None, scale: float) -> float | None:
    return float(text) * scale if text and re.fullmatch(r"\d+(\.\d+)?", text) else None
