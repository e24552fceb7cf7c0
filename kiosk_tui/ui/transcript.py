"""The transcript pane: scrolling, moving by block, searching, unfolding and copying."""

from bisect import bisect_left
from collections.abc import Callable

from textual import events

from kiosk_tui.ui import clipboard
from kiosk_tui.ui.draw.entries import CallLine, Entry, Prose
from kiosk_tui.ui.draw.lines import PLAIN, Line, column_at, key_hints, pad, paint, spread, width_of
from kiosk_tui.ui.draw.scroll import Scroll
from kiosk_tui.ui.draw.source import excerpt, words
from kiosk_tui.ui.feed import Feed
from kiosk_tui.ui.search import Hit, Search
from kiosk_tui.ui.selection import Point, Selection
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

MEASURE = 140  # columns; longer lines are hard to read
NOTE_SECONDS = 4

_STEPS = {"up": -1, "k": -1, "down": 1, "j": 1, "shift+up": -1, "shift+down": 1}
_TURNS = {"ctrl+up": -1, "ctrl+down": 1}
_OLDER = {"enter": 1, "up": 1, "down": -1, "shift+enter": -1}


class Transcript(LinesView):
    def __init__(self, palette: Palette, keys: dict[str, str], tell: Callable[[str, float], None]) -> None:
        super().__init__(palette, "transcript")
        self.scroll = Scroll(palette, follows=True)
        self.cursor: int | None = None  # the first entry of the chosen block
        self._anchor = 0  # that of the other end, if several are chosen
        self._selection: Selection | None = None
        self._keys, self._tell = keys, tell
        self.show(Feed())

    @property
    def active(self) -> bool:
        """It wants the keys."""
        return self.search.typing or self.cursor is not None

    def show(self, feed: Feed) -> None:
        self.feed, self.cursor, self._selection = feed, None, None
        self.search: Search = Search(feed, lambda hit: self._go(feed, hit), self.redraw)
        self.scroll.show(feed)

    def find(self) -> None:
        if self.search.typing:
            self.search.step(1)
        self.cursor, self.search.typing = None, True

    def browse(self, index: int | None = None) -> None:
        """Choose a block: by default that of the current match, or else the last in sight."""
        if index is None:
            index = self.search.hit[0] if self.search.hit else max(self.scroll.rows, default=(0, 0))[0]
        if self.feed:
            self.search.typing = False
            self.cursor = self._anchor = self.feed.block(min(index, len(self.feed) - 1)).start
            if not any(row[0] in self._chosen() for row in self.scroll.rows[1:-1]):
                self.scroll.reveal(self.cursor, 0)

    def leave(self) -> None:
        self.cursor, self.search.typing = None, False
        self.search.set("")

    def press(self, key: str) -> bool:
        if not self.search.typing:
            return self.cursor is not None and self._press_on_block(key, self.cursor)
        if key in _OLDER:
            self.search.step(_OLDER[key])
        elif key == "tab":
            self.browse()
        elif key == "ctrl+c":
            self.leave()
        else:
            return False
        return True

    def scroll_lines(self, lines: int) -> None:
        self.scroll.move(lines)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1 and self.scroll.rows and "key" not in event.style.meta:
            self._selection = Selection(point := self._point(event), point)
            self.scroll.hold()
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._selection and self.app.mouse_captured is self:
            if beyond := min(event.y, 0) or max(event.y - self.size.height + 1, 0):
                self.scroll.move(beyond)
                self.redraw()
            self._selection.head = self._point(event)
            self.redraw()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        if self.app.mouse_captured is not self:
            return
        self.release_mouse()
        if (selection := self._selection) and selection.anchor != selection.head:
            self._copy(selection.source(self.scroll))
        elif selection:
            self._selection, (index, row, _) = None, selection.anchor
            if event.y == self.size.height - 1 and not (self.scroll.at_end or self.active):
                self.scroll.top = None
            elif event.y < len(self.scroll.rows) and row >= 0 and index < len(self.feed):
                self._toggle(index)
                if self.cursor is not None:
                    self.browse(index)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        self._allow_for_insertions()
        scroll, inner = self.scroll, min(width - 2, MEASURE)
        lines = scroll.view(inner, height - self.active)
        if not (self.active or self._selection):
            scroll.top = None if scroll.at_end else scroll.top
        elif lines:
            lines = [self._marked(line, *row) for line, row in zip(lines, scroll.rows, strict=True)]
        chosen = self._chosen()
        bars = [index in chosen and (index > chosen.start or row >= 0) for index, row in scroll.rows]
        lines = [
            [("▌", self.palette.accent) if bar else (" ", PLAIN), *line]
            for line, bar in zip(lines, bars, strict=True)
        ]
        if foot := self._foot(inner):
            lines = [
                *(lines + [[]] * height)[: height - 1],
                pad([(" ", PLAIN), *foot], inner + 1, self.palette.on_surface),
            ]
        return lines

    def _press_on_block(self, key: str, cursor: int) -> bool:
        feed, block = self.feed, self.feed.block(cursor)
        if key in _STEPS:
            anchor, index = self._anchor, block.stop if _STEPS[key] > 0 else max(block.start - 1, 0)
            self.browse(index)
            self.scroll.reveal(self.cursor or 0, 0)
            self._anchor = anchor if key.startswith("shift") else self._anchor
        elif key in _TURNS:
            self.browse(feed.prompt_from(cursor, _TURNS[key]))
        elif key in ("home", "end"):
            self.browse(0 if key == "home" else len(feed))
        elif key in ("enter", "space"):
            self._toggle(cursor)
        elif key in ("c", "y", "m"):
            entries = [feed.whole(feed[index]) for index in self._chosen()]
            self._copy(_copied(entries, message=key == "m"))
        elif key == "slash":
            self.find()
        elif key not in ("escape", *(self._keys[name] for name in ("page_up", "page_down", "find"))):
            self.leave()  # the user has gone back to typing
            return key == "ctrl+c"
        else:
            return False
        return True

    def _chosen(self) -> range:
        if self.cursor is None:
            return range(0)
        first, last = sorted((self.cursor, self._anchor))
        return range(first, self.feed.block(last).stop)

    def _toggle(self, index: int) -> None:
        self.scroll.hold()
        if self.feed.toggle(index):
            self.scroll.reveal(index, 0, with_rest=True)

    def _go(self, feed: Feed, hit: Hit) -> None:
        index, offset = hit
        if feed is self.feed and index < len(feed):
            feed.peeked = feed[index].fold
            found = words(feed[index], self.scroll.width, self.palette)
            nearest = min(
                found, key=lambda word: max(word.start - offset, offset - word.end + 1), default=None
            )
            self.scroll.reveal(index, nearest.row if nearest else 0)

    def _copy(self, text: str) -> None:
        selection = self._selection

        def forget() -> None:
            self._selection = None if self._selection is selection else self._selection
            self.redraw()

        async def send() -> None:
            note = await clipboard.copy(self.app, text) if text else "There is no text there to copy."
            self._tell(note, NOTE_SECONDS)
            self.set_timer(NOTE_SECONDS, forget)

        self.run_worker(send())

    def _point(self, event: events.MouseEvent) -> Point:
        y = max(0, min(event.y, len(self.scroll.rows) - 1))
        x = event.x - 1 if y == event.y else 0 if event.y < 0 else self.scroll.width
        return *self.scroll.rows[y], column_at(self._rows[y][1:], max(x, 0))

    def _allow_for_insertions(self) -> None:
        for index in self.feed.inserted:
            if (top := self.scroll.top) and index <= top[0]:
                self.scroll.top = (top[0] + 1, top[1])
            if self.cursor is not None:
                self.cursor += index <= self.cursor
                self._anchor += index <= self._anchor
        self.feed.inserted.clear()
        if self.cursor is not None and max(self.cursor, self._anchor) >= len(self.feed):
            self.cursor = self._anchor = len(self.feed) - 1
            self.cursor = self.cursor if self.feed else None

    def _marked(self, line: Line, index: int, row: int) -> Line:
        palette, entry = self.palette, self.feed[index]
        if pattern := self.search.pattern:
            found, source = words(entry, self.scroll.width, palette), entry.source
            reach = 2 * len(self.search.text) + 8
            for word in found[bisect_left(found, (row,)) : bisect_left(found, (row + 1,))]:
                shift = word.column - word.start
                for match in pattern.finditer(source, max(0, word.start - reach), word.end + reach):
                    current = (index, match.start()) == self.search.hit
                    style = palette.reverse + (palette.accent + palette.bold if current else palette.muted)
                    low, high = max(match.start(), word.start), min(match.end(), word.end)
                    line = paint(line, low + shift, high + shift, style)
        if self._selection and self._selection.anchor != self._selection.head:
            line = paint(line, *self._selection.columns(index, row), palette.reverse + palette["name"])
        return line

    def _foot(self, width: int) -> Line:
        palette = self.palette
        if self.search.typing:
            left = [*self.search.draw("Find: ", palette), (f" {self.search.tally}", palette.muted)]
            hints = key_hints(palette, ("↑↓", "match"), ("tab", "select"), ("esc", "close"))
            return spread(left, hints * (width_of(left + hints) < width), width)
        if self.cursor is not None:
            entry = self.feed[self.cursor]
            keys = [("enter", "fold" if entry.whole else "unfold")] * bool(entry.fold)
            if isinstance(entry, CallLine):
                keys += [("c", "copy result"), ("m", "command" if entry.tool == "Bash" else "target")]
            else:
                keys += [("c", "copy code" if entry.fenced else "copy"), ("m", "message")]
            return spread(
                key_hints(palette, ("↑↓", "block"), *keys, ("/", "find"), ("esc", "back")), [], width
            )
        if self.scroll.at_end:
            return []
        keys = [(self._keys["find"], "find"), (self._keys["browse"], "select")] * (width > 70)
        return spread([], key_hints(palette, *keys, (self._keys["bottom"], "↓ to the newest")), width)


def _copied(entries: list[Entry], message: bool) -> str:
    match entries:
        case [CallLine() as call]:
            return call.target if message else call.diff or call.output
        case [Prose() as prose, *_] if message and prose.message:
            return prose.message
    return excerpt(entries)
