"""Wrapping and fitting styled text. All outside text passes through here, and is only ever text."""

from collections.abc import Iterable
from functools import cache

from rich.cells import cell_len, set_cell_size
from rich.style import Style

from kiosk_tui.contracts.text import visible
from kiosk_tui.ui.theme import Palette

Span = tuple[str, Style]
Line = list[Span]

PLAIN = Style()
_NAMES = {"escape": "esc", "question_mark": "?", "pageup": "pgup", "pagedown": "pgdn", "shift+tab": "⇧tab"}
_KEYS = {"esc": "escape", "/": "slash", "←→": "space"}


class Margin(str):
    """Drawn text that stands for none of the source."""


class Overflow(str):
    """Drawn text that the source has earlier on its line, as in a table's wrapped cell."""


def width_of(line: Iterable[Span]) -> int:
    return sum(_cells(text) for text, _ in line)


def wrap(spans: Iterable[Span], width: int, words: bool = True) -> list[Line]:
    """Break between words, or with `words` off at the edge, dropping nothing."""
    width = max(width, 2)
    lines: list[Line] = [[]]
    room = width
    for text, style in spans:
        for index, part in enumerate(_drawable(text).split("\n")):
            if index:
                lines.append([])
                room = width
            at = 0
            while at + len(head := _head(part, at, room)) < len(part):
                space = part.rfind(" ", at, at + len(head) + 1) if words else -1
                if space < 0 and words and room < width:
                    head = ""  # the word may fit on a line of its own
                head = part[at:space] if space >= 0 else head
                at += len(head) + (space >= 0)
                lines[-1].append((head, style))
                lines.append([])
                room = width
            lines[-1].append((head, style))
            room -= _cells(head)
    return lines


def fit(spans: Iterable[Span], width: int) -> Line:
    """Exactly `width` cells on one line: padded, or cut with an ellipsis."""
    line = [(_drawable(text[: 4 * width + 4]).replace("\n", " ⏎ "), style) for text, style in spans]
    if width_of(line) <= width:
        return pad(line, width)
    cut: Line = []
    room = width - 1
    for text, style in line:
        cut.append((head := _head(text, 0, max(room, 0)), style))
        room -= _cells(head)
        if head != text:
            return pad([*cut, ("…", style)], width) if width > 0 else []
    return cut


def pad(line: Line, width: int, fill: Style = PLAIN) -> Line:
    """`fill` lies under the whole line."""
    line = [*line, (" " * (width - width_of(line)), PLAIN)]
    return [(text, fill + style) for text, style in line] if fill else line


def paint(line: Line, start: int, end: int, style: Style) -> Line:
    """Lay a style over a range of characters."""
    painted: Line = []
    for text, own in line:
        if max(start, 0) < min(end, len(text)):
            low = max(start, 0)
            painted += [(text[:low], own), (text[low:end], own + style), (text[end:], own)]
        else:
            painted.append((text, own))
        start, end = start - len(text), end - len(text)
    return painted


def column_at(line: Line, cell: int) -> int:
    """The index of the character that is drawn in a cell."""
    return len(_head("".join(text for text, _ in line), 0, cell))


def spread(left: Iterable[Span], right: Line, width: int) -> Line:
    """`right` against the right edge, and as much of `left` as fits."""
    right = fit(right, min(width_of(right), width * 3 // 4))
    return [*fit(left, width - width_of(right) - 1), (" ", PLAIN), *right]


def hang(lines: list[Line], first: Span, rest: Span | None = None) -> list[Line]:
    """Put `first` before the first line and `rest`, or as many spaces, before the others."""
    rest = rest or (" " * _cells(first[0]), PLAIN)
    return [[rest if index else first, *line] for index, line in enumerate(lines)]


def box(title: Line, body: list[Line], footer: Line, width: int, border: Style) -> list[Line]:
    """A rounded frame. Its body is `width - 4` cells wide."""
    sides = [[("│ ", border), *pad(line, width - 4), (" │", border)] for line in body]
    return [rule("╭", title, "╮", width, border), *sides, rule("╰", footer, "╯", width, border)]


def rule(left: str, label: Line, right: str, width: int, border: Style) -> Line:
    if label:
        label = fit(label, width + 400)[:-1]
        label = [(" ", PLAIN), *fit(label, min(width_of(label), width - 4)), (" ", PLAIN)]
    return [(left, border), *label, ("─" * (width - 2 - width_of(label)) + right, border)]


def key_name(key: str) -> str:
    *held, last = key.split("+")
    return _NAMES.get(key) or "+".join([*held, {"up": "↑", "down": "↓", "left": "←"}.get(last, last)])


def key_hints(palette: Palette, *hints: tuple[str, str]) -> Line:
    """Each carries its key in its style, so a click on it can press that, wherever it is drawn."""
    line: Line = []
    for key, what in hints:
        link = _link(_KEYS.get(key, key))
        line += [("   ", PLAIN), (key_name(key), palette.accent + link), (f" {what}", palette.muted + link)]
    return line[1:]


def around(index: int, size: int, total: int) -> slice:
    """The rows of a list to show, with the selected one in the middle."""
    first = max(0, min(index - size // 2, total - size))
    return slice(first, first + size)


@cache
def _link(key: str) -> Style:
    return Style(meta={"key": key}) if key.isascii() and " " not in key else PLAIN


def _drawable(text: str) -> str:
    return text if text.isprintable() else visible(text.replace("\r\n", "\n")).replace("\t", "    ")


def _cells(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _head(text: str, start: int, room: int) -> str:
    """The longest piece from `start` that fits in `room` cells."""
    piece = text[start : start + 4 * room + 4]
    if piece.isascii():
        return piece[:room]
    if cell_len(piece) <= room:
        return piece
    head = set_cell_size(piece, room)
    return head if piece.startswith(head) else head[:-1]  # half of a wide character became a space
