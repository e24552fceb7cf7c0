"""A key that the screen names can be clicked."""

import re

from textual import events

from kiosk_tui.ui.draw.lines import Line

_HINT = re.compile(r"([^ ─│╰╯]+)(?: [^ ─│╰╯]+)*")
_KEYS = {"esc": "escape", "↓": "pagedown", "←→": "space"}


def clicked_key(hints: Line, click: events.Click) -> events.Key | None:
    """`hints` is the whole row under the pointer, which holds only `key_hints` and a frame."""
    for hint in _HINT.finditer("".join(text for text, _ in hints)):
        if click.button == 1 and hint.start() <= click.x < hint.end() and hint[1] != "↑↓":
            return events.Key(_KEYS.get(hint[1], hint[1]), None)
    return None
