"""The list above the draft: completions, earlier messages or the palette, and remarks on the draft."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events

from kiosk_tui.ui.draw.lines import PLAIN, Line, fit, pad, width_of
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

MAX_ROWS, MAX_NOTES = 8, 3
MAX_LABEL = 36  # cells, beside a description


class Suggestion(NamedTuple):
    label: str
    description: str
    take: Callable[[bool], object]  # given True by Enter, and False by Tab


class Suggestions(LinesView):
    def __init__(self, palette: Palette) -> None:
        super().__init__(palette, "suggestions")
        self.clicked: Callable[[], None] = lambda: None
        self._matches: Sequence[Suggestion] = ()
        self._notes: list[Line] = []
        self._index = self._first = self._room = self._most = 0
        self.crowded = False  # a prompt needs the room

    @property
    def selected(self) -> Suggestion | None:
        return self._matches[self._index] if self._matches else None

    def show(self, matches: Sequence[Suggestion], most: int = MAX_ROWS) -> None:
        if [match.label for match in matches] != [match.label for match in self._matches]:
            self._index = self._first = 0
        self._matches, self._most = matches, most
        self.remark(*self._notes)

    def remark(self, *notes: Line) -> None:
        self._notes = [note for note in notes if note][:MAX_NOTES]
        self.fit_height()

    def fit_height(self) -> None:
        rows = self.app.size.height
        self._room = min(len(self._matches), self._most, max(1, rows // 4 if self.crowded else rows - 10))
        first = max(self._first, self._index - self._room + 1)
        self._first = min(first, self._index, len(self._matches) - self._room)
        self.set_height(self._room + len(self._notes))

    def step(self, rows: int) -> None:
        """A single step wraps around."""
        if self._matches:
            index, number = self._index + rows, len(self._matches)
            self._index = index % number if abs(rows) == 1 else max(0, min(index, number - 1))
            self.fit_height()

    def scroll_lines(self, lines: int) -> None:
        self.step(lines)

    def point(self, click: events.Click) -> None:
        if click.y < self._room:
            self._index = self._first + click.y
            self.clicked()

    def draw(self, width: int, height: int) -> list[Line]:
        palette = self.palette
        widths = (width_of([(match.label, PLAIN)]) for match in self._matches if match.description)
        column = min(max(widths, default=0), MAX_LABEL, width // 3)
        lines = []
        for index, match in enumerate(self._matches[self._first : self._first + self._room], self._first):
            chosen = index == self._index
            label = [(match.label, palette.accent if chosen else PLAIN)]
            place = f" {index + 1}/{len(self._matches)} " * (chosen and len(self._matches) > self._room)
            spans = [
                (" ▸ " if chosen else "   ", palette.accent),
                *(fit(label, column) if match.description else label),
                (f"  {match.description}".rstrip(), palette.muted),
            ]
            line = [*fit(spans, width - len(place)), (place, palette.muted)]
            lines.append(pad(line, width, palette.on_surface if chosen else PLAIN))
        return lines + [fit([("   ", PLAIN), *note], width) for note in self._notes]
