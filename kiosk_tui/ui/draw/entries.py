"""The pieces that a transcript, or any scrolling text, is made of."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from kiosk_tui.contracts.text import count, thousands
from kiosk_tui.ui.draw.code import draw_diff
from kiosk_tui.ui.draw.lines import PLAIN, Line, fit, hang, pad, spread, wrap
from kiosk_tui.ui.draw.markdown import draw_markdown
from kiosk_tui.ui.theme import Palette

PROMPT_ROWS, THINKING_ROWS, DIFF_ROWS, OUTPUT_ROWS = 30, 10, 40, 6
PIECE_LINES = 50

# A status, or a notice's level: its glyph and its colour.
MARKS = {
    "running": ("●", "accent"),
    "ok": ("✓", "good"),
    "error": ("✗", "bad"),
    "denied": ("⊘", "bad"),
    "held": ("↻", "warning"),
    "interrupted": ("■", "warning"),
    "warning": ("!", "warning"),
    "info": ("↳", "muted"),
}


class Entry(ABC):
    """Frozen, so that what is drawn of it can be cached by its value."""

    listed = False  # listed entries follow each other with no blank line

    @abstractmethod
    def draw(self, width: int, palette: Palette) -> list[Line]: ...

    def follows_closely(self, previous: "Entry") -> bool:
        return self.listed and previous.listed


@dataclass(frozen=True)
class Said(Entry):
    """The user's message."""

    text: str
    queued: bool = False

    def draw(self, width: int, palette: Palette) -> list[Line]:
        shown = self.text.strip()[: PROMPT_ROWS * width * 2]
        lines = wrap([(shown, palette.muted if self.queued else PLAIN)], width - 3)
        if len(lines) > PROMPT_ROWS:
            lines[PROMPT_ROWS:] = [[(f"… {count(len(self.text), 'character')} in all", palette.muted)]]
        if self.queued:
            return hang(lines, ("⋯ ", palette.muted))
        return [pad(line, width, palette.on_surface) for line in hang(lines, ("❯ ", palette.accent))]


@dataclass(frozen=True)
class Prose(Entry):
    source: str
    joined: bool = False

    def draw(self, width: int, palette: Palette) -> list[Line]:
        return draw_markdown(self.source, width, palette)

    def follows_closely(self, previous: Entry) -> bool:
        return self.joined


@dataclass(frozen=True)
class Thought(Entry):
    """Its end is shown: that is where a model says what it will do."""

    text: str

    def draw(self, width: int, palette: Palette) -> list[Line]:
        lines = wrap([(self.text.strip()[-(THINKING_ROWS + 1) * width :], palette.muted)], width - 2)
        if len(lines) > THINKING_ROWS:
            lines[: 1 - THINKING_ROWS] = [[("…", palette.muted)]]
        return hang(lines, ("┊ ", palette.faint), ("┊ ", palette.faint))


@dataclass(frozen=True)
class CallLine(Entry):
    tool: str
    target: str
    status: str
    summary: str = ""
    tokens: int = 0
    diff: str = ""
    output: str = ""  # the end of what a running call has printed

    listed = True

    def draw(self, width: int, palette: Palette) -> list[Line]:
        glyph, role = MARKS[self.status]
        left = [(f"{glyph} ", palette[role]), (f"{self.tool:<5} ", palette.bold), (self.target, PLAIN)]
        tone = palette.muted if self.status in ("ok", "running") else palette[role]
        right = [
            (self.summary, tone),
            (f" {thousands(self.tokens):>5}" if self.tokens else "", palette.muted),
        ]
        return [spread(left, right, width), *hang(self._body(width - 2, palette), ("  ", PLAIN))]

    def _body(self, width: int, palette: Palette) -> list[Line]:
        if self.output.strip():
            rows = self.output.rstrip().split("\n")[-OUTPUT_ROWS:]
            return [fit([(row.rstrip("\r").rpartition("\r")[2], palette.muted)], width) for row in rows]
        if not self.diff:
            return []
        rows = self.diff.removesuffix("\n").split("\n")
        lines = draw_diff(
            "\n".join(row[: 4 * width] for row in rows[:DIFF_ROWS]), self.target, width, palette
        )
        if len(rows) > DIFF_ROWS:
            lines.append(
                [(f"… {count(len(rows) - DIFF_ROWS, 'more line')} in the log (ctrl+o)", palette.muted)]
            )
        return lines


@dataclass(frozen=True)
class Remark(Entry):
    """A line from Kiosk itself."""

    mark: str
    text: str
    tokens: int = 0

    listed = True

    def draw(self, width: int, palette: Palette) -> list[Line]:
        glyph, role = MARKS[self.mark]
        first, *rest = hang(wrap([(self.text, palette[role])], width - 9), (f"{glyph} ", palette[role]))
        return [spread(first, [(thousands(self.tokens) if self.tokens else "", palette.muted)], width), *rest]


@dataclass(frozen=True)
class Heading(Entry):
    text: str

    def draw(self, width: int, palette: Palette) -> list[Line]:
        return wrap([(self.text, palette.bold + palette.accent)], width)


@dataclass(frozen=True)
class Plain(Entry):
    """Text shown exactly, right under what precedes it."""

    text: str
    words: bool = False

    def draw(self, width: int, palette: Palette) -> list[Line]:
        if not self.words:
            return wrap([(self.text, PLAIN)], width, words=False)
        return [line for row in self.text.split("\n") for line in _wrap_last_column(row, width)]

    def follows_closely(self, previous: Entry) -> bool:
        return True


@dataclass(frozen=True)
class Diff(Entry):
    diff: str
    file: str

    def draw(self, width: int, palette: Palette) -> list[Line]:
        return draw_diff(self.diff, self.file, width, palette)

    def follows_closely(self, previous: Entry) -> bool:
        return True


def _wrap_last_column(row: str, width: int) -> list[Line]:
    start = row.rfind("  ", 0, width * 3 // 5) + 2
    if start < 2 or not row[:start].isascii():
        return wrap([(row, PLAIN)], width)
    (indent,) = wrap([(row[:start], PLAIN)], 4 * width)
    return hang(wrap([(row[start:], PLAIN)], width - start), indent[0])


def titled(title: str, text: str, words: bool = False) -> list[Entry]:
    """Long text is cut into pieces, so that only those in view are drawn."""
    lines = text.split("\n")
    pieces = ("\n".join(lines[start : start + PIECE_LINES]) for start in range(0, len(lines), PIECE_LINES))
    return [*[Heading(title)] * bool(title), *(Plain(piece, words) for piece in pieces if text)]
