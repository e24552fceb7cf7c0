"""The one kind of widget that Kiosk draws with: a function from a size to lines."""

from collections.abc import Callable

from rich.segment import Segment
from textual import events
from textual.cache import LRUCache
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from kiosk_tui.ui.draw.lines import Line
from kiosk_tui.ui.theme import Palette

WHEEL_LINES = 3
CACHED_LINES = 200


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
        self._width = 0
        self._strips: LRUCache[object, Strip] = LRUCache(CACHED_LINES)

    def draw(self, width: int, height: int) -> list[Line]:
        return [self._draw_line(width)] if self._draw_line else []

    def scroll_lines(self, lines: int) -> None:
        """The mouse wheel turned."""

    def point(self, click: events.Click) -> None:
        """A click on anything but the name of a key."""

    def click_hint(self, key: str, click: events.Click) -> None:
        if key != "escape" or click.chain == 1:  # the second would close or stop something else
            self.app.post_message(events.Key(key, None))

    def on_click(self, event: events.Click) -> None:
        if event.button == 1 and (key := event.style.meta.get("key")):
            self.click_hint(key, event)
        elif event.button == 1:
            self.point(event)
            self.redraw()

    def redraw(self) -> None:
        width, height = self.size
        if not (width and height and self.display):
            return
        old, self._rows = self._rows, self.draw(width, height)
        resized, self._width = width != self._width, width
        changed = [y for y in range(height) if resized or old[y : y + 1] != self._rows[y : y + 1]]
        if changed:
            self.refresh(Region(0, changed[0], width, changed[-1] - changed[0] + 1))

    def set_height(self, rows: int) -> None:
        if self.styles.height is None or self.styles.height.value != rows:
            self.styles.height = rows
        self.redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual's own path adds borders, padding and filters to each line, which costs most of a frame."""
        width, rows = self._width, self._rows
        strips = [self._strip(rows[y] if y < len(rows) else [], width) for y in crop.line_range]
        whole = crop.x == 0 and crop.width == width
        return (
            strips
            if whole
            else [strip.crop_extend(crop.x, crop.right, self.palette.base) for strip in strips]
        )

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.scroll_lines(-WHEEL_LINES)
        self.redraw()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.scroll_lines(WHEEL_LINES)
        self.redraw()

    def _strip(self, line: Line, width: int) -> Strip:
        """A line that has only moved keeps its strip, and with it the escape codes made for it."""
        if (strip := self._strips.get(key := (width, self.palette.name, *line))) is None:
            base = self.palette.base
            strip = Strip([Segment(text, base + style) for text, style in line if text]).adjust_cell_length(
                width, base
            )
            self._strips[key] = strip
        return strip
