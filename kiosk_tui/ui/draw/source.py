"""Finding, in an entry's source, the text that was drawn of it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from kiosk_tui.ui.draw.entries import Entry, Prose
from kiosk_tui.ui.draw.lines import Margin, Overflow
from kiosk_tui.ui.draw.scroll import drawn
from kiosk_tui.ui.theme import Palette

REACH = 400  # characters of markup that may lie between two drawn words
_DISTINCT = 20  # text this long is looked for however far ahead it is


class Word(NamedTuple):
    row: int
    column: int  # in characters, not cells
    start: int  # in the source
    end: int


@lru_cache(maxsize=64)
def words(entry: Entry, width: int, palette: Palette) -> list[Word]:
    """Drawing keeps the order of words, so each is the next of its spelling."""
    source, found = entry.source, []
    at = entry.code()[0] if isinstance(entry, Prose) else 0
    for row, line in enumerate(drawn(entry, width, palette)):
        column = 0
        for text, _ in line:
            furthest = at
            if isinstance(text, Overflow):
                at = source.rfind("\n", 0, at) + 1
            elif len(text.strip()) >= _DISTINCT:
                at = max(at, source.find(text.strip(), at))
            for word in () if isinstance(text, Margin) else re.finditer(r"\S+", text):
                if (start := source.find(word[0], at, max(at, furthest) + len(word[0]) + REACH)) >= 0:
                    at = start + len(word[0])
                    found.append(Word(row, column + word.start(), start, at))
            at, column = max(at, furthest), column + len(text)
    return found


def offsets(found: list[Word], first: tuple[int, int], last: tuple[int, int]) -> list[int]:
    """Where in the source the characters from one row and column to another are, in order."""
    return sorted(
        word.start + step
        for word in found
        if first[0] <= word.row <= last[0]
        for step in range(word.end - word.start)
        if first <= (word.row, word.column + step) <= last
    )


def excerpt(entries: Sequence[Entry], start: int = 0, end: int | None = None) -> str:
    """From an offset in the first entry to one in the last. Code alone comes without its fences."""
    only_code = all(
        isinstance(entry, Prose) and entry.code()[0] and (entry.joined or not index)
        for index, entry in enumerate(entries)
    )
    text = ""
    for index, entry in enumerate(entries):
        low, high = 0, len(entry.source)
        if isinstance(entry, Prose) and (only_code or entry.joined):
            low, high = entry.code()[0], entry.code()[1] if only_code else high
        is_last = index == len(entries) - 1
        piece = entry.source[low if index else max(low, start) : end if is_last and end else high]
        gap = "\n" if index and entry.follows_closely(entries[index - 1]) else "\n\n"
        text += gap * bool(index) + piece.removesuffix("\n")
    return text
