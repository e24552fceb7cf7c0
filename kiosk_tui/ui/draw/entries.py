"""The pieces that a transcript, or any scrolling text, is made of."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from kiosk_tui.contracts.text import count, thousands
from kiosk_tui.ui.draw.code import draw_diff
from kiosk_tui.ui.draw.lines import PLAIN, Line, Margin, fit, hang, pad, spread, wrap
from kiosk_tui.ui.draw.markdown import draw_markdown
from kiosk_tui.ui.theme import Palette

PROMPT_ROWS, THINKING_ROWS, DIFF_ROWS, OUTPUT_ROWS = 30, 10, 40, 6
PIECE_LINES = 50
UNFOLD = "(click or select it to unfold)"
FOLD_KEY = 60  # characters; a thought keeps its start as it grows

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
    joined = False  # it is one block with the entry before it
    whole = False  # it is unfolded

    @property
    def source(self) -> str:
        """What is copied and searched."""
        return str(getattr(self, "text", ""))

    @property
    def fold(self) -> str:
        """If it can be unfolded, a name that lasts while it changes."""
        return ""

    @property
    def fenced(self) -> bool:
        return False

    @abstractmethod
    def draw(self, width: int, palette: Palette) -> list[Line]: ...

    def follows_closely(self, previous: "Entry") -> bool:
        return self.listed and previous.listed


@dataclass(frozen=True)
class Said(Entry):
    """The user's message."""

    text: str
    queued: bool = False
    whole: bool = False

    @property
    def fold(self) -> str:
        return self.text if len(self.text) // 20 + self.text.count("\n") >= PROMPT_ROWS else ""

    def draw(self, width: int, palette: Palette) -> list[Line]:
        shown = self.text.strip()[: None if self.whole else PROMPT_ROWS * width * 2]
        lines = wrap([(shown, palette.muted if self.queued else PLAIN)], width - 3)
        if len(lines) > PROMPT_ROWS and not self.whole:
            lines[PROMPT_ROWS:] = [
                fit([(f"… {count(len(self.text), 'character')} in all {UNFOLD}", palette.muted)], width - 3)
            ]
        if self.queued:
            return hang(lines, ("⋯ ", palette.muted))
        return [pad(line, width, palette.on_surface) for line in hang(lines, ("❯ ", palette.accent))]


@dataclass(frozen=True)
class Prose(Entry):
    text: str
    joined: bool = False
    message: str = field(default="", compare=False)  # all that it is a part of

    @property
    def fenced(self) -> bool:
        return self.code()[0] > 0

    def code(self) -> tuple[int, int]:
        """Where it lies between its fences, if it is a code block; else the whole."""
        if not (opening := re.match(r"(`{3,}(?=[^`\n]*\n)|~{3,}).*\n", self.text)):
            return 0, len(self.text)
        last = self.text.rfind("\n", 0, -1) + 1
        closed = last >= opening.end() and re.fullmatch(rf"\s*{opening[1]}+\s*", self.text[last:])
        return opening.end(), last if closed else len(self.text)

    def draw(self, width: int, palette: Palette) -> list[Line]:
        return draw_markdown(self.text, width, palette)

    def follows_closely(self, previous: Entry) -> bool:
        return self.joined


@dataclass(frozen=True)
class Thought(Entry):
    """Its end is shown: that is where a model says what it will do."""

    text: str
    whole: bool = False
    label: str = ""  # shown in place of its end

    @property
    def fold(self) -> str:
        return self.text if self.label else self.text[:FOLD_KEY]

    def draw(self, width: int, palette: Palette) -> list[Line]:
        shown = self.text.strip()[0 if self.whole else -(THINKING_ROWS + 1) * width :]
        shown = f"{self.label} {UNFOLD}" if self.label and not self.whole else shown
        lines = wrap([(shown, palette.muted)], width - 2)
        if len(lines) > THINKING_ROWS and not self.whole:
            lines[: 1 - THINKING_ROWS] = [fit([(Margin(f"… {UNFOLD}"), palette.muted)], width - 2)]
        return hang(lines, ("┊ ", palette.faint), ("┊ ", palette.faint))


@dataclass(frozen=True)
class CallLine(Entry):
    tool: str
    target: str
    status: str
    summary: str = ""
    tokens: int = 0
    diff: str = ""
    output: str = ""  # the end of what a running or failed call has printed
    id: str = ""
    whole: bool = False
    input: str = ""  # only if it is whole, as is all of `output`

    listed = True

    @property
    def source(self) -> str:
        return "\n".join(filter(None, (f"{self.tool} {self.target}", self.input, self.output, self.diff)))

    @property
    def fold(self) -> str:
        return self.id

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
        if self.whole:
            bar = (Margin("│ "), palette.faint)
            parts = ((self.input, palette.muted), (self.output.rstrip(), PLAIN))
            lines = [line for part in parts if part[0] for line in wrap([part], width - 2, words=False)]
            return hang(lines, bar, bar) + (
                draw_diff(self.diff, self.target, width, palette) if self.diff else []
            )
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
            more = f"… {count(len(rows) - DIFF_ROWS, 'more line')} {UNFOLD}"
            lines.append(fit([(more, palette.muted)], width))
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

    joined = True

    def draw(self, width: int, palette: Palette) -> list[Line]:
        if not self.words:
            return wrap([(self.text, PLAIN)], width, words=False)
        return [line for row in self.text.split("\n") for line in _wrap_last_column(row, width)]

    def follows_closely(self, previous: Entry) -> bool:
        return True


@dataclass(frozen=True)
class Diff(Entry):
    text: str
    file: str

    def draw(self, width: int, palette: Palette) -> list[Line]:
        return draw_diff(self.text, self.file, width, palette)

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
