"""A line of text that is searched for as it is typed."""

import asyncio
import re
import time
from collections.abc import Callable, Iterator

from textual import events

from kiosk_tui.ui.draw.lines import PLAIN, Line
from kiosk_tui.ui.theme import Palette

MAX_LENGTH, MAX_PASTE = 200, 4000
SLICE_SECONDS, SHOW_SECONDS = 0.004, 0.1

_CUTS = {"backspace": r".$", "ctrl+w": r"\S*\s*$", "ctrl+u": r".*"}


def edited(text: str, event: events.Key | events.Paste) -> str | None:
    """Any one-line box after a key or a paste. None if the key does not edit."""
    if isinstance(event, events.Paste):
        return text + " ".join(event.text[:MAX_PASTE].split())
    if event.key in _CUTS:
        return re.sub(_CUTS[event.key], "", text, count=1)
    return text + (event.character or "") if event.is_printable else None


class Query:
    """`scan` starts afresh at each change. It yields after each step, so that keys get their turn."""

    def __init__(self, scan: Callable[[], Iterator[object]], show: Callable[[], None]) -> None:
        self.text = ""
        self.typing = False
        self._scan, self._show = scan, show
        self._next: asyncio.Handle | None = None

    @property
    def scanning(self) -> bool:
        return self._next is not None

    def set(self, text: str) -> None:
        self.text = text[:MAX_LENGTH]
        if self._next:
            self._next.cancel()
        self._advance(self._scan(), 0)

    def press(self, event: events.Key | events.Paste) -> bool:
        if (text := edited(self.text, event)) is not None:
            self.set(text)
        return text is not None

    def draw(self, label: str, palette: Palette) -> Line:
        cursor = (" " * self.typing, palette.reverse)
        return [(label, palette.bold + palette.accent), (self.text, PLAIN), cursor]

    def _advance(self, steps: Iterator[object], shown: float) -> None:
        started, self._next = time.monotonic(), None
        due = started - shown > SHOW_SECONDS
        for _ in steps:
            if time.monotonic() - started > SLICE_SECONDS:
                self._next = asyncio.get_running_loop().call_later(
                    0.001, self._advance, steps, started if due else shown
                )
                break
        if due or not self._next:
            self._show()
