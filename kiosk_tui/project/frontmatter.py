"""The YAML block at the top of a Markdown file, read as its author meant it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from kiosk_tui.contracts.text import Json
from kiosk_tui.project.disk import FileFault
from kiosk_tui.project.files import as_list

MAX_CHARACTERS = 32_000
MAX_DEPTH = 40
MAX_ALIASES = 12  # each can multiply the size of a value

_OPENING = re.compile(r"\s*-{3,}[ \t]*\n")
_CLOSING = re.compile(r"^[ \t]*-{3,}[ \t]*$\n?", re.MULTILINE)
_KEY = re.compile(r"([ \t]*)([A-Za-z_][\w-]*)[ \t]*:(.*)")
_COMMENT = re.compile(r"(?<!\S)#.*")
_SCALAR = re.compile(r""""([^"\\]*)"|'([^']*)'|(?!(?i:null)$)([\w<.$/(](?:[^#]++|(?<=\S)#|#\d)*+)""")
_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’"}
_BRACKETS = {"(": ")", "{": "}", "[": "]"}


@dataclass(frozen=True)
class Frontmatter:
    """Names are in lower case. Simple values are read without YAML, which is slow to import and to run."""

    block: str = ""
    written: dict[str, list[str]] = field(default_factory=dict)  # each field's lines
    lines: dict[str, int] = field(default_factory=dict)

    @cached_property
    def fields(self) -> Json:
        """Strict YAML if it is that, else field by field."""
        strict = _strict(self.block) if self.block else None
        return strict or {name: _lenient(lines) for name, lines in self.written.items()}

    def value(self, name: str) -> object:
        if name not in self.lines:
            return None
        return (name in self.written and _simple(self.written[name])) or self.fields.get(name)

    def text(self, name: str) -> str:
        """A field that is meant as text, even where YAML sees a list or a number."""
        value = self.value(name)
        if value is not None and not isinstance(value, str) and name in self.written:
            value = " ".join(_COMMENT.sub("", line) for line in self.written[name])
        return "" if value is None else " ".join(str(value).split())

    def strings(self, name: str) -> list[str]:
        """A field that people write as a list or as one string with commas."""
        found: list[str] = []
        try:
            for item in as_list(self.value(name)):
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
    after = closing.end() if closing and not block.strip() else None
    if after and _KEY.match(text, after) and _CLOSING.search(text, after):
        return split("\n" * start + text[opening.end() :])  # the opening line is doubled
    if closing and (not block.strip() or any(map(_KEY.match, block.split("\n")))):
        return "\n" * start + block, text[closing.end() :]
    if _KEY.match(block.lstrip()):
        raise FileFault("the frontmatter never ends. Add a line of --- after it.", start)
    if closing and re.match(r"\s*[\w-]+(?:\s*=|\s+[-\[\"'])", block):
        return "\n" * start + block, text[closing.end() :]  # a field that lacks its colon
    return "", text  # a horizontal rule


def parse(block: str, is_field: Callable[[str], bool] | None = None) -> Frontmatter:
    """Given `is_field`, a description may run on, unindented, until a line starts with a field's name."""
    if not block.strip():
        return Frontmatter()
    if len(block) > MAX_CHARACTERS:
        raise FileFault(f"the frontmatter is longer than {MAX_CHARACTERS:,} characters. Shorten it.")
    depths = accumulate(1 if mark in "[{" else -1 for mark in re.findall(r"[][{}]", block))
    if max(depths, default=0) > MAX_DEPTH:
        raise FileFault(f"the frontmatter nests over {MAX_DEPTH} brackets deep. Close or remove some.")
    anchors = set(re.findall(r"&([\w-]+)", block))
    if anchors and sum(name in anchors for name in re.findall(r"\*([\w-]+)", block)) > MAX_ALIASES:
        raise FileFault(f"the frontmatter has over {MAX_ALIASES} YAML aliases. Write their values out.")
    written, lines, stray = _entries(block)
    if stray and (fields := _strict(block)):
        return Frontmatter(block, {}, {name: lines.get(name, 1) for name in fields})
    if stray and is_field:
        written, lines, stray = _entries(block, is_field)
    if stray:
        raise FileFault('this line of the frontmatter is not "name: value". Correct or remove it.', stray)
    return Frontmatter(block, written, lines)


def _strict(text: str) -> Json | None:
    import yaml

    # The C loader is ten times as fast, but deep nesting overflows its stack.
    fast = yaml.__with_libyaml__ and sum(map(text.count, "[{-?:")) < 500
    try:
        value = yaml.load(text, yaml.CSafeLoader if fast else yaml.SafeLoader)
        repr(value)  # Python refuses to print a number of thousands of digits
    except Exception:  # besides its own errors, PyYAML lets out whatever a date or a tag raises
        return None
    return {str(name).lower(): item for name, item in value.items()} if isinstance(value, dict) else None


def _entries(
    block: str, is_field: Callable[[str], bool] | None = None
) -> tuple[dict[str, list[str]], dict[str, int], int | None]:
    """Each top-level field's lines and line number, and the first line that belongs to none."""
    written: dict[str, list[str]] = {}
    numbers: dict[str, int] = {}
    name, margin, stray = "", len(block), None
    for number, line in enumerate(block.replace("\xa0", " ").expandtabs(2).split("\n"), 1):
        key = _KEY.match(line)
        if is_field and name == "description" and not is_field(re.split(r"[^\w-]", line[margin:])[0]):
            written[name].append(line)
        elif key and len(key[1]) <= margin:
            name, margin = key[2].lower(), len(key[1])
            written[name], numbers[name] = [key[3].strip()], number
        elif name and line[:1] in " -]":
            written[name].append(line)
        elif _COMMENT.sub("", line).strip():
            stray = stray or number
    return written, numbers, stray


def _simple(lines: list[str]) -> str | list[str] | None:
    """Text or a list of text, if it holds no comment, escape or nesting."""
    first, rest = lines[0], [text for line in lines[1:] if (text := line.strip())]
    if first in (">", ">-", "|", "|-"):
        return (" " if first[0] == ">" else "\n").join(rest)
    if not first and all(line.startswith("- ") for line in rest):
        items = [line[2:] for line in rest]
    elif first.startswith("[") and first.endswith("]") and not rest:
        if not re.search("[\"'#]|: ", first):
            return first  # YAML would split `[Bash(a, b)]` and `[{a,b}/*.py]` at every comma
        items = first[1:-1].split(",")
    else:
        return _scalar(" ".join([first, *rest])) if first else None
    found = [value for item in items if ": " not in item and (value := _scalar(item.strip()))]
    return found if len(found) == len(items) else None


def _scalar(text: str) -> str | None:
    match = _SCALAR.fullmatch(text)
    return match[1] or match[2] or match[3] if match else None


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
    for mark in re.finditer(r"[][(){},\n]", text + "\n"):
        index, character = mark.start(), mark[0]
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
