"""Drawing Markdown, parsed by markdown-it, as lines."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.style import Style

from kiosk_tui.contracts.markdown import parser
from kiosk_tui.ui.draw.code import draw_code
from kiosk_tui.ui.draw.lines import PLAIN, Line, Margin, Overflow, Span, hang, pad, width_of, wrap
from kiosk_tui.ui.theme import Palette

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

_EMPHASIS = {
    "strong": Style(bold=True),
    "em": Style(italic=True),
    "s": Style(strike=True),
    "link": Style(underline=True),
}


def draw_markdown(source: str, width: int, palette: Palette) -> list[Line]:
    from markdown_it.tree import SyntaxTreeNode

    return _blocks(SyntaxTreeNode(parser().parse(source)).children, width, palette)


def _blocks(nodes: Sequence["Node"], width: int, palette: Palette, tight: bool = False) -> list[Line]:
    lines: list[Line] = []
    for node in nodes:
        if lines and not tight:
            lines.append([])
        lines += _block(node, width, palette)
    return lines or [[]]


def _block(node: "Node", width: int, palette: Palette) -> list[Line]:
    match node.type:
        case "heading":
            style = palette.bold + palette.accent if node.tag in ("h1", "h2") else palette.bold
            return wrap(_inline(node, style, palette), width)
        case "fence" | "code_block":
            return draw_code(node.content.removesuffix("\n"), "".join(node.info.split()[:1]), width, palette)
        case "bullet_list" | "ordered_list":
            return [line for item in node.children for line in _list_item(item, width, palette)]
        case "blockquote":
            bar = ("▎ ", palette.faint)
            return hang(_blocks(node.children, width - 2, palette), bar, bar)
        case "hr":
            return [[("─" * width, palette.faint)]]
        case "table":
            return _table(node, width, palette)
    return wrap(_inline(node, PLAIN, palette), width)


def _list_item(item: "Node", width: int, palette: Palette) -> list[Line]:
    marker = f"{item.info}. " if item.info else "• "
    return hang(_blocks(item.children, width - len(marker), palette, tight=True), (marker, palette.muted))


def _inline(parent: "Node", style: Style, palette: Palette) -> Iterator[Span]:
    for node in parent.children:
        if node.type == "text":
            yield node.content, style
        elif node.type == "code_inline":
            yield node.content, style + palette["name"]
        elif node.type in ("softbreak", "hardbreak"):
            yield "\n", style
        else:
            spans = list(_inline(node, style + _EMPHASIS.get(node.type, PLAIN), palette))
            yield from spans
            address = node.attrs.get("href") or node.attrs.get("src")
            if address and address != "".join(text for text, _ in spans):
                yield f" ({address})", palette.muted


def _table(table: "Node", width: int, palette: Palette) -> list[Line]:
    rows = [row.children for section in table.children for row in section.children]
    cells = [
        [list(_inline(cell, PLAIN if index else palette.bold, palette)) for cell in row]
        for index, row in enumerate(rows)
    ]
    widths = _column_widths([max(2, *map(width_of, column)) for column in zip(*cells, strict=True)], width)
    if min(widths) < 2:  # too many columns for the screen: one record after another
        return [
            line
            for row in cells[1:] or cells
            for name, value in zip(cells[0], row, strict=True)
            for line in wrap([*name, (": ", palette.muted), *value], width)
        ]
    right = ["right" in str(cell.attrs.get("style")) for cell in rows[0]]
    lines: list[Line] = []
    for index, row in enumerate(cells):
        wrapped = [wrap(cell, size) for cell, size in zip(row, widths, strict=True)]
        for y in range(max(map(len, wrapped))):
            line: Line = []
            for cell, size, to_right in zip(wrapped, widths, right, strict=True):
                part = cell[y] if y < len(cell) else []
                part = [(Overflow(text), style) for text, style in part] if y else part
                part = [(" " * (size - width_of(part)), PLAIN), *part] if to_right else pad(part, size)
                line += [(Margin(" │ "), palette.faint), *part]
            lines.append(line[1:])
        if index == 0:
            lines.append([("─┼─".join("─" * size for size in widths), palette.faint)])
    return lines


def _column_widths(wanted: list[int], width: int) -> list[int]:
    """Narrow columns get what they want, and the wide ones share the rest."""
    room = width - 3 * (len(wanted) - 1)
    widths = list(wanted)
    for done, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[index] = min(wanted[index], room // (len(wanted) - done))
        room -= widths[index]
    return widths
