"""What the user has typed in a project: earlier messages, and those not yet sent."""

import contextlib
import json
import os
import re
from pathlib import Path

from kiosk_tui.contracts.secrets import hide
from kiosk_tui.contracts.text import decode, to_json
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.folders import make_private, project_folder

MAX_ENTRIES, MAX_BYTES = 1000, 4_000_000

_CREDENTIAL = re.compile(r"sk-ant-\w|^\s*/config\s+(api.?key|env)", re.IGNORECASE)


class Typed:
    """A disk that fails here must not stop the typing, so no method raises."""

    def __init__(self, root: Path) -> None:
        self._folder = project_folder(root)
        self._history = self._folder / "history.jsonl"
        self._unsent = self._folder / f"draft-{os.getpid()}.txt"
        self.unsaved = ""  # the last text that the disk refused

    def history(self) -> list[str]:
        """Oldest first. Reading it also cuts it to size."""
        entries = []
        with contextlib.suppress(OSError):
            data = self._history.read_bytes()
            lines = data[-MAX_BYTES:].splitlines(keepends=True)[-MAX_ENTRIES:]
            for line in lines:
                with contextlib.suppress(ValueError, KeyError, TypeError):  # a line that was cut short
                    entries.append(str(json.loads(line)["text"]))
            if len(kept := b"".join(lines)) < len(data):
                replace_file(self._history, kept, 0o600)
        return entries

    def add(self, text: str) -> None:
        self._write(self._history, os.O_APPEND, text, to_json({"text": text}) + b"\n")

    def keep_unsent(self, text: str) -> None:
        self.unsaved = ""
        if text.strip():
            self._write(self._unsent, os.O_TRUNC, text, text.encode(errors="replace"))
        else:
            with contextlib.suppress(OSError):
                self._unsent.unlink()

    def take_unsent(self) -> list[str]:
        """What each Kiosk that has ended, however it ended, left behind."""
        texts = []
        for path in self._folder.glob("draft*.txt"):
            with contextlib.suppress(OSError):
                if not _is_another_kiosk(path.stem.removeprefix("draft-")):
                    texts.append(decode(path.read_bytes()))
                    path.unlink()
        return texts

    def _write(self, path: Path, flag: int, text: str, data: bytes) -> None:
        """Without waiting for the disk, since keys would wait too."""
        if not _CREDENTIAL.search(text) and hide(text) == text:
            try:
                make_private(self._folder)
                with open(os.open(path, os.O_WRONLY | os.O_CREAT | flag, 0o600), "wb") as file:
                    file.write(data)
            except OSError:
                self.unsaved = text


def _is_another_kiosk(pid: str) -> bool:
    try:
        os.kill(int(pid), 0)
    except (OSError, ValueError, OverflowError):
        return False
    return int(pid) != os.getpid()
