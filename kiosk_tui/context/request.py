"""A request is the window's bytes, joined."""

from collections.abc import Sequence
from itertools import groupby

from kiosk_tui.context.items import Item
from kiosk_tui.context.window import Window
from kiosk_tui.contracts.text import Json, to_json


def build_request(window: Window, parameters: Json) -> bytes:
    """Cache markers go where other conversations diverge, where the last request ended, and at the end.

    The second keeps a step with many blocks from passing the API's 20-block look-back.
    """
    ends = [window.prefix, window.items[: window.cached], window.items]
    marked = {item for items in ends if (item := _last_markable(items))}
    return join(parameters, window.prefix, window.items, marked)


def join(parameters: Json, prefix: Sequence[Item], items: Sequence[Item], marked: set[Item]) -> bytes:
    marker = b',"cache_control":{"type":"ephemeral"}}'
    parts = [to_json(parameters)[:-1]]

    def add(opening: bytes, group: Sequence[Item], closing: bytes) -> None:
        parts.append(opening)
        for item in group:
            parts.extend((item.data[:-1] + marker if item in marked else item.data, b","))
        parts[-1] = closing

    for role, group in groupby(prefix, lambda item: item.role):
        add(b',"%s":[' % role.encode(), list(group), b"]")
    parts.append(b',"messages":[')
    for role, group in groupby(items, lambda item: item.role):
        add(b'{"role":"%s","content":[' % role.encode(), list(group), b"]},")
    parts[-1] = b"]}]}"
    return b"".join(parts)


def _last_markable(items: Sequence[Item]) -> Item | None:
    return next((item for item in reversed(items) if item.kind != "thinking"), None)
