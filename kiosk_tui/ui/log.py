"""The tool-call log: every call, and for one of them exactly what went in and came out."""

import json

from textual import events

from kiosk_tui.context.items import readable
from kiosk_tui.contracts.records import Reply, Result
from kiosk_tui.contracts.text import Json, count, thousands
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.ui.draw.entries import MARKS, Diff, Entry, Heading, titled
from kiosk_tui.ui.draw.lines import PLAIN, Line, box, fit, key_hints, pad, rule, wrap
from kiosk_tui.ui.draw.scroll import Scroll
from kiosk_tui.ui.feed import LogRow
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

_STEPS = {"up": -1, "down": 1}
_PAGES = {"pageup": -1, "pagedown": 1}


class ToolLog(LinesView):
    def __init__(self, palette: Palette, workbench: Workbench) -> None:
        super().__init__(palette, "log")
        self.rows: list[LogRow] = []
        self.selected: int | None = None  # None follows the newest
        self._workbench = workbench
        self._detail = Scroll(palette)
        self._detail_of: object = None
        self._listed = range(0)

    def press(self, key: str) -> bool:
        if key in _STEPS:
            self._select(self._index + _STEPS[key])
        elif key in _PAGES:
            self._detail.page(_PAGES[key])
        return key in _STEPS or key in _PAGES

    def scroll_lines(self, lines: int) -> None:
        self._detail.move(lines)

    def on_click(self, event: events.Click) -> None:
        if 0 < event.y <= len(self._listed):
            self._select(self._listed[event.y - 1])
            self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        palette, inner = self.palette, width - 4
        title = [("Tool calls", palette.bold), (f"  {count(len(self.rows), 'call')}", palette.muted)]
        hints = key_hints(palette, ("↑↓", "select"), ("pgup pgdn", "scroll"), ("ctrl+o", "close"))
        body: list[Line] = [[("No tool has been called yet.", palette.muted)]]
        if self.rows:
            size = min(len(self.rows), max(1, (height - 3) // 3))
            first = max(0, min(self._index - size // 2, len(self.rows) - size))
            self._listed = range(first, first + size)
            body = [self._row(index, inner) for index in self._listed]
            body += [rule("─", [], "─", inner, palette.faint)]
            body += self._details(self.rows[self._index], inner, height - 2 - len(body))
        return box(title, body + [[]] * (height - 2 - len(body)), hints, width, palette.faint)

    @property
    def _index(self) -> int:
        return len(self.rows) - 1 if self.selected is None else self.selected

    def _select(self, index: int) -> None:
        self.selected = None if index >= len(self.rows) - 1 else max(index, 0)

    def _row(self, index: int, width: int) -> Line:
        palette, row = self.palette, self.rows[index]
        glyph, role = MARKS[row.line.status]
        seconds = f"{row.seconds:.1f}s" if row.seconds >= 1 else f"{1000 * row.seconds:.0f}ms"
        figures = f" {row.line.status:<7.7} {seconds:>6} {'+' + thousands(row.line.tokens):>6}  "
        why = (width - 10 - len(figures)) // 2
        line = [
            ("▸" if index == self._index else " ", palette.accent),
            (f"{glyph} ", palette[role]),
            *fit(
                [(f"{row.line.tool:<5} ", palette.bold), (row.line.target, PLAIN)],
                width - 3 - len(figures) - why,
            ),
            (figures, palette.muted),
            *fit([(row.verdict, palette.muted)], why),
        ]
        return pad(line, width, palette.on_surface if index == self._index else PLAIN)

    def _details(self, row: LogRow, width: int, height: int) -> list[Line]:
        if self._detail_of != (shown := (row.call_id, row.result, row.line.output)):
            self._detail_of = shown
            self._detail.show(self._read(row))
        why = wrap([("Verdict: ", self.palette.bold), (row.verdict, PLAIN)], width)[:2] if row.verdict else []
        return why + self._detail.view(width, max(0, height - len(why)))

    def _read(self, row: LogRow) -> list[Entry]:
        journal = self._workbench.conversation.journal
        reply = journal.read(row.reply) if row.reply else None
        blocks = reply.content if isinstance(reply, Reply) else []
        input: Json = next((block["input"] for block in blocks if block.get("id") == row.call_id), {})
        fields = (f"{name}: {v if isinstance(v, str) else json.dumps(v)}" for name, v in input.items())
        entries = titled("Input", "\n".join(fields))
        if not row.result or not isinstance(result := journal.read(row.result), Result):
            return entries + titled("Output so far", row.line.output)
        entries += titled("What the model received", "\n".join(map(readable, result.content)))
        return [*entries, Heading("Change"), Diff(result.diff, result.target)] if result.diff else entries
