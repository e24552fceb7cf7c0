"""Request bodies, held to the JSON standard where Python's parser is lenient."""

import contextlib
import json
import re
from bisect import bisect
from typing import Any, NoReturn

from kiosk_tui.demo.wire import Refusal


def _not_a_number(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


_DECODER = json.JSONDecoder(parse_constant=_not_a_number)
_MESSAGES = re.compile(r'"messages"\s*:\s*\[\s*(?=\{)')
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")


class BodyReader:
    """Parses only what is new: the messages that a body repeats from the last one are the same objects."""

    def __init__(self) -> None:
        self._text = ""
        self._ends: list[int] = []  # of each message in that text
        self._messages: list[Any] = []

    def read(self, raw: bytes) -> Any:
        try:
            return self._parse(raw.decode())
        except UnicodeEncodeError:
            raise Refusal("The request body is not valid JSON: no low surrogate in string") from None
        except (ValueError, RecursionError) as error:
            raise Refusal(f"The request body is not valid JSON: {error}") from None

    def _parse(self, text: str) -> Any:
        start = _first_message(text)
        if start is None:
            return _whole_characters(_DECODER.decode(text))
        kept = bisect(self._ends, False, key=lambda end: not text.startswith(self._text[:end]))
        ends, messages = self._ends[:kept], self._messages[:kept]
        at = start if not ends else _after_comma(text, ends[-1])
        while at is not None:
            message, end = _DECODER.raw_decode(text, at)
            messages.append(_whole_characters(message))
            ends.append(end)
            at = _after_comma(text, end)
        request = _whole_characters(_DECODER.decode(text[:start] + text[ends[-1] :]))
        self._text, self._ends, self._messages = text, ends, messages
        return request | {"messages": messages.copy()}


def _first_message(text: str) -> int | None:
    for match in _MESSAGES.finditer(text):
        with contextlib.suppress(ValueError):
            _DECODER.decode(text[: match.end()] + "]}")  # only at the top level does this close the body
            return match.end()
    return None


def _after_comma(text: str, at: int) -> int | None:
    comma = _COMMA.match(text, at)
    return comma.end() if comma else None


def _whole_characters(value: Any) -> Any:
    json.dumps(value, ensure_ascii=False).encode()  # a lone surrogate raises
    return value
