"""Finding a project's stored conversations."""

import contextlib
import json
import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Prompt, Record, Title
from kiosk_tui.contracts.text import Json
from kiosk_tui.store.folders import data_folder, project_folder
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
        text = self._find(Title, last=True).get("name") or self._find(Prompt).get("text", "(no title)")
        return " ".join(text[:300].split())

    def lines(self, *kinds: type[Record]) -> Iterator[Json]:
        """The records of some kinds, as they are stored, without parsing the others."""
        starts = tuple(map(_start, kinds))
        with contextlib.suppress(OSError), (self.folder / FILE_NAME).open("rb") as file:
            for line in file:
                if line.startswith(starts):
                    with contextlib.suppress(ValueError):
                        yield json.loads(line)

    def _find(self, kind: type[Record], last: bool = False) -> Json:
        start = b"\n" + _start(kind)
        with (
            contextlib.suppress(OSError, ValueError),
            (self.folder / FILE_NAME).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            if (position := data.rfind(start) if last else data.find(start)) >= 0:
                data.seek(position + 1)
                return dict(json.loads(data.readline()))
        return {}


def _start(kind: type[Record]) -> bytes:
    return b'{"type":"%s",' % kind.__name__.encode()


def conversations_folder(root: Path) -> Path:
    return project_folder(root) / "conversations"


def stored_conversations(root: Path | None) -> list[Stored]:
    """Of one project or of all, newest first."""
    found = []
    folders = [conversations_folder(root)] if root else data_folder().glob("projects/*/conversations")
    for path in (path for folder in folders for path in folder.glob(f"*/{FILE_NAME}")):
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
