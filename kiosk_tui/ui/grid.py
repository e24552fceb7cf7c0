"""The context grid: the window, drawn against the working budget."""

from collections import Counter
from collections.abc import Callable
from itertools import zip_longest
from typing import NamedTuple

from textual import events

from kiosk_tui.commands.usage import countdown
from kiosk_tui.context.items import LAYER_NAMES, Item, Layer
from kiosk_tui.context.prices import dollars
from kiosk_tui.context.window import Window
from kiosk_tui.contracts.text import thousands
from kiosk_tui.engine.session import Session
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.ui.draw.lines import PLAIN, Line, Span, box, fit, spread, width_of
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

MAX_GRID_ROWS, MAX_LARGEST = 12, 10
TWO_COLUMNS = 64  # cells that the legend and the largest items need to stand side by side
RESERVED, OVER = "░", "!"

# Each layer has a shape as well as a colour: solid once counted, hollow while estimated.
SHAPES: dict[Layer, str] = {
    "system": "◆◇",
    "tools": "▲△",
    "project": "▼▽",
    "results": "■□",
    "conversation": "●○",
}


class Cell(NamedTuple):
    items: list[Item]  # all that have a part in it
    span: Span


def cells(session: Session, number: int, palette: Palette) -> list[Cell]:
    """Layer after layer, each with at least one cell if it holds anything; then free space and the reserve."""
    window, room = session.conversation.window, session.room
    scale = number / max(room.budget + room.reserve, window.used)
    layers: dict[Layer, list[Item]] = {layer: [] for layer in SHAPES}
    for item in window:
        layers[item.layer].append(item)
    filled: list[Cell] = []
    total = 0
    for layer, items in layers.items():
        if tokens := sum(item.tokens for item in items):
            total += tokens
            for group in _deal(items, tokens, max(1, round(total * scale) - len(filled))):
                main = max(group, key=lambda item: item.tokens)
                over = len(filled) > room.budget * scale
                span = (OVER, palette.bad) if over else (SHAPES[layer][not main.exact], palette[layer])
                filled.append(Cell(group, span))
    free, reserved = Cell([], ("·", palette.faint)), Cell([], (RESERVED, palette.faint))
    return (filled + [free] * (round(room.budget * scale) - len(filled)) + [reserved] * number)[:number]


