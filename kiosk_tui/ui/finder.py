"""Searching a list by typing, while the draft stays as it is: the palette, the keys, earlier messages."""

import re
from collections.abc import Sequence

from textual import events

from kiosk_tui.ui.draw.lines import PLAIN
from kiosk_tui.ui.query import MAX_LENGTH, edited
from kiosk_tui.ui.suggestions import MAX_ROWS, Suggestion, Suggestions

_STEPS = {"up": -1, "down": 1, "pageup": -MAX_ROWS, "pagedown": MAX_ROWS}


class Finder:
    def __init__(
        self, view: Suggestions, title: str, items: Sequence[Suggestion], rows: int = MAX_ROWS
    ) -> None:
        self._view, self._title, self._rows = view, title, rows
        self._items = [(item, item.label.casefold(), item.description.casefold()) for item in items]
        self._search("")

    def press(self, event: events.Key | events.Paste, opener: str) -> bool:
        """False once it is to close. The key that opened it steps on."""
        key = getattr(event, "key", "")
        if key in ("enter", "tab", "escape", "ctrl+c"):
            return False
        if (query := edited(self._query, event)) is not None:
            self._search(query)
        elif key == opener or key in _STEPS:
            self._view.step(_STEPS.get(key, 1))
        return True

    def _search(self, query: str) -> None:
        """Commands that start so; labels, then descriptions, that hold the words; labels with the letters."""
        self._query = query[:MAX_LENGTH]
        palette, words = self._view.palette, self._query.casefold().split()
        letters = re.compile("".join(f"[^{each}]*+{each}" for each in map(re.escape, "".join(words))))
        ranked: tuple[list[Suggestion], ...] = ([], [], [], [])
        for item, label, description in self._items:
            if all(word in label for word in words):
                ranked[bool(words) and not label.startswith(f"/{words[0]}")].append(item)
            elif all(word in label or word in description for word in words):
                ranked[2].append(item)
            elif letters.match(label, 0, 60):
                ranked[3].append(item)
        self._view.show(matches := [item for rank in ranked for item in rank], self._rows)
        ending = "  nothing matches" if not matches else "" if query else "type to search"
        typed = [(self._query, PLAIN), ("▏", palette.accent), (ending, palette.muted)]
        self._view.remark([(f"{self._title}  ", palette.bold + palette.accent), *typed])
