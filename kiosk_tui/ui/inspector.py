"""The inspector: every item in the window, its exact text, and the keys to pin, drop and restore it."""

from itertools import pairwise

from textual import events

from kiosk_tui.commands.context import flags, quote, size, space
from kiosk_tui.context.advice import suggestions
from kiosk_tui.context.editing import Action, Batch
from kiosk_tui.context.items import LAYER_NAMES, Item, Layer
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import count, thousands
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.ui.draw.entries import titled
from kiosk_tui.ui.draw.lines import PLAIN, Line, around, box, fit, hang, key_hints, pad, rule, spread, wrap
from kiosk_tui.ui.draw.scroll import Scroll
from kiosk_tui.ui.grid import SHAPES, figure
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

FOLDED_ITEMS = 6  # shown of a layer that is not expanded

Row = Item | Layer
_BARS = " ▁▂▃▄▅▆▇█"
_STEPS = {"up": -1, "down": 1, "home": -(10**9), "end": 10**9}


class Inspector(LinesView):
    def __init__(self, palette: Palette, workbench: Workbench) -> None:
        super().__init__(palette, "inspector")
        self._workbench = workbench
        self._text = Scroll(palette)
        self._text_of: Row | None = None
        self._listed: list[Row] = []
        self._list_top = 0
        self._chosen: Row = "system"
        self._expanded: set[Layer] = set()
        self._largest_first = False
        self._problem = ""
        self._batch: Batch | None = None

    @property
    def selected(self) -> Item | None:
        return self._chosen if self.display and isinstance(self._chosen, Item) else None

    def begin(self, expanded: bool = False, item: Item | None = None) -> None:
        window = self._workbench.conversation.window
        if not (self.display and self._batch and self._batch.window is window):
            self._batch, self._expanded, self._problem = Batch(window), set(), ""
        self._expanded |= set(SHAPES) if expanded else {item.layer} if item else set()
        self._chosen = item or max(window, key=lambda each: each.tokens)

    def press(self, key: str) -> bool:
        """Letters are commands here, so none reaches the draft."""
        rows, chosen = self._all_rows(), self._chosen
        self._problem = ""
        if key in _STEPS:
            self._chosen = rows[max(0, min(self._index(rows) + _STEPS[key], len(rows) - 1))]
        elif key in ("left", "right", "space"):
            layer = chosen.layer if isinstance(chosen, Item) else chosen
            opens = key == "right" or (key == "space" and layer not in self._expanded)
            self._expanded = self._expanded | {layer} if opens else self._expanded - {layer}
            self._chosen = chosen if opens or self._largest_first else layer
        elif key == "s":
            self._largest_first = not self._largest_first
        elif key in ("p", "d", "r") and isinstance(chosen, Item):
            self._stage(
                chosen,
                "drop" if key == "d" else "restore" if key == "r" else "unpin" if chosen.pinned else "pin",
            )
        elif key == "enter" and self._batch:
            with self._workbench.conversation.reporting_errors():
                self._workbench.session.edit(self._batch.records())
            self._batch = Batch(self._batch.window)
        else:
            return self._text.press(key) or len(key) == 1
        return True

    def scroll_lines(self, lines: int) -> None:
        self._text.move(lines)

    def point(self, click: events.Click) -> None:
        if 0 <= (index := click.y - self._list_top) < len(self._listed):
            self._chosen = self._listed[index]

    def draw(self, width: int, height: int) -> list[Line]:
        palette, session, inner = self.palette, self._workbench.session, width - 4
        rows = self._all_rows()
        index = self._index(rows)
        self._chosen = rows[index]
        divider = rule("─", [], "─", inner, palette.faint)
        body, status = self._overview(inner, roomy=height >= 28), self._status(inner)
        room = max(1, min(len(rows), (height - 4 - len(body) - len(status)) * 3 // 5))
        self._listed, self._list_top = rows[around(index, room, len(rows))], len(body) + 2
        cached = session.conversation.window.cached_items()
        body += [divider, *(self._row(row, row in cached, inner) for row in self._listed), divider]
        rest = max(0, height - 2 - len(body) - len(status))
        body += (self._detail(self._chosen in cached, inner, rest) + [[]] * rest)[:rest] + status
        title = [
            ("Inspector  ", palette.bold),
            *figure(session.conversation.window, session.room.budget, palette),
        ]
        order = "by layer" if self._largest_first else "largest first"
        hints = key_hints(
            palette,
            ("p", "pin"),
            ("d", "drop"),
            ("r", "restore"),
            ("←→", "fold"),
            ("s", order),
            ("esc", "close"),
        )
        return box(title, body, hints, width, palette.faint)

    def _stage(self, item: Item, action: Action) -> None:
        try:
            if self._batch:
                self._batch.toggle(item, action)
        except KioskError as error:
            self._problem = str(error)

    def _all_rows(self) -> list[Row]:
        window = self._workbench.conversation.window
        if self._largest_first:
            return [*sorted(window.prefix + window.items, key=_negative_size)]
        rows: list[Row] = []
        for layer in SHAPES:
            items = [item for item in window if item.layer == layer]
            if layer not in self._expanded:
                shown = {*sorted(items, key=_negative_size)[:FOLDED_ITEMS]}
                items = [item for item in items if item in shown or item.pinned or item.state == "dropped"]
            rows += [layer, *items]
        return rows

    def _index(self, rows: list[Row]) -> int:
        """By id, since a rebuild replaces an item with its stand-in."""
        wanted = getattr(self._chosen, "id", self._chosen)
        return next((index for index, row in enumerate(rows) if getattr(row, "id", row) == wanted), 0)

    def _overview(self, width: int, roomy: bool) -> list[Line]:
        session, palette = self._workbench.session, self.palette
        window, budget = session.conversation.window, session.room.budget
        sizes = [*session.conversation.ledger.sizes, window.used]
        facts = " · ".join(f"{name} {tokens}" for name, tokens in space(session))
        lines = [[(row, palette["results"])] for row in _plot(sizes, width, 3 if roomy else 1)]
        lines.append(
            spread(
                [(facts, palette.muted)],
                [(f"{count(len(sizes) - 1, 'step')}, peak {thousands(max(sizes))}", palette.muted)],
                width,
            )
        )
        for text in suggestions(window, budget)[: 2 if roomy else 1]:
            lines += hang(wrap([(text, PLAIN)], width - 2), ("→ ", palette.accent))
        return lines

    def _row(self, row: Row, cached: bool, width: int) -> Line:
        palette = self.palette
        mark = ("▸" if row is self._chosen else " ", palette.accent)
        if isinstance(row, Item):
            staged = self._batch.actions.get(row.id) if self._batch else None
            state = (
                (f"will {staged}", palette.warning)
                if staged
                else ("pinned" * row.pinned or row.state, palette.accent)
            )
            name = [
                mark,
                (f"  {SHAPES[row.layer][not row.exact]} ", palette[row.layer]),
                (row.label, palette.muted if row.state else PLAIN),
            ]
            line = spread(name, [state, (f"  {'cached' * cached:<6} {size(row):>7}", palette.muted)], width)
        else:
            items = [item for item in self._workbench.conversation.window if item.layer == row]
            hidden = row not in self._expanded and len(items) > FOLDED_ITEMS
            about = (
                f"  largest {FOLDED_ITEMS} of {len(items):,}, → for all"
                if hidden
                else f"  {count(len(items), 'item')}"
            )
            name = [mark, (LAYER_NAMES[row], palette.bold + palette[row]), (about, palette.muted)]
            line = spread(name, [(thousands(sum(item.tokens for item in items)), palette.bold)], width)
        return pad(line, width, palette.on_surface if row is self._chosen else PLAIN)

    def _detail(self, cached: bool, width: int, height: int) -> list[Line]:
        if not isinstance(item := self._chosen, Item):
            return []
        if item is not self._text_of:
            self._text_of = item
            self._text.show(titled("", item.text, words=item.layer != "results"))
        facts = f"Why: {item.why} · id {item.id} · {item.tokens:,} tokens · {flags(item, cached)}"
        return [fit([(facts, self.palette.accent)], width), *self._text.view(width, max(0, height - 1))]

    def _status(self, width: int) -> list[Line]:
        palette, batch, session = self.palette, self._batch, self._workbench.session
        if self._problem:
            return wrap([(self._problem, palette.bad)], width)
        if not batch or not batch.actions:
            return []
        when = "apply at the next request" if session.busy else "apply"
        summary = f"{count(len(batch.actions), 'change')}: {quote(batch, session.asker)}"
        return [
            *wrap([(summary, palette.warning)], width),
            key_hints(palette, ("enter", when), ("esc", "leave as it is")),
        ]


def _negative_size(item: Item) -> int:
    return -item.tokens


def _plot(sizes: list[int], width: int, height: int) -> list[str]:
    """Each column is the peak of the steps that fall in it."""
    starts = [len(sizes) * column // width for column in range(width + 1)]
    peaks = [max(sizes[start : max(end, start + 1)]) for start, end in pairwise(starts)]
    eighths = [max(1, round(8 * height * peak / max(*sizes, 1))) for peak in peaks]
    return [
        "".join(_BARS[max(0, min(8, level - 8 * row))] for level in eighths)
        for row in reversed(range(height))
    ]
