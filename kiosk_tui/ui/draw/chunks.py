"""Cutting Markdown, as it streams, into small pieces that can each be drawn alone and then frozen."""

import copy
import re
from typing import NamedTuple

SOFT_LINES, HARD_LINES = (
    40,
    120,
)  # a long block is cut at a blank line after the first, anywhere at the second

_FENCE = re.compile(r"(\s*(?:(?:[-+*]|\d+[.)])\s+)?)(`{3,}(?=[^`]*$)|~{3,})")
_ITEM = re.compile(r"([-+*]|\d{1,9}[.)])\s")


class Chunk(NamedTuple):
    source: str
    joined: bool  # it continues the last, with no blank line between


class Splitter:
    """The chunks depend only on the text, never on how it arrived."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial = ""
        self._joined = self._after_blank = False
        self._fence = ""  # the marker of the open fence
        self._nested = False  # it is inside a list

    def feed(self, text: str) -> list[Chunk]:
        """The chunks that this text completes."""
        *lines, self._partial = (self._partial + text).split("\n")
        return [chunk for line in lines for chunk in self._take(line.removesuffix("\r"))]

    def rest(self) -> list[Chunk]:
        """The chunks that would follow if the text ended here."""
        ending = copy.copy(self)
        ending._lines = list(self._lines)
        return [*ending.feed("\n" * bool(self._partial)), *ending._cut()]

    def _take(self, line: str) -> list[Chunk]:
        if self._fence:
            return self._take_code(line)
        if not line.strip():
            self._after_blank = bool(self._lines)
            return []
        fence = _FENCE.match(line) if "```" in line or "~~~" in line else None
        done = []
        if (self._after_blank and not line[0].isspace()) or (fence and not fence[1]):
            done = self._cut()
        elif self._lines and _ITEM.match(line) and _ITEM.match(self._lines[0]):
            done = self._cut(joined=True)
        elif len(self._lines) >= HARD_LINES:
            table_head = self._lines[:2] if re.fullmatch(r"[\s|:-]+", self._lines[1] or "x") else []
            done = self._cut(joined=not table_head)
            self._lines = table_head
        self._lines += ["", line] if self._after_blank and self._lines else [line]
        self._after_blank = False
        if fence:
            self._fence, self._nested = fence[2], bool(fence[1])
        return done

    def _take_code(self, line: str) -> list[Chunk]:
        done = []
        text = line.strip()
        if text.startswith(self._fence) and not text.strip(self._fence[0]):
            self._fence = ""
            self._lines.append(line)
            return [] if self._nested else self._cut()
        if not self._nested and len(self._lines) >= (HARD_LINES if text else SOFT_LINES):
            opening = self._lines[0]
            done = self._cut(joined=True)
            self._lines = [opening]
        self._lines.append(line)
        return done

    def _cut(self, joined: bool = False) -> list[Chunk]:
        if not self._lines:
            return []
        chunk = Chunk("\n".join(self._lines) + "\n", self._joined)
        self._lines, self._joined = [], joined
        return [chunk]


def split(text: str) -> list[Chunk]:
    splitter = Splitter()
    return splitter.feed(text + "\n" * (not text.endswith("\n"))) + splitter._cut()
