"""Numbered lines, as many as fit in one result."""

import re
from dataclasses import dataclass

from kiosk_tui.tools.output import ROOM
from kiosk_tui.tools.paths import valid_text

MAX_LINE = 2_000

_STRIDE = 2**16
_LINE = re.compile("^.*$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Page:
    text: str
    lines: range  # numbered from 1
    cut: list[int]  # those of them that are not shown whole


def page(text: str, lines: range, width: int = MAX_LINE) -> Page:
    rows: list[str] = []
    cut = []
    size = 0
    for number, line in zip(lines, _LINE.finditer(text, _start_of(lines.start, text)), strict=False):
        start, end = line.span()
        row = f"{number}|{text[start : min(end, start + width)]}"
        if end - start > width:
            row += f"[… {end - start - width:,} more characters]"
        size += len(row) + 1
        if rows and size > ROOM:
            break
        rows.append(row)
        if end - start > width:
            cut.append(number)
    return Page(valid_text("\n".join(rows)), lines[: len(rows)], cut)


def _start_of(number: int, text: str) -> int:
    position, to_pass = 0, number - 1
    while position < len(text) and (passed := text.count("\n", position, position + _STRIDE)) < to_pass:
        position, to_pass = position + _STRIDE, to_pass - passed
    for _ in range(to_pass):
        position = text.index("\n", position) + 1
    return position
