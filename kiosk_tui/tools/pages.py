"""Numbered lines, as many as fit in one result."""

import re
from dataclasses import dataclass
from itertools import islice

from kiosk_tui.tools.output import ROOM
from kiosk_tui.tools.paths import valid_text

MAX_LINE = 2_000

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
    for number, line in zip(lines, islice(_LINE.finditer(text), lines.start - 1, None), strict=False):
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
