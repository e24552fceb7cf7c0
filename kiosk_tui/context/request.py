"""A request is the window's bytes, joined."""

import contextlib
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
    ends = [window.prefix, window.items[max(0, window.cached - 50) : window.cached]]
    if to_the_end:
        ends += [[window.last_cleared] if window.last_cleared else [], window.items]
    lasts = (
        next((i for i in reversed(items) if i.kind not in ("thinking", "effort")), None) for items in ends
    )
    return {item for item in lasts if item}


class Joiner:
    """It keeps each item's piece of the last request, so that a step costs only what it adds."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._pieces: list[bytes] = []

    def join(
        self, parameters: Json, prefix: Sequence[Item], items: list[Item], marked: set[Item], ttl: int
    ) -> bytes:
        if items[: len(self._items)] != self._items:
            self._items, self._pieces = [], []
        for item in items[len(self._items) :]:
            self._pieces.append(_between(self._items[-1].role if self._items else "", item.role) + item.data)
            self._items.append(item)
        pieces = self._pieces.copy()
        for item in marked.difference(prefix):
            with contextlib.suppress(ValueError):  # a side request need not hold it
                at = items.index(item)
                pieces[at] = pieces[at][:-1] + _MARKERS[ttl]
        head = to_json(parameters)[:-1]
        for role, group in groupby((item for item in prefix if item.data), lambda item: item.role):
            blocks = (item.data[:-1] + _MARKERS[ttl] if item in marked else item.data for item in group)
            head += b',"%s":[%s]' % (role.encode(), b",".join(blocks))
        return b"".join([head, b',"messages":[', *pieces, _closing(items[-1].role), b"]}"])


def _between(before: str, role: str) -> bytes:
    """An effort item is a whole message by itself."""
    if before == role:
        return b","
    opening = b"" if role == "effort" else b'{"role":"%s","content":[' % role.encode()
    return _closing(before) + b"," + opening if before else opening


def _closing(role: str) -> bytes:
    return b"" if role == "effort" else b"]}"
