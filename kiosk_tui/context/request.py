"""A request is the window's bytes, joined."""

from collections.abc import Sequence
from itertools import groupby

from kiosk_tui.context.items import Item
from kiosk_tui.context.window import Window
from kiosk_tui.contracts.text import Json, to_json

_MARKERS = {
    300: b',"cache_control":{"type":"ephemeral"}}',
    3600: b',"cache_control":{"type":"ephemeral","ttl":"1h"}}',
}


def markers(window: Window, to_the_end: bool = True) -> set[Item]:
    """The items that end a cache entry, four at most.

    They are where other conversations diverge, where the next clearing will start, where the last request
    ended (or a step with many blocks would pass the API's 20-block look-back), and at the end.
    """
    cleared = [window.last_cleared] if window.last_cleared else []
    ends = [window.prefix, window.items[: window.cached], *[cleared, window.items] * to_the_end]
    lasts = (
        next((i for i in reversed(items) if i.kind not in ("thinking", "effort")), None) for items in ends
    )
    return {item for item in lasts if item}


def join(
    parameters: Json, prefix: Sequence[Item], items: Sequence[Item], marked: set[Item], ttl: int
) -> bytes:
    parts = [to_json(parameters)[:-1]]

    def add(opening: bytes, group: Sequence[Item], closing: bytes) -> None:
        parts.append(opening)
        for item in group:
            parts.extend((item.data[:-1] + _MARKERS[ttl] if item in marked else item.data, b","))
        parts[-1] = closing

    for role, group in groupby((item for item in prefix if item.data), lambda item: item.role):
        add(b',"%s":[' % role.encode(), list(group), b"]")
    parts.append(b',"messages":[')
    for role, group in groupby(items, lambda item: item.role):
        if role == "effort":
            add(b"", list(group), b",")
        else:
            add(b'{"role":"%s","content":[' % role.encode(), list(group), b"]},")
    parts[-1] = parts[-1][:-1] + b"]}"
    return b"".join(parts)
