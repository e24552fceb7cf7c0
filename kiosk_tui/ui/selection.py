"""What the mouse has swept over in a scrolling text, and the source behind it."""

import re
from dataclasses import dataclass

from kiosk_tui.contracts.markdown import code_blocks
from kiosk_tui.ui.draw.entries import Prose
from kiosk_tui.ui.draw.scroll import Scroll
from kiosk_tui.ui.draw.source import excerpt, offsets, words

Point = tuple[int, int, int]  # an entry, a row of it, and a character in that row

FAR = 1 << 30


@dataclass
class Selection:
    anchor: Point
    head: Point

    def columns(self, index: int, row: int) -> tuple[int, int]:
        first, last = sorted((self.anchor, self.head))
        if not first[:2] <= (index, row) <= last[:2]:
            return 0, 0
        return first[2] if (index, row) == first[:2] else 0, last[2] + 1 if (index, row) == last[:2] else FAR

    def source(self, scroll: Scroll) -> str:
        first, last = sorted((self.anchor, self.head))

        def covered(index: int) -> tuple[list[int], list[int]]:
            found = words(scroll.entries[index], scroll.width, scroll.palette)
            low, high = first[1:] if index == first[0] else (0, 0), last[1:] if index == last[0] else (FAR, 0)
            return offsets(found, low, high), offsets(found, (0, 0), (FAR, 0))

        indexes = range(first[0], min(last[0] + 1, len(scroll.entries)))
        top = next((index for index in indexes if covered(index)[0]), None)
        if top is None:
            return ""
        bottom = next(index for index in reversed(indexes) if covered(index)[0])
        entries = [scroll.entries[index] for index in range(top, bottom + 1)]
        (opening, all_opening), (closing, all_closing) = covered(top), covered(bottom)
        start, end, head, tail = opening[0], closing[-1] + 1, entries[0].source, entries[-1].source
        indent = 0
        if top == bottom and isinstance(entries[0], Prose):  # code in a list is indented with it
            lines = range(head.count("\n", 0, start), head.count("\n", 0, end) + 1)
            for block in code_blocks(head):
                if lines[0] in block.lines and lines[-1] in block.lines:
                    indent = block.indent
        if top < bottom or "\n" in head[start:end]:  # whole lines bring their indentation and markup
            line_start, line_end = head.rfind("\n", 0, start) + 1, (tail + "\n").find("\n", end)
            start = (
                start
                if any(line_start <= at < start for at in all_opening)
                else min(start, line_start + indent)
            )
            end = end if any(end <= at < line_end for at in all_closing) else line_end
        if top < bottom and not all(entry.joined for entry in entries[1:]):  # and whole blocks, their fences
            start = 0 if opening[0] == all_opening[0] else start
            end = len(tail) if closing[-1] == all_closing[-1] and entries[-1].fenced else end
        return re.sub(rf"\n[ >]{{0,{indent}}}", "\n", excerpt(entries, start, end))
