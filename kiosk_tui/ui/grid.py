"""The context grid: the window, drawn against the working budget."""

from collections import Counter
from typing import NamedTuple

from kiosk_tui.context.items import Layer
from kiosk_tui.context.window import Window
from kiosk_tui.contracts.text import thousands
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.ui.draw.lines import PLAIN, Line, Span, box, fit, spread
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

MAX_GRID_ROWS, MAX_LARGEST = 12, 8


class Look(NamedTuple):
    name: str
    counted: str  # each layer has a shape as well as a colour
    estimated: str


LOOKS: dict[Layer, Look] = {
    "system": Look("system prompt", "◆", "◇"),
    "tools": Look("tools", "▲", "△"),
    "project": Look("project", "▼", "▽"),
    "results": Look("files and output", "■", "□"),
    "conversation": Look("conversation", "●", "○"),
}


def cells(window: Window, budget: int, number: int, palette: Palette) -> list[Span]:
    """A layer that holds anything gets at least one cell."""
    tokens = window.by_layer()
    scale = number / max(budget, window.used)
    filled: list[Span] = []
    total = 0
    for layer, look in LOOKS.items():
        counted, estimated = tokens[layer, True], tokens[layer, False]
        total += counted + estimated
        if counted + estimated:
            size = max(1, round(total * scale) - len(filled))
            hollow = round(size * estimated / (counted + estimated))
            filled += [(look.counted, palette[layer])] * (size - hollow) + [
                (look.estimated, palette[layer])
            ] * hollow
    return (filled + [("·", palette.faint)] * number)[:number]


def figure(window: Window, budget: int, palette: Palette) -> Line:
    """`61.2k / 200k`, with a tilde while part of it is an estimate."""
    style = palette.bad if window.used > budget else palette.warning if window.used > 0.85 * budget else PLAIN
    about = "~" * any(not item.exact for item in window)
    return [
        (f"{about}{thousands(window.used)}", palette.bold + style),
        (f" / {thousands(budget)}", palette.muted),
    ]


class ContextPane(LinesView):
    def __init__(self, palette: Palette, workbench: Workbench) -> None:
        super().__init__(palette, "context")
        self._workbench = workbench

    def draw(self, width: int, height: int) -> list[Line]:
        palette, inner = self.palette, width - 5
        session = self._workbench.session
        window = session.conversation.window
        legend = self._legend(window, session.budget, inner)
        across, down = (inner + 1) // 2, max(2, min(MAX_GRID_ROWS, (height - len(legend)) // 2))
        spans = cells(window, session.budget, across * down, palette)
        body = [_row(spans[start : start + across]) for start in range(0, len(spans), across)]
        body += [[], *legend]
        if (room := min(MAX_LARGEST, height - 4 - len(body))) > 0:
            body += [[], [("Largest", palette.bold)], *self._largest(window, room, inner)]
        title = [("Context  ", palette.bold), *figure(window, session.budget, palette)]
        return box(title, (body + [[]] * height)[: height - 2], [], width - 1, palette.faint)

    def _legend(self, window: Window, budget: int, width: int) -> list[Line]:
        palette, tokens = self.palette, window.by_layer()
        rows = [
            ((look.counted, palette[layer]), look.name, tokens[layer, True] + tokens[layer, False])
            for layer, look in LOOKS.items()
        ]
        rows.append(
            (("·", palette.muted), "free" if window.used <= budget else "over", abs(budget - window.used))
        )
        lines = [
            spread([mark, (f" {name}", PLAIN)], [(thousands(size), palette.muted)], width)
            for mark, name, size in rows
        ]
        estimated = sum(size for (_, exact), size in tokens.items() if not exact)
        note = [("□ hollow: estimated", palette.muted)], [(thousands(estimated), palette.muted)]
        return [*lines, spread(*note, width) if estimated else [("  all counted by the API", palette.muted)]]

    def _largest(self, window: Window, number: int, width: int) -> list[Line]:
        sizes: Counter[tuple[Layer, str]] = Counter()
        for item in window:
            sizes[item.layer, "Tool definitions" if item.kind == "tool" else item.label] += item.tokens
        return [
            spread(
                [(f"{LOOKS[layer].counted} ", self.palette[layer]), (label, PLAIN)],
                [(thousands(size), self.palette.muted)],
                width,
            )
            for (layer, label), size in sizes.most_common(number)
        ]


def context_bar(workbench: Workbench, palette: Palette, width: int) -> Line:
    """The grid as one line, for a narrow screen."""
    session = workbench.session
    window = session.conversation.window
    label = fit([(" Context ", palette.muted), *figure(window, session.budget, palette)], 24)
    return [*label, *cells(window, session.budget, max(1, width - 25), palette)]


def _row(spans: list[Span]) -> Line:
    """Runs of one colour are merged, since each span costs time to draw."""
    line: Line = []
    for glyph, style in spans:
        if line and line[-1][1] is style:
            line[-1] = (f"{line[-1][0]} {glyph}", style)
        else:
            line.append((f" {glyph}" if line else glyph, style))
    return line
