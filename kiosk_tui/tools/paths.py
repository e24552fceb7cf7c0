"""From a name that the model typed to a file, and back."""

import os
import re
import unicodedata
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kiosk_tui.contracts.text import short_path
from kiosk_tui.contracts.tool import ToolError

_MAX_NEIGHBOURS = 20_000  # a larger folder is not searched for near names
_SURROGATE = re.compile("[\ud800-\udfff]")
_PUNCTUATION = str.maketrans("‘’“”‐–—", "''\"\"---")


@dataclass(frozen=True, slots=True)
class Target:
    path: Path
    name: str  # for messages
    note: str = ""  # set when this is not quite the file that was asked for


def system_text(text: str, what: str) -> str:
    """Text that can be handed to the operating system."""
    try:
        if b"\0" not in os.fsencode(text):
            return text
    except UnicodeEncodeError:
        pass
    raise ToolError(f"The {what} holds a NUL or half of a Unicode character. Send it again without that.")


def absolute(spelled: str, root: Path) -> Path:
    return root / os.path.expanduser(system_text(spelled, "path"))


def valid_text(text: str) -> str:
    """A name or a line with U+FFFD for each byte that could not be decoded."""
    return _SURROGATE.sub("\ufffd", text)


def shown(path: Path, root: Path) -> str:
    return valid_text(short_path(path, root))


def fold(text: str) -> str:
    """The same string for all spellings that look alike."""
    return unicodedata.normalize("NFKC", valid_text(text)).translate(_PUNCTUATION).casefold()


def missing(path: Path, root: Path) -> ToolError:
    start = valid_text(str(root))
    if not root.is_dir():
        return ToolError(f"The project's folder {start} is gone. Ask the user what became of it.")
    return ToolError(
        f"{shown(path, root)} does not exist. Relative paths start at {start}; Glob finds files."
    )


def locate(spelled: str, root: Path) -> Target:
    """The file of exactly that name, else the only one whose name looks the same."""
    path = absolute(spelled, root)
    near = path if os.path.lexists(path) else _nearest(path)
    if near is None or near == path:
        return Target(path, shown(path, root))
    name = shown(near, root)
    return Target(near, name, f"[No file has exactly that name. Used the only near match, {name!a}.]\n")


def _nearest(path: Path) -> Path | None:
    found = Path(path.anchor)
    for part in path.parts[1:]:
        if os.path.lexists(found / part):
            found /= part
            continue
        try:
            with os.scandir(found) as entries:
                names = [entry.name for entry in islice(entries, _MAX_NEIGHBOURS)]
        except OSError:
            return None
        wanted = fold(part)
        alike = [name for name in names if fold(name) == wanted]
        if len(alike) != 1 or len(names) == _MAX_NEIGHBOURS:
            return None
        found /= alike[0]
    return found
