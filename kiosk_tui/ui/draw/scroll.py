"""A view into a long list of entries that draws only those in sight."""

from collections.abc import Sequence
from functools import lru_cache

from kiosk_tui.ui.draw.entries import Entry
from kiosk_tui.ui.draw.lines import Line, key_hints
from kiosk_tui.ui.theme import Palette

Place = tuple[int, int]  # an entry, and a line in it

STEPS, PAGES = {"up": -1, "down": 1}, {"pageup": -1, "pagedown": 1}


class Scroll:
    """Its place is an entry, not a line of the whole, so nothing out of sight is ever measured."""

    def __init__(self, palette: Palette, follows: bool = False) -> None:
        self.entries: Sequence[Entry] = []
        self.top: Place | None = None if follows else (0, 0)  # None while it follows the end
        self.at_end = True
        self.rows: list[Place] = []  # of the lines in sight; the blank one above an entry is its row -1
        self.palette = palette
        self.width = self._height = 1
        self._follows = follows

    def show(self, entries: Sequence[Entry]) -> None:
        self.entries, self.top = entries, None if self._follows else (0, 0)

    def view(self, width: int, height: int) -> list[Line]:
        self.width, self._height = width, height
        index, skip = self._place()
        lines: list[Line] = []
        self.rows = []
        while len(lines) <= height and index < len(self.entries):
            more, first = self._lines(index)[skip : skip + height + 1 - len(lines)], skip - self._gap(index)
            self.rows += [(index, first + row) for row in range(min(len(more), height - len(lines)))]
            lines += more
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

    def press(self, key: str) -> bool:
        if key in PAGES:
            self.page(PAGES[key])
        return key in PAGES

    def more(self) -> Line:
        return [] if self.at_end else key_hints(self.palette, ("pagedown", "↓ there is more"))

    def hold(self) -> None:
        """Stop following the end."""
        self.top = self._place()

    def reveal(self, index: int, row: int, with_rest: bool = False) -> None:
        """Scroll no further than brings a row into sight, with a few around it or the rest of its entry."""
        row += self._gap(index)
        around = min(3, self._height // 4)
        last = len(self._lines(index)) if with_rest else row + around + 1
        lowest, highest = self._walk(index, row - around), self._walk(index, last - self._height)
        self.top = min(max(self._place(), highest), lowest, self._end())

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

    def _gap(self, index: int) -> bool:
        return index > 0 and not self.entries[index].follows_closely(self.entries[index - 1])

    def _lines(self, index: int) -> list[Line]:
        lines = drawn(self.entries[index], self.width, self.palette)
        return [[], *lines] if self._gap(index) else lines


@lru_cache(maxsize=256)
def drawn(entry: Entry, width: int, palette: Palette) -> list[Line]:
    return entry.draw(width, palette)
