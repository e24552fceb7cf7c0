"""Reading configuration files safely, and noticing cheaply when they change."""

import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import decode

T = TypeVar("T")
Signature = tuple[int, int, int, int]  # change time, modification time, size, inode

_SECOND = 1_000_000_000
_CLOCK_TICK = _SECOND // 50


class FileFault(KioskError):
    """What is wrong with a file, said without its name, which the caller spells."""

    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line

    def at(self, label: str) -> str:
        return f"{label}:{self.line}: {self}"


def read_text(path: str | os.PathLike[str], limit: int) -> tuple[str, FileFault | None]:
    """A file's text with Unix line ends, and a warning if some was unreadable. A missing file is empty."""
    try:
        # Opening a pipe or a device can block, or set something off.
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise FileFault("this is not a regular file, so it is skipped. Replace it with one.")
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            data = file.read(limit + 1) or b""
    except (FileNotFoundError, NotADirectoryError):
        return "", None
    except OSError as error:
        raise FileFault(f"cannot be read ({error.strerror}). Check its permissions and links.") from error
    if len(data) > limit:
        raise FileFault(f"larger than {limit // 1024:,} KiB, so it is skipped. Shorten or split it.")
    text = decode(data).replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise FileFault("this is not text, so it is skipped. Save it as UTF-8 text.")
    if "\ufffd" in text and "\ufffd".encode() not in data:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        return text, FileFault("some characters could not be read. Save the file as UTF-8.", line)
    return text, None


def signature_of(path: str) -> Signature | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def settled(signature: Signature | None) -> bool:
    """Whether any further write must change the signature. Two in one tick of the file clock may not."""
    if signature is None:
        return True
    changed = signature[0]
    return abs(time.time_ns() - changed) > (_CLOCK_TICK if changed % _SECOND else 2 * _SECOND)


@dataclass(slots=True)
class _Known:
    signature: Signature | None
    settled: bool
    answers: dict[Callable[[str], Any], Any] = field(default_factory=dict)


class Disk:
    """Answers to questions about paths, kept true at the price of one `stat` a path."""

    def __init__(self) -> None:
        self._known: dict[str, _Known] = {}
        self._earlier: dict[str, _Known] = {}

    def ask(self, question: Callable[[str], T], path: str) -> T:
        """`question(path)` as of the last `update`."""
        known = self._known.get(path) or self._earlier.get(path)
        if known is None:
            signature = signature_of(path)
            known = _Known(signature, settled(signature))
        self._known[path] = known
        if question not in known.answers:
            known.answers[question] = question(path)
        answer: T = known.answers[question]
        return answer

    def update(self) -> bool:
        """Ask again about the paths that changed, and say whether any answer did."""
        self._earlier = {}
        changed = False
        for path, known in self._known.items():
            signature = signature_of(path)
            if signature != known.signature or not known.settled:
                known.signature, known.settled = signature, settled(signature)
                answers = {question: question(path) for question in known.answers}
                changed |= answers != known.answers
                known.answers = answers
        return changed

    def begin(self) -> None:
        """Stop following every path that is not asked about again before the next `update`."""
        self._earlier, self._known = self._known, {}
