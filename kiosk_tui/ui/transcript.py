"""The transcript pane."""

from kiosk_tui.ui.draw.lines import PLAIN, Line, key_hints, spread
from kiosk_tui.ui.draw.scroll import Scroll
from kiosk_tui.ui.feed import Feed
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

MEASURE = 140  # columns; longer lines are hard to read


class Transcript(LinesView):
    def __init__(self, palette: Palette) -> None:
        super().__init__(palette, "transcript")
        self.scroll = Scroll(palette, follows=True)
        self.show(Feed())

    def show(self, feed: Feed) -> None:
        self._feed = feed
        self.scroll.show(feed)

    def scroll_lines(self, lines: int) -> None:
        self.scroll.move(lines)

    def draw(self, width: int, height: int) -> list[Line]:
        for index in self._feed.inserted:
            if (top := self.scroll.top) and index <= top[0]:
                self.scroll.top = (top[0] + 1, top[1])
        self._feed.inserted.clear()
        inner = min(width - 2, MEASURE)
        lines = self.scroll.view(inner, height)
        if not self.scroll.at_end:
            lines[-1] = spread([], key_hints(self.palette, ("↓ ctrl+end", "to the newest")), inner)
        return [[(" ", PLAIN), *line] for line in lines]
