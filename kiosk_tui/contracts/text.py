"""Text on its way in from files and out to the model or the screen."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])")
# Controls other than tab and newline, and what reorders or hides text.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)


def decode(data: bytes) -> str:
    """Text from UTF-8, UTF-16 or UTF-32, without its BOM. Other bytes become U+FFFD."""
    return data.decode(json.detect_encoding(data), "replace")


def to_json(value: object) -> bytes:
    """Compact JSON that is always valid UTF-8: a lone surrogate becomes U+FFFD."""
    text = _compact(value)
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def strip_escapes(text: str) -> str:
    """Command output without its colour and cursor sequences."""
    return _ESCAPE_SEQUENCE.sub("", text)


def visible(text: str) -> str:
    """Text that a terminal can only draw: controls and bidirectional marks are spelled out."""
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def count(number: int, noun: str, plural: str = "") -> str:
    """`1 file`, `2 files`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def thousands(tokens: int) -> str:
    """`85`, `0.4k`, `61.2k`, `200k`, `1M`."""
    if tokens < 100:
        return str(tokens)
    value, unit = (tokens / 1e6, "M") if tokens >= 999_950 else (tokens / 1e3, "k")
    return f"{value:.1f}".removesuffix(".0") + unit


def short_path(path: Path, root: Path) -> str:
    """A path as people write it: from the project, else from home, else in full."""
    if path.is_relative_to(root):
        return str(path.relative_to(root))
    home = Path.home()
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)


@cache
def prompt(name: str) -> str:
    """One of the Markdown files in `kiosk_tui/prompts`."""
    return (Path(__file__).parent.parent / "prompts" / f"{name}.md").read_text("utf-8").strip()


def elapsed(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"
