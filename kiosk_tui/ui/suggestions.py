"""The commands that match what is being typed."""

import re
from typing import NamedTuple

from kiosk_tui.commands.registry import COMMANDS, all_commands
from kiosk_tui.ui.draw.lines import PLAIN, Line, fit, pad
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

MAX_ROWS = 8


class Suggestion(NamedTuple):
    name: str
    usage: str
    description: str


class Suggestions(LinesView):
    def __init__(self, palette: Palette) -> None:
        super().__init__(palette, "suggestions")
        self._matches: list[Suggestion] = []
        self._index = 0

    @property
    def selected(self) -> Suggestion | None:
        return self._matches[self._index] if self._matches else None

    def offer(self, draft: str, messages: dict[str, tuple[str, str]]) -> None:
        """`messages` are the skills and prompts, with their hints and descriptions."""
        matches = []
        if re.fullmatch(r"/[\w:-]*", draft):
            typed = draft[1:]
            known = messages | {
                name: (command.hint, command.description) for name, command in COMMANDS.items()
            }
            aliases = {name for command in all_commands() for name in command.names[1:]}
            names = [
                name
                for name in known
                if name.lower().startswith(typed.lower()) and (typed or name not in aliases)
            ]
            names.sort(key=lambda name: (name != typed, name in aliases, name not in COMMANDS, name))
            matches = [Suggestion(name, f"/{name} {known[name][0]}"[:44], known[name][1]) for name in names]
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
