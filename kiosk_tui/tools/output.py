"""Keeping a result small: what is too long for the model goes to a private file."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kiosk_tui.contracts.secrets import hide
from kiosk_tui.integrations.tasks import finish
from kiosk_tui.store.folders import make_private

LIMIT = 30_000  # characters in a result
ROOM = LIMIT - 2_000  # what a tool may fill before it adds its notes
HEAD, TAIL = 4_000, 8_000  # what the model gets of a longer one
FILE_LIMIT = 8_000_000  # characters; even at four bytes each, Read can open the file

# One thread keeps the writes in order and a slow disk off the event loop.
_writer = ThreadPoolExecutor(1, "kiosk-spill")


class Capture:
    """Text that arrives in pieces, held in bounded memory and bounded disk."""

    def __init__(self, folder: Path, limit: int = LIMIT) -> None:
        self.path = folder / f"{os.urandom(4).hex()}.txt"
        self.size = 0
        self.tail = ""
        self._limit = limit
        self._head = ""
        self._saving = False
        self._failure = ""

    def add(self, text: str) -> None:
        if self.size + len(text) > self._limit:
            self.save()
        if self._saving and self.size < FILE_LIMIT:
            _writer.submit(self._append, text[: FILE_LIMIT - self.size])
        self._head += text[: self._limit - len(self._head)]
        self.tail = (self.tail + text[-TAIL:])[-TAIL:]
        self.size += len(text)

    def save(self) -> None:
        """Put the text so far, and all that follows, in the file."""
        if not self._saving:
            self._saving = True
            _writer.submit(self._append, self._head)

    def end(self) -> None:
        """No more will come, so a full file can be given its last lines."""
        if (unsaved := self.size - FILE_LIMIT) > 0:
            gap = f"\n[{unsaved - TAIL:,} characters not kept]\n" if unsaved > TAIL else ""
            _writer.submit(self._append, gap + self.tail[-unsaved:])

    async def whereabouts(self) -> str:
        """A sentence that names the file, or says why there is none."""
        await finish(_writer.submit(lambda: None).result)  # the writes before it are then done
        if self._failure:
            return f"The output could not be saved in {self.path.parent}: {self._failure}."
        if self.size > FILE_LIMIT:
            return f"The first {FILE_LIMIT:,} characters of the output are in {self.path}"
        return f"The output is saved in {self.path}"

    async def text(self) -> str:
        """All of the text if it is short, else its head and tail."""
        if self.size <= self._limit:
            return self._head
        head, tail = self._head[:HEAD], self.tail
        if (end := head.rfind("\n", -200)) >= 0:
            head = head[:end]
        tail = tail[tail.find("\n", 0, 200) + 1 :]
        omitted = self.size - len(head) - len(tail)
        return f"{head}\n[{omitted:,} characters omitted. {await self.whereabouts()}]\n{tail}"

    def _append(self, text: str) -> None:
        if self._failure:
            return
        try:
            make_private(self.path.parent)
            with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(text.encode(errors="replace"))
        except OSError as error:
            self._failure = error.strerror or str(error)


async def bounded(text: str, folder: Path) -> str:
    """The text itself if it fits in a result, else its head, its tail and the path of a file that has it."""
    capture = Capture(folder)
    capture.add(hide(text))
    capture.end()
    return await capture.text()
