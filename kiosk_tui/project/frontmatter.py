"""The YAML block at the top of a Markdown file, read as its author meant it."""

import re
from dataclasses import dataclass, field
from itertools import accumulate

from kiosk_tui.contracts.text import Json
from kiosk_tui.project.disk import FileFault

MAX_CHARACTERS = 32_000
MAX_DEPTH = 40

_OPENING = re.compile(r"\s*-{3,}[ \t]*\n")
_CLOSING = re.compile(r"^[ \t]*-{3,}[ \t]*$\n?", re.MULTILINE)
_KEY = re.compile(r"([ \t]*)([A-Za-z_][\w-]*)[ \t]*:(.*)")
_COMMENT = re.compile(r"(?<!\S)#.*")
_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’"}
_BRACKETS = {"(": ")", "{": "}", "[": "]"}


@dataclass(frozen=True)
class Frontmatter:
    fields: Json = field(default_factory=dict)  # names are in lower case
    lines: dict[str, int] = field(default_factory=dict)

    def strings(self, name: str) -> list[str]:
        """A field that people write as a list or as one string with commas."""
        value = self.fields.get(name)
        found: list[str] = []
        try:
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict | list):
                    raise ValueError("it is not a list of text")
                if item is not None:
                    found += _split_commas(str(item))
        except ValueError as error:
            cause = f'"{name}" cannot be read: {error}. Write it as {name}: ["one", "two"].'
            raise FileFault(cause, self.lines.get(name, 1)) from error
        return found


def split(text: str) -> tuple[str, str]:
    """The frontmatter, if there is any, and the body. Blank lines before the first keep its line numbers."""
    opening = _OPENING.match(text)
    if not opening:
        return "", text
    start = opening[0].count("\n")
    closing = _CLOSING.search(text, opening.end())
    block = text[opening.end() : closing.start() if closing else None]
    if (
        closing
        and not block.strip()
        and _KEY.match(text, closing.end())
        and _CLOSING.search(text, closing.end())
    ):
        return split("\n" * start + text[opening.end() :])  # the opening line is doubled
    if closing and (not block.strip() or any(map(_KEY.match, block.split("\n")))):
        return "\n" * start + block, text[closing.end() :]
    if _KEY.match(block.lstrip()):
        raise FileFault("the frontmatter never ends. Add a line of --- after it.", start)
    if closing and re.match(r"\s*[\w-]+(?:\s*=|\s+[-\[\"'])", block):
        return "\n" * start + block, text[closing.end() :]  # a field that lacks its colon
    return "", text  # a horizontal rule


def parse(block: str) -> Frontmatter:
    """Strict YAML if it is that, else field by field."""
    if not block.strip():
        return Frontmatter()
    if len(block) > MAX_CHARACTERS:
        raise FileFault(f"the frontmatter is longer than {MAX_CHARACTERS:,} characters. Shorten it.")
    if max(accumulate((mark in "[{") - (mark in "]}") for mark in block)) > MAX_DEPTH:
        raise FileFault(f"the frontmatter nests over {MAX_DEPTH} brackets deep. Close or remove some.")
    entries, stray = _entries(block)
    fields = _strict(block)
    if fields is None:
        if stray:
            raise FileFault('this line of the frontmatter is not "name: value". Correct or remove it.', stray)
        fields = {name: _lenient(lines) for name, _, lines in entries}
    return Frontmatter(fields, {name: number for name, number, _ in entries})


def _strict(text: str) -> Json | None:
    import yaml

    try:
        value = yaml.safe_load(text)
    except Exception:  # besides its own errors, PyYAML lets out whatever a date or a tag raises
        return None
    return {str(name).lower(): item for name, item in value.items()} if isinstance(value, dict) else None


def _entries(block: str) -> tuple[list[tuple[str, int, list[str]]], int | None]:
    """Each top-level field's name, line number and lines, and the first line that belongs to none."""
    entries: list[tuple[str, int, list[str]]] = []
    margin: int | None = None
    stray = None
    for number, line in enumerate(block.replace("\xa0", " ").expandtabs(2).split("\n"), 1):
        key = _KEY.match(line)
        if key and (margin is None or len(key[1]) <= margin):
            margin = len(key[1])
            entries.append((key[2].lower(), number, [key[3].strip()]))
        elif entries and line[:1] in " -]":
            entries[-1][2].append(line)
        elif _COMMENT.sub("", line).strip():
            stray = stray or number
    return entries, stray


def _lenient(lines: list[str]) -> object:
    """One field's value: YAML if this field alone is valid, else a plain list or plain text."""
    alone = _strict("value: " + "\n".join(lines))
    if alone is not None:
        return alone["value"]
    parts = [part for line in lines if (part := _COMMENT.sub("", line).strip())]
    if all(part.startswith("- ") for part in parts):
        return [_unquoted(part[2:]) for part in parts]
    return " ".join(parts)


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and _QUOTES.get(text[0]) == text[-1] else text


def _split_commas(text: str) -> list[str]:
    """Split at the commas and line ends that stand outside brackets."""
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    parts, start = [], 0
    awaited: list[str] = []
    for index, character in enumerate(text + "\n"):
        if character in _BRACKETS:
            awaited.append(_BRACKETS[character])
        elif awaited and character == awaited[-1]:
            awaited.pop()
        elif character in ",\n" and not awaited:
            parts.append(_unquoted(text[start:index]))
            start = index + 1
    if awaited:
        raise ValueError(f"a closing {awaited[-1]} is missing")
    for part in parts:
        if part[:1] in _QUOTES or (part[-1:] in _QUOTES.values()):
            raise ValueError(f"{part} has a stray quotation mark")
    return [part for part in parts if part]
