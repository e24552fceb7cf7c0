"""The last line: the few keys that matter now. A click on one presses it."""

from collections.abc import Callable, Sequence

from textual import events

from kiosk_tui.ui.draw.lines import PLAIN, Line, fit, key_hints, width_of
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

_SHOWN = {"escape": "esc", "question_mark": "?", "shift+tab": "⇧tab", "up": "↑", "down": "↓"}
_PRESSED = {shown: key for key, shown in _SHOWN.items()}


def key_name(key: str) -> str:
    return _SHOWN.get(key, key)


class Footer(LinesView):
    def __init__(self, palette: Palette) -> None:
        super().__init__(palette, "hints")
        self.supply: Callable[[], Sequence[tuple[str, str]]] = lambda: [("ctrl+c", "leave")]
        self._ends: dict[str, int] = {}

    def draw(self, width: int, height: int) -> list[Line]:
        """Hints that do not fit are left out whole, but for the last, which leads to the others."""
        hints = [(key, key_hints(self.palette, (key_name(key), what))) for key, what in self.supply()]
        while len(hints) > 1 and sum(width_of(spans) + 3 for _, spans in hints) - 2 > width:
            del hints[-2]
        line: Line = []
        self._ends = {}
        for key, spans in hints:
            line += [("   " if line else " ", PLAIN), *spans]
            self._ends[key] = width_of(line)
        return [fit(line, width)]

    def on_click(self, event: events.Click) -> None:
        if key := next((key for key, end in self._ends.items() if event.x <= end), None):
            self.app.post_message(events.Key(_PRESSED.get(key, key), None))
