"""Shell words: quotes, variables, braces, tildes and globs.

The grammar's own idea of a word differs from bash's in many small ways, so words are read here, from the
source. Anything that is not recognised raises `Unclear`.
"""

import os
import re
from fnmatch import fnmatchcase
from math import prod
from pathlib import Path
from typing import NamedTuple, Protocol

from kiosk_tui.permissions.parts import Span, Unclear, Word, entries, locate
from kiosk_tui.permissions.patterns import expand_braces
from kiosk_tui.permissions.tables import PUBLIC_VARIABLES

MAX_EXPANSION = 2_000  # words that one word may become
MAX_PATTERN = 500  # characters in such a word
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=", re.ASCII)

_JOIN = r"(?<=[ \t])\\\n|\\\n(?=[ \t])"  # elsewhere a continued line could join two tokens
_EXPANSIONS = r"""
    (?P<quote>") | (?P<pwd>\$\(pwd\)) | (?P<code>\$\((?!\() | `)
  | \$(?P<name>[A-Za-z_]\w* | [\d?#$!@*-]) | \$\{(?P<braced>[A-Za-z_]\w*)\}
  | \$\{\#?(?P<derived>[A-Za-z_]\w*) (?:(?::?-|[%\#/])[\w./*%\# -]*)? \}
  | (?P<sum>\$\(\([\d\ +*/%-]*\)\)) | (?P<computed>\$\{[^{}()`'"\\]*\} | \$\(\([^{}()`'"\\]*\)\))
"""
_BARE = re.compile(
    r"""(?P<text>[^\ \t\n'"\\$`;&|<>()]+) | '(?P<literal>[^']*)' | \\(?P<escaped>[^\n])
      | \$'(?P<ansi>(?:[^'\\]|\\.)*)' | (?P<pipe>[<>]\() | (?P<dollar>\$(?=[\ \t/]|\Z)) |"""
    + _EXPANSIONS,
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_QUOTED = re.compile(
    r"""(?P<literal>[^"\\$`]+) | \\(?P<escaped>["\\$`]) | (?P<join>(?<=[\ \t])\\\n)
      | (?P<dollar>\\(?!\n) | \$(?![\w{(\[@*\#?$!-]|\\\n)) |"""
    + _EXPANSIONS,
    re.VERBOSE | re.ASCII,
)
_SPECIAL = re.compile(r"[*?[{~]")
_JOINED_NAME = re.compile(r"\$\w+[{,}]")  # braces expand first, so `$a{b,c}` reads `$ab`
_BLANK = re.compile(rf"(?:[ \t]|{_JOIN})*")
_BLANK_IN_TEST = re.compile(rf"(?:[ \t()]|&&|\|\||[<>](?!\()|{_JOIN})*")
# Quoted characters travel as lone surrogates, which no command holds, so that they expand to nothing else.
_HIDE = {ord(char): 0xD800 + ord(char) for char in "*?[]{},~"}
_SHOW = {hidden: shown for shown, hidden in _HIDE.items()}
_FOR_FNMATCH = _SHOW | {_HIDE[ord(char)]: f"[{char}]" for char in "*?["}
_EMPTY = "\ud800"  # stands for `""`, which is a word although it holds nothing
_SHOW_ALL = _SHOW | {ord(_EMPTY): None}


class State(NamedTuple):
    """What the shell knows at one point of a command. None is a value known only when it runs."""

    cwd: Path | None
    variables: frozenset[tuple[str, str | None]]

    def assign(self, name: str, value: str | None) -> "State":
        return State(self.cwd, frozenset((dict(self.variables) | {name: value}).items()))


class Host(Protocol):
    def substitute(self, opener: Span, state: State) -> int:
        """Analyse the code that opens there, and return the position after it."""

    def spend(self, words: int) -> None:
        """Count work done. Raises Unclear once there has been too much."""


class Reader:
    def __init__(self, source: str, state: State, host: Host) -> None:
        self._source, self._state, self._host = source, state, host
        self.secret = ""  # a variable from the environment that the words read
        self.computed: list[Span] = []  # expansions that can run code held in a variable

    def words(self, start: int, end: int, *, assigns: bool = False, in_test: bool = False) -> list[Word]:
        words = []
        blank = _BLANK_IN_TEST if in_test else _BLANK
        while (gap := blank.match(self._source, start, end)) and gap.end() < end:
            text, start = self._scan(gap.end(), end)
            raw = self._source[gap.end() : start]
            if not raw or raw.startswith("#"):
                raise Unclear
            assigns = assigns and bool(ASSIGNMENT.match(raw) or raw == "export")
            for value, globbed in self._expand(text, raw, assigns=assigns):
                self._host.spend(1)
                words.append(Word(value, raw, (gap.end(), start), globbed))
        return words

    def document(self, start: int, end: int) -> str | None:
        """The body of a here-document whose marker is not quoted."""
        text, stop = self._scan(start, end, in_document=True)
        if stop < end:
            raise Unclear
        return text and text.translate(_SHOW_ALL)

    def _scan(self, at: int, end: int, *, in_document: bool = False) -> tuple[str | None, int]:
        pieces: list[str | None] = []
        quoted = in_document
        while token := (_QUOTED if quoted else _BARE).match(self._source, at, end):
            kind, at = str(token.lastgroup), token.end()
            text: str | None = token[kind]
            if kind == "quote" and not in_document:
                quoted, text = not quoted, ""
            elif kind in ("code", "pipe"):
                at = self._host.substitute(token.span(), self._state)
                text = None if kind == "code" else "/dev/null"
            elif kind in ("name", "braced", "derived", "pwd"):
                text = self._variable("PWD" if kind == "pwd" else token[kind])
                is_split = not quoted and not re.fullmatch(r"[^\s*?[\\]+", text or "")
                text = None if is_split or kind == "derived" else text
            elif kind in ("sum", "computed", "join"):
                self.computed += [token.span()] if kind == "computed" else []
                text = "" if kind == "join" else None
            elif kind == "ansi":
                is_plain = re.fullmatch(r"(?:[ -\[\]-~]|\\[nrt\\']|\\x[2-7][\da-f])*", token[kind])
                text = token[kind].encode().decode("unicode_escape") if is_plain else None
            pieces.append(text if text is None or kind == "text" else text.translate(_HIDE) or _EMPTY)
        if quoted != in_document or at > end:
            raise Unclear
        return None if None in pieces else "".join(filter(None, pieces)), at

    def _variable(self, name: str) -> str | None:
        variables = dict(self._state.variables)
        if name in variables:
            return variables[name]
        if name == "PWD":
            return str(self._state.cwd) if self._state.cwd else None
        if name.isidentifier() and name not in PUBLIC_VARIABLES:
            self.secret = name
        return None

    def _expand(self, text: str | None, raw: str, *, assigns: bool) -> list[tuple[str | None, bool]]:
        if text and not _SPECIAL.search(text):
            return [(text.translate(_SHOW_ALL), False)]
        if text and len(text) > MAX_PATTERN:
            text = None
        choices = None if text is None else [text] if assigns else _braces(text, raw)
        if choices is None and _JOINED_NAME.search(raw):
            self.secret = self.secret or "…"
        values: list[tuple[str | None, bool]] = []
        for choice in choices or ():
            path = self._tilde(choice)
            matches = [] if assigns or path is None else self._glob(path)
            if path is None or matches is None or len(values) > MAX_EXPANSION:
                return [(None, False)]
            if matches:
                values += [(match, True) for match in matches]
            elif path:
                values.append((path.translate(_SHOW_ALL), False))
        return values or [(None, False)]

    def _tilde(self, text: str) -> str | None:
        name = ASSIGNMENT.match(text)
        before, rest = (name[0], text[name.end() :]) if name else ("", text)
        if name and ":~" in rest:
            return None
        if not rest.startswith("~"):
            return text
        home = self._variable("HOME")
        return before + home.translate(_HIDE) + rest[1:] if home and rest[:2] in ("~", "~/") else None

    def _glob(self, text: str) -> list[str] | None:
        """None if the matches cannot be known, or could pass for flags."""
        if not re.search(r"[*?]|\[.*\]", text, re.DOTALL):
            return []
        paths = [""]
        for index, name in enumerate(text.replace(_EMPTY, "").split("/")):
            paths = [f"{path}/" for path in paths] if index else paths
            if not re.search(r"[*?]|\[.*\]", name, re.DOTALL):
                paths = [path + name.translate(_SHOW) for path in paths]
                continue
            pattern = name.translate(_FOR_FNMATCH)
            # Ranges depend on the locale, and older shells let `.*` match `..`.
            is_odd = "[" in re.sub(r"\[\w+\]|\[0-9\]", "", name, flags=re.ASCII)
            if is_odd or (name[0] == "." and fnmatchcase("..", pattern)) or not locate(text, self._state.cwd):
                return None
            found = [(path, e.name) for path in paths for e in entries(Path(self._state.cwd or "/", path))]
            self._host.spend(len(paths) + len(found) // 20)
            paths = [
                path + entry
                for path, entry in found
                if (entry[0] != "." or name[0] == ".") and fnmatchcase(entry, pattern)
            ]
            if len(paths) > MAX_EXPANSION:
                return None
        paths = sorted(path for path in paths if os.path.lexists(os.path.join(self._state.cwd or "/", path)))
        return None if any(path.startswith("-") for path in paths) else paths


def _braces(text: str, raw: str) -> list[str] | None:
    """Only flat lists and short ranges of numbers are worked out."""
    if "{" not in text:
        return [text]
    text = re.sub(r"\{(0|[1-9]\d?)\.\.([1-9]\d?)\}", _range, text, flags=re.ASCII)
    groups = re.findall(r"\{[^{}]*\}", text)
    if not re.search(r"\{(?>.*?(,|\.\.)).*\}", text, re.DOTALL):
        return [text]
    is_flat = not re.search("[{}]", re.sub(r"\{[^{}]*\}", "", text))
    if not is_flat or _JOINED_NAME.search(raw) or any(".." in group and "," not in group for group in groups):
        return None
    return expand_braces(text) if prod(group.count(",") + 1 for group in groups) <= MAX_EXPANSION else None


def _range(match: re.Match[str]) -> str:
    numbers = range(int(match[1]), int(match[2]) + 1)
    return "{" + ",".join(map(str, numbers)) + "}" if len(numbers) > 1 else match[0]
