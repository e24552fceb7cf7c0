"""The last line: the few keys that matter now."""

from collections.abc import Callable, Sequence

from kiosk_tui.ui.draw.lines import PLAIN, Line, fit, key_hints, width_of
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView


class Footer(LinesView):
    def __init__(self, palette: Palette) -> None:
        super().__init__(palette, "hints")
        self.supply: Callable[[], Sequence[tuple[str, str]]] = lambda: [("ctrl+c", "leave")]

    def draw(self, width: int, height: int) -> list[Line]:
        """Hints that do not fit are left out whole, but for the last, which leads to the others."""
        hints = [*self.supply()]
        while width_of(line := key_hints(self.palette, *hints)) >= width and len(hints) > 1:
            del hints[-2]
        return [fit([(" ", PLAIN), *line], width)]
