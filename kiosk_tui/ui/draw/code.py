"""Highlighted code and diffs."""

import re
from functools import cache, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from rich.color import Color, blend_rgb
from rich.style import Style

from kiosk_tui.ui.draw.lines import PLAIN, Line, Margin, hang, pad, paint, wrap
from kiosk_tui.ui.theme import Palette

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MAX_HIGHLIGHTED = 40_000  # characters
MAX_COMPARED = 600  # words and signs on each side of a change, for it to be marked word by word
WRAPPED = Margin("↳")

_ROLES = {
    "Token.Comment": "muted",
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Literal.String": "string",
    "Token.Literal.Number": "number",
    "Token.Name.Function": "name",
    "Token.Name.Class": "name",
    "Token.Name.Builtin": "name",
    "Token.Name.Tag": "name",
    "Token.Name.Decorator": "number",
    "Token.Generic.Inserted": "good",
    "Token.Generic.Deleted": "bad",
}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


def highlight(code: str, language: str, palette: Palette) -> list[Line]:
    """One line for each of the code's. `language` is a name or a file's name; it is never guessed."""
    lexer = _lexer(language.lower().rpartition("/")[2]) if language and len(code) < MAX_HIGHLIGHTED else None
    if lexer is None:
        return [[(text, PLAIN)] for text in code.split("\n")]
    lines: list[Line] = [[]]
    for _, token, text in lexer.get_tokens_unprocessed(code + "\n"):
        style = _style(token, palette)
        for index, part in enumerate(text.split("\n")):
            if index:
                lines.append([])
            line = lines[-1]
            if line and (line[-1][1] is style or part.isspace()):  # fewer spans draw faster
                line[-1] = (line[-1][0] + part, line[-1][1])
            elif part:
                line.append((part, style))
    return lines[: code.count("\n") + 1]


def draw_code(code: str, language: str, width: int, palette: Palette) -> list[Line]:
    return [
        pad(row, width, palette.on_surface)
        for line in highlight(code, language, palette)
        for row in hang(wrap(line, width - 2, words=False), (" ", PLAIN), (WRAPPED, palette.muted))
    ]


def draw_diff(diff: str, file: str, width: int, palette: Palette) -> list[Line]:
    """Unified hunks, with line numbers and the changed words marked."""
    rows = diff.removesuffix("\n").replace("\r\n", "\n").split("\n")
    code = highlight("\n".join(row[1:] if row[:1] in "+- " else "" for row in rows), file, palette)
    digits = len(str(max((int(n) for hunk in _HUNK.findall(diff) for n in hunk), default=0) + len(rows)))
    looks = {"+": (palette.good, palette.on_added), "-": (palette.bad, palette.on_removed)}
    _mark_words(rows, code, {sign: _stronger(*look) for sign, look in looks.items()})
    lines: list[Line] = []
    old = new = 1
    for row, spans in zip(rows, code, strict=False):
        sign = row[:1] or " "
        if hunk := _HUNK.match(row):
            old, new = int(hunk[1]), int(hunk[2])
            lines += [[("⋮".rjust(digits), palette.muted)]] * bool(lines)
        elif sign not in "+- ":
            lines += wrap([(row, palette.muted)], width)
        else:
            color, tint = looks.get(sign, (palette.muted, PLAIN))
            gutter = (Margin(f"{old if sign == '-' else new:>{digits}} {sign} "), color)
            wrapped = wrap(spans, width - digits - 3, words=False)
            more = (Margin(f"{WRAPPED:>{digits + 2}} "), palette.muted)
            lines += [pad(line, width, tint) for line in hang(wrapped, gutter, more)]
            old, new = old + (sign != "+"), new + (sign != "-")
    return lines


def _mark_words(rows: list[str], code: list[Line], styles: dict[str, Style]) -> None:
    """Where lines give way to similar ones, mark what differs."""
    from difflib import SequenceMatcher

    for change in re.finditer(r"(-+)(\+*)", "".join(row[:1] or " " for row in rows)):
        sides = [range(*change.span(group)) for group in (1, 2)]
        old, new = (re.findall(r"\w+| +|\W", "\n".join(rows[y][1:] for y in side)) for side in sides)
        if max(len(old), len(new)) > MAX_COMPARED:
            continue
        opcodes = SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes()
        same = sum(len(word.strip()) for kind, i, j, *_ in opcodes if kind == "equal" for word in old[i:j])
        if 2 * same <= min(len("".join("".join(words).split())) for words in (old, new)):
            continue  # rewritten, not edited
        for side, words, at in ((sides[0], old, 1), (sides[1], new, 3)):
            ends = [0, *accumulate(map(len, words))]
            for opcode in (opcode for opcode in opcodes if opcode[0] != "equal"):
                start, end = (ends[int(index)] for index in opcode[at : at + 2])
                for y in side:
                    code[y] = paint(code[y], start, end, styles[rows[y][0]])
                    start, end = start - len(rows[y]), end - len(rows[y])


@cache
def _stronger(color: Style, tint: Style) -> Style:
    """Bold as well, for a screen with no colour."""
    if not (color.color and tint.bgcolor and tint.bgcolor.triplet):
        return Style(bold=True, underline=True)
    blend = blend_rgb(tint.bgcolor.triplet, color.color.get_truecolor(), 0.22)
    return Style(bold=True, bgcolor=Color.from_triplet(blend))


@lru_cache(maxsize=256)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language.rpartition(".")[2])  # most extensions are also names
    except ClassNotFound:
        return None


@cache
def _style(token: Any, palette: Palette) -> Style:
    if token is None:
        return PLAIN
    return palette[_ROLES[str(token)]] if str(token) in _ROLES else _style(token.parent, palette)
