"""JSON as the server measures and refuses it."""

import hashlib
import json
import math
from typing import Any

Json = dict[str, Any]

BYTES_PER_TOKEN = 2.5


class Refusal(Exception):
    """The real service would not take this request."""

    def __init__(self, message: str, status: int = 400, type: str = "invalid_request_error") -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.type = type


def encode(value: object, *, sort_keys: bool = False) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)
    return text.encode(errors="surrogatepass")


def tokens(value: object) -> int:
    return math.ceil(len(encode(value)) / BYTES_PER_TOKEN)


def fingerprint(value: object) -> str:
    """The same for equal values, whatever the order of their keys."""
    return hashlib.sha256(encode(value, sort_keys=True)).hexdigest()[:16]
