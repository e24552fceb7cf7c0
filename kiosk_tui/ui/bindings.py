"""The names of keys, and the `keys` table of the user's config."""

import re
from collections.abc import Sequence

from kiosk_tui.project.files import Section
from kiosk_tui.ui.draft import NEWLINE_KEYS

_NAMED = r"f(?:[1-9]|1\d|2[0-4])|enter|escape|tab|up|down|left|right|home|end|pageup|pagedown|insert"
_KEY = re.compile(rf"(?:(?:alt|ctrl|shift)\+)*(?:{_NAMED})|(?:(?:alt|ctrl)\+)+(?:shift\+)?[a-z0-9]")
_SPELLINGS = {"esc": "escape", "pgup": "pageup", "pgdn": "pagedown", "control": "ctrl", "return": "enter"}
_RESERVED = (
    "ctrl+h",
    "ctrl+i",
    "ctrl+m",
    *NEWLINE_KEYS,
)  # a terminal sends Backspace, Tab and Enter for these


def bind(defaults: dict[str, str], sections: Sequence[Section]) -> tuple[dict[str, str], list[str]]:
    """The key of each action, and what is wrong with the entries that were skipped."""
    keys, problems = dict(defaults), []
    sources: dict[str, Section] = {}
    for section in sections:
        if section.project or not isinstance(section.value, dict):
            cause = '"keys" is skipped. Make it a table of actions and keys, in your own config.'
            problems.append(section.problem(cause, "keys"))
            continue
        for name, written in section.value.items():
            action = name.lower().replace("-", "_")
            *held, last = (_SPELLINGS.get(part, part) for part in re.split(r" *[+-] *", str(written).lower()))
            key = "+".join([*sorted(held), last])
            if action not in defaults:
                cause = f'"{name}" is not an action. Use one of: {", ".join(defaults)}.'
                problems.append(section.problem(cause, "keys", name))
            elif key != defaults[action] and (key in _RESERVED or not _KEY.fullmatch(key)):
                cause = f'"{name}" cannot be {written!r}. Name a key such as "ctrl+n", "alt+x" or "f5".'
                problems.append(section.problem(cause, "keys", name))
            else:
                keys[action], sources[action] = key, section
    # Only now, so that two actions can swap their keys.
    while clash := next(((a, b) for a in sources for b in keys if a != b and keys[a] == keys[b]), None):
        action, other = clash
        cause = f'"{action}" cannot be {keys[action]}, the key of "{other}". Give that one another too.'
        problems.append(sources.pop(action).problem(cause, "keys", action))
        keys[action] = defaults[action]
    return keys, problems