def _deal(items: list[Item], tokens: int, size: int) -> list[list[Item]]:
    groups: list[list[Item]] = [[] for _ in range(size)]
    start = 0
    for item in items:
        end = start + item.tokens
        for group in groups[start * size // tokens : -(-end * size // tokens)]:
            group.append(item)
        start = end
    return groups


def figure(window: Window, budget: int, palette: Palette) -> Line:
    """`61.2k / 200k`, with a tilde while part of it is an estimate."""
    style = palette.bad if window.used > budget else palette.warning if window.used > 0.85 * budget else PLAIN
    about = "~" * any(not item.exact for item in reversed(window.prefix + window.items))
    return [
        (f"{about}{thousands(window.used)}", palette.bold + style),
        (f" / {thousands(budget)}", palette.muted),
    ]


def cache_state(session: Session, palette: Palette) -> Line:
    ledger = session.conversation.ledger
    hits = f" · {ledger.hit_rate:.0%} hit" * bool(ledger.sizes)
    return [
        ("cache ", palette.muted),
        (countdown(ledger), palette.good if ledger.warm_for else palette.muted),
        (hits, palette.muted),
    ]


class Grid(LinesView):
    """`clicked` gets the item under the pointer, if there is one."""

    def __init__(
        self, palette: Palette, id: str, workbench: Workbench, clicked: Callable[[Item | None], None]
    ) -> None:
        super().__init__(palette, id)
        self.highlighted: Item | None = None
        self._workbench = workbench
        self._clicked = clicked
        self._targets: dict[tuple[int, int], list[Item]] = {}

    def point(self, click: events.Click) -> None:
        items = self._targets.get((click.x, click.y), [])
        self._clicked(max(items, key=lambda item: item.tokens, default=None))

    def cell_rows(self, across: int, down: int, corner: tuple[int, int], gap: str) -> list[Line]:
        self._targets = {}
        rows: list[Line] = [[] for _ in range(down)]
        for index, cell in enumerate(cells(self._workbench.session, across * down, self.palette)):
            y, x = divmod(index, across)
            glyph, style = cell.span
            for offset in range(1 + len(gap)):
                self._targets[corner[0] + x * (1 + len(gap)) + offset, corner[1] + y] = cell.items
            line, space = rows[y], gap * bool(x)
            if self.highlighted and self.highlighted in cell.items:
                line += [(space, PLAIN), (glyph, style + self.palette.reverse)]
            elif line and line[-1][1] is style:  # each span costs time to draw
                line[-1] = (line[-1][0] + space + glyph, style)
            else:
                line.append((space + glyph, style))
        return rows


class ContextPane(Grid):
    def draw(self, width: int, height: int) -> list[Line]:
        """The frame stays open at the bottom, for the CacheBox."""
        palette, inner, session = self.palette, width - 5, self._workbench.session
        window = session.conversation.window
        beside, largest = inner >= TWO_COLUMNS, [("Largest", palette.bold)]
        legend = self._legend(session, 28 if beside else inner)
        if beside:
            right = [largest, *self._largest(window, MAX_LARGEST, inner - 32)]
            pairs = zip_longest([[("Layers", palette.bold)], *legend], right)
            legend = [[*fit(one or [], 32), *(other or [])] for one, other in pairs]
        body = self.cell_rows(
            (inner + 1) // 2, max(2, min(MAX_GRID_ROWS, (height - len(legend)) // 2)), (2, 1), " "
        )
        body += [[], *legend]
        if not beside and (room := min(MAX_LARGEST, height - 4 - len(body))) > 0:
            body += [[], largest, *self._largest(window, room, inner)]
        title = [("Context  ", palette.bold), *figure(window, session.room.budget, palette)]
        return box(title, (body + [[]] * height)[:height], [], width - 1, palette.faint)[:height]

    def _legend(self, session: Session, width: int) -> list[Line]:
        palette, window = self.palette, session.conversation.window
        tokens, free = window.by_layer(), session.room.budget - window.used
        estimated = sum(size for (_, exact), size in tokens.items() if not exact)
        rows = [
            *(
                (SHAPES[layer][0], layer, name, tokens[layer, True] + tokens[layer, False])
                for layer, name in LAYER_NAMES.items()
            ),
            ("·", "muted", "free", free) if free >= 0 else (OVER, "bad", "over budget", -free),
            (RESERVED, "muted", "compaction reserve", session.room.reserve),
            ("□", "muted", "hollow: estimated", estimated),
        ]
        lines = [self._row((glyph, palette[role]), name, size, width) for glyph, role, name, size in rows]
        return lines if estimated else [*lines[:-1], [("  all counted by the API", palette.muted)]]

    def _largest(self, window: Window, number: int, width: int) -> list[Line]:
        sizes: Counter[tuple[Layer, str]] = Counter()
        for item in window:
            sizes[item.layer, "Tool definitions" if item.kind == "tool" else item.label] += item.tokens
        largest = sizes.most_common(number)
        return [
            self._row((SHAPES[layer][0], self.palette[layer]), label, size, width)
            for (layer, label), size in largest
        ]

    def _row(self, mark: Span, name: str, tokens: int, width: int) -> Line:
        return spread([mark, (f" {name}", PLAIN)], [(thousands(tokens), self.palette.muted)], width)


class CacheBox(LinesView):
    """The foot of the context pane. It is a view of its own, since it alone ticks while Kiosk is idle."""

    def __init__(self, palette: Palette, workbench: Workbench) -> None:
        super().__init__(palette, "cache")
        self._workbench = workbench
        self._price: tuple[object, str] = (None, "")

    def draw(self, width: int, height: int) -> list[Line]:
        session, palette = self._workbench.session, self.palette
        asker, ledger = session.asker, session.conversation.ledger
        state = (
            session.conversation.window.used,
            ledger.expires,
            ledger.warm_for > 0,
            ledger.priced,
            ledger.choice,
        )
        if state != self._price[0]:
            cost = asker.price(asker.next_prompt())
            self._price = (
                state,
                f"next send {'≈ ' * bool(cost and cost >= 0.005)}{dollars(cost)}" * ledger.priced,
            )
        footer = [(self._price[1], palette.muted)] if self._price[1] else []
        return box([], [cache_state(session, palette)], footer, width - 1, palette.faint)[1:]


class ContextBar(Grid):
    """The grid as one line, for a narrow screen."""

    def draw(self, width: int, height: int) -> list[Line]:
        session, palette = self._workbench.session, self.palette
        roomy = width >= 60
        size = figure(session.conversation.window, session.room.budget, palette)
        label = fit([(" Context " if roomy else " ", palette.muted), *size], 24 if roomy else 16)
        cache = fit([(" ", PLAIN), *cache_state(session, palette)[not roomy : 2]], 18 if roomy else 12)
        (row,) = self.cell_rows(max(1, width - width_of(label + cache)), 1, (width_of(label), 0), "")
        return [[*label, *row, *cache]]
