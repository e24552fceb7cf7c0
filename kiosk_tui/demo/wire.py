"""JSON as the server reads, measures and refuses it."""

import hashlib
import json
import math
import re
from typing import Any, NoReturn

Json = dict[str, Any]

BYTES_PER_TOKEN = 2.5

_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")


class Refusal(Exception):
    """The real service would not take this request."""

    def __init__(self, message: str, status: int = 400, type: str = "invalid_request_error") -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.type = type


def parse(raw: bytes) -> Any:
    """A request body, held to the JSON standard where Python's parser is lenient."""
    try:
        value = json.loads(raw.decode(), parse_constant=_not_a_number)
        if _SURROGATE_ESCAPE.search(raw):
            json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise Refusal("The request body is not valid JSON: no low surrogate in string") from None
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The request body is not valid JSON: {error}") from None
    return value


def _not_a_number(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def encode(value: object, *, sort_keys: bool = False) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)
    return text.encode(errors="surrogatepass")


def tokens(value: object) -> int:
    return math.ceil(len(encode(value)) / BYTES_PER_TOKEN)


def fingerprint(value: object) -> str:
    """The same for equal values, whatever the order of their keys."""
    return hashlib.sha256(encode(value, sort_keys=True)).hexdigest()[:16]
