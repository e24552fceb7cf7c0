"""The one kind of widget that Kiosk draws with: a function from a size to lines."""

from collections.abc import Callable

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from kiosk_tui.ui.draw.lines import Line
from kiosk_tui.ui.theme import Palette

WHEEL_LINES = 3


class LinesView(Widget):
    """Redrawing repaints only the rows that changed, and asks for no layout."""

    ALLOW_SELECT = False

    def __init__(
        self, palette: Palette, id: str | None = None, draw: Callable[[int], Line] | None = None
    ) -> None:
        super().__init__(id=id)
        self.palette = palette
        self.auto_links = False
        self._draw_line = draw
        self._rows: list[Line] = []

    def draw(self, width: int, height: int) -> list[Line]:
        return [self._draw_line(width)] if self._draw_line else []

    def scroll_lines(self, lines: int) -> None:
        """The mouse wheel turned."""

    def redraw(self) -> None:
        width, height = self.size
        if not (width and height and self.display):
            return
        old, self._rows = self._rows, self.draw(width, height)
        changed = [y for y in range(height) if old[y : y + 1] != self._rows[y : y + 1]]
        if changed:
            self.refresh(Region(0, changed[0], width, changed[-1] - changed[0] + 1))

    def set_height(self, rows: int) -> None:
        if self.styles.height is None or self.styles.height.value != rows:
            self.styles.height = rows
        self.redraw()

    def render_line(self, y: int) -> Strip:
        base = self.palette.base
        line = self._rows[y] if y < len(self._rows) else []
        return Strip([Segment(text, base + style) for text, style in line if text])

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.scroll_lines(-WHEEL_LINES)
        self.redraw()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.scroll_lines(WHEEL_LINES)
        self.redraw()
