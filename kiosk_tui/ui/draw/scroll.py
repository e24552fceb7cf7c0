"""A view into a long list of entries that draws only those in sight."""

from collections.abc import Sequence
from functools import lru_cache

from kiosk_tui.ui.draw.entries import Entry
from kiosk_tui.ui.draw.lines import Line
from kiosk_tui.ui.theme import Palette

Place = tuple[int, int]  # an entry, and a line in it


class Scroll:
    """Its place is an entry, not a line of the whole, so nothing out of sight is ever measured."""

    def __init__(self, palette: Palette, follows: bool = False) -> None:
        self.entries: Sequence[Entry] = []
        self.top: Place | None = None if follows else (0, 0)  # None while it follows the end
        self.at_end = True
        self._follows = follows
        self._palette = palette
        self._width = self._height = 1

    def show(self, entries: Sequence[Entry]) -> None:
        self.entries, self.top = entries, None if self._follows else (0, 0)

    def view(self, width: int, height: int) -> list[Line]:
        self._width, self._height = width, height
        index, skip = self._place()
        lines: list[Line] = []
        while len(lines) <= height and index < len(self.entries):
            lines += self._lines(index)[skip : skip + height + 1]
            index, skip = index + 1, 0
        self.at_end = len(lines) <= height
        return lines[:height]

    def move(self, lines: int) -> None:
        index, offset = self._place()
        place = self._walk(index, offset + lines)
        end = self._end()
        self.top = place if place < end else None if self._follows else end

    def page(self, direction: int) -> None:
        self.move(direction * max(1, self._height - 2))

    def _place(self) -> Place:
        if self.top is None or self.top[0] >= len(self.entries):
            return self._end()
        return self.top[0], max(0, min(self.top[1], len(self._lines(self.top[0])) - 1))

    def _end(self) -> Place:
        return self._walk(len(self.entries), -self._height)

    def _walk(self, index: int, offset: int) -> Place:
        while offset < 0 and index > 0:
            index -= 1
            offset += len(self._lines(index))
        while index < len(self.entries) and offset >= (size := len(self._lines(index))):
            index, offset = index + 1, offset - size
        return index, max(offset, 0)

    def _lines(self, index: int) -> list[Line]:
        entry = self.entries[index]
        spaced = index > 0 and not entry.follows_closely(self.entries[index - 1])
        return _drawn(entry, spaced, self._width, self._palette)


@lru_cache(maxsize=256)
def _drawn(entry: Entry, spaced: bool, width: int, palette: Palette) -> list[Line]:
    return [[], *entry.draw(width, palette)] if spaced else entry.draw(width, palette)
