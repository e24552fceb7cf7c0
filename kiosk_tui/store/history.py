"""Finding a project's stored conversations."""

import contextlib
import json
import mmap
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Prompt, Record
from kiosk_tui.contracts.text import Json
from kiosk_tui.store.folders import project_folder
from kiosk_tui.store.journal import FILE_NAME


@dataclass(frozen=True)
class Stored:
    folder: Path
    modified: float
    size: int

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def title(self) -> str:
        return " ".join(self._find(Prompt).get("text", "(no title)")[:300].split())

    def _find(self, kind: type[Record]) -> Json:
        """One record, found without parsing the others."""
        start = b'\n{"type":"%s",' % kind.__name__.encode()
        with (
            contextlib.suppress(OSError, ValueError),
            (self.folder / FILE_NAME).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            if (position := data.find(start)) >= 0:
                data.seek(position + 1)
                return dict(json.loads(data.readline()))
        return {}


def conversations_folder(root: Path) -> Path:
    return project_folder(root) / "conversations"


def stored_conversations(root: Path) -> list[Stored]:
    """Newest first."""
    found = []
    for path in conversations_folder(root).glob(f"*/{FILE_NAME}"):
        status = path.stat()
        found.append(Stored(path.parent, status.st_mtime, status.st_size))
    return sorted(found, key=lambda stored: stored.modified, reverse=True)


def find_conversation(root: Path, wanted: str) -> Stored:
    """By the start of its id or by its title; the newest if `wanted` is empty."""
    everything = stored_conversations(root)
    if not everything:
        raise KioskError(f"No conversation has been held in {root}. Start one with `kiosk`.")
    if not wanted:
        return everything[0]
    matches = [stored for stored in everything if stored.id.startswith(wanted)]
    matches = matches or [stored for stored in everything if stored.title.casefold() == wanted.casefold()]
    if len(matches) != 1:
        amount = "More than one" if matches else "No"
        raise KioskError(
            f"{amount} conversation here matches {wanted!r}. Pick one with `kiosk -r` or /resume."
        )
    return matches[0]
