"""The tool-call log: every call, and for one of them exactly what went in and came out."""

import re
from collections import deque
from collections.abc import Callable, Iterator

from textual import events

from kiosk_tui.contracts.text import count, thousands
from kiosk_tui.ui.draft import Draft
from kiosk_tui.ui.draw.entries import MARKS, CallLine, Diff, Entry, Heading, titled
from kiosk_tui.ui.draw.lines import PLAIN, Line, around, box, fit, key_hints, pad, rule, wrap
from kiosk_tui.ui.draw.scroll import STEPS, Scroll
from kiosk_tui.ui.feed import Feed, LogRow
from kiosk_tui.ui.query import Query
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

_STATUSES = ("ok", "error", "denied", "held", "interrupted", "running")


class ToolLog(LinesView):
    def __init__(self, palette: Palette, jump: Callable[[LogRow], None], draft: Draft, keys: dict[str, str]):
        super().__init__(palette, "log")
        self.filter = Query(self._scan, self.redraw)
        self._jump, self._draft, self._keys = jump, draft, keys
        self._detail = Scroll(palette)
        self._listed: list[LogRow] = []
        self.show(Feed())

    def show(self, feed: Feed) -> None:
        self._feed = feed
        self._detail_of: object = None
        self.reset()

    def reset(self) -> None:
        self.selected: LogRow | None = None  # None follows the newest
        self.filter.typing = False
        self.filter.set("")

    def press(self, key: str) -> bool:
        rows = self._matching()
        if key in STEPS and rows:
            index = max(0, self._index(rows) + STEPS[key])
            self.selected = rows[index] if index < len(rows) - 1 else None
        elif key in ("escape", "ctrl+c") and self.filter.typing:
            self.reset()
        elif key == "enter" and (self.filter.typing or not self._draft.text.strip()):
            if rows:
                self._jump(rows[self._index(rows)])
        else:
            return self._detail.press(key)
        return True

    def scroll_lines(self, lines: int) -> None:
        self._detail.move(lines)

    def point(self, click: events.Click) -> None:
        if click.chain > 1 and self.selected and 0 < click.y <= len(self._listed):
            self._jump(self.selected)  # the first click may have moved the list
        elif 0 < click.y <= len(self._listed):
            self.selected = self._listed[click.y - 1]

    def draw(self, width: int, height: int) -> list[Line]:
        palette, inner, rows = self.palette, width - 4, self._matching()
        total = count(len(self._feed.rows), "call")
        title = [("Tool calls", palette.bold), (f"  {total}", palette.muted)]
        keys = [(self._keys["find"], "filter"), ("pagedown", "scroll"), ("esc", "close")]
        if self.filter.typing:
            tally = f" {len(rows):,}{'+' * self.filter.scanning} of {total}"
            tally = tally if self.filter.text else " a tool, a status or any text"
            title, keys = [*self.filter.draw("Filter: ", palette), (tally, palette.muted)], [("esc", "clear")]
        empty = "No call matches." if self._feed.rows else "No tool has been called yet."
        body: list[Line] = [[(empty, palette.muted)]]
        self._listed = []
        if rows:
            index, size = self._index(rows), min(len(rows), max(1, (height - 3) // 3))
            self._listed = rows[around(index, size, len(rows))]
            body = [self._row(row, row is rows[index], inner) for row in self._listed]
            body += [rule("─", [], "─", inner, palette.faint)]
            body += self._details(rows[index], inner, height - 2 - len(body))
        hints = key_hints(palette, ("↑↓", "select"), ("enter", "go to"), *keys)
        return box(title, body + [[]] * (height - 2 - len(body)), hints, width, palette.faint)

    def _index(self, rows: list[LogRow]) -> int:
        return rows.index(self.selected) if self.selected and self.selected in rows else len(rows) - 1

    def _matching(self) -> list[LogRow]:
        if not self._terms:
            return self._feed.rows
        rows = self._feed.rows
        while self._scanned < len(rows) and (row := rows[self._scanned]).result:  # it will not change again
            self._found.extend([row] * self._matches(row))
            self._scanned += 1
        return [*self._found, *filter(self._matches, rows[self._scanned :])]

    def _scan(self) -> Iterator[None]:
        """A word that names a tool or a status filters by that. Others, and any in quotes, are text."""
        rows = self._feed.rows
        self._terms = re.findall(r'"[^"]*"?|[^\s"]+', self.filter.text.casefold())
        self._tools = {row.line.tool.casefold() for row in rows}
        self._found: deque[LogRow] = deque()
        self._scanned = next((at for at, row in enumerate(rows) if not row.result), len(rows))
        for row in reversed(rows[: self._scanned * bool(self._terms)]):
            self._found.extendleft([row] * self._matches(row))
            yield

    def _matches(self, row: LogRow) -> bool:
        for names, own in ((self._tools, row.line.tool.casefold()), (_STATUSES, row.line.status)):
            if (wanted := [term for term in self._terms if term in names]) and own not in wanted:
                return False
        texts = [term.strip('"') for term in self._terms if term not in self._tools and term not in _STATUSES]
        whole = f"{self._feed.whole(row.line).source}\n{row.verdict}".casefold() if texts else ""
        return all(text in whole for text in texts)

    def _row(self, row: LogRow, selected: bool, width: int) -> Line:
        palette = self.palette
        glyph, role = MARKS[row.line.status]
        seconds = f"{row.seconds:.1f}s" if row.seconds >= 1 else f"{1000 * row.seconds:.0f}ms"
        figures = f" {row.line.status:<7.7} {seconds:>6} {'+' + thousands(row.line.tokens):>6}  "
        why = (width - 10 - len(figures)) // 3 * (width > 80)
        line = [
            ("▸" if selected else " ", palette.accent),
            (f"{glyph} ", palette[role]),
            *fit(
                [(f"{row.line.tool:<5} ", palette.bold), (row.line.target, PLAIN)],
                width - 3 - len(figures) - why,
            ),
            (figures, palette.muted),
            *fit([(row.verdict, palette.muted)], why),
        ]
        return pad(line, width, palette.on_surface if selected else PLAIN)

    def _details(self, row: LogRow, width: int, height: int) -> list[Line]:
        if self._detail_of != (shown := (row.call_id, row.result, row.line.output)):
            self._detail_of = shown
            self._detail.show(self._read(row))
        why = wrap([("Verdict: ", self.palette.bold), (row.verdict, PLAIN)], width)[:2] if row.verdict else []
        return why + self._detail.view(width, max(0, height - len(why)))

    def _read(self, row: LogRow) -> list[Entry]:
        call = self._feed.whole(row.line)
        assert isinstance(call, CallLine)
        entries = titled("Input", call.input)
        entries += titled("What the model received" if row.result else "Output so far", call.output)
        return [*entries, Heading("Change"), Diff(call.diff, call.target)] if call.diff else entries
