"""The commands that match what is being typed."""

import re

from kiosk_tui.commands.registry import Command, all_commands
from kiosk_tui.ui.draw.lines import PLAIN, Line, fit, pad
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

MAX_ROWS = 8


class Suggestions(LinesView):
    def __init__(self, palette: Palette) -> None:
        super().__init__(palette, "suggestions")
        self._matches: list[Command] = []
        self._index = 0

    @property
    def selected(self) -> Command | None:
        return self._matches[self._index] if self._matches else None

    def offer(self, draft: str) -> None:
        typed = draft[1:].lower() if re.fullmatch(r"/[\w:-]*", draft) else None
        matches = (
            [] if typed is None else [c for c in all_commands() if any(n.startswith(typed) for n in c.names)]
        )
        matches.sort(
            key=lambda command: (typed not in command.names, not command.names[0].startswith(typed or ""))
        )
        if matches != self._matches:
            self._matches, self._index = matches, 0
            self.set_height(min(len(matches), MAX_ROWS))

    def step(self, direction: int) -> None:
        self._index = (self._index + direction) % len(self._matches)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        palette = self.palette
        first = max(0, self._index - height + 1)
        column = max((len(command.usage) for command in self._matches), default=0) + 2
        lines = []
        for command in self._matches[first : first + height]:
            chosen = command is self.selected
            spans = [
                (" ▸ " if chosen else "   ", palette.accent),
                (command.usage.ljust(column), palette.accent if chosen else PLAIN),
                (command.description, palette.muted),
            ]
            lines.append(
                [
                    (" ", PLAIN),
                    *pad(fit(spans, width - 2), width - 2, palette.on_surface if chosen else PLAIN),
                ]
            )
        return lines
