"""A file's bytes as text that can be written back unchanged."""

import codecs
import hashlib
import os
import stat
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kiosk_tui.contracts.secrets import HIDDEN, hide
from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.tools.paths import Target, missing

MAX_BYTES = 32 * 2**20
TOO_LARGE = f"larger than {MAX_BYTES // 2**20} MB"

# UTF-32 LE comes first because its mark starts with that of UTF-16 LE.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
    b"": "utf-8",
}


def load(target: Target, root: Path) -> bytes:
    """A regular file's bytes, up to one more than MAX_BYTES."""
    try:
        mode = target.path.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        raise missing(target.path, root) from None
    if stat.S_ISDIR(mode):
        raise ToolError(f"{target.name} is a folder. List it with Glob or `ls`.")
    if not stat.S_ISREG(mode):
        raise ToolError(f"{target.name} is a pipe, socket or device, not a regular file.")
    with target.path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def version(path: Path, data: bytes) -> dict[str, str]:
    """The entry in `Workspace.seen` that stands for this content of this file."""
    return {os.path.realpath(path): hashlib.sha256(data).hexdigest()}


def line_count(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))


@dataclass(frozen=True)
class TextFile:
    """Bytes that are not valid in the encoding are held in `text` as surrogates."""

    name: str
    data: bytes

    @cached_property
    def mark(self) -> bytes:
        """The BOM, if it has one."""
        return next(mark for mark in _MARKS if self.data.startswith(mark))

    @property
    def _codec(self) -> tuple[str, str]:
        encoding = _MARKS[self.mark]
        return encoding, "surrogateescape" if encoding == "utf-8" else "surrogatepass"

    @cached_property
    def text(self) -> str:
        try:
            text = self.data[len(self.mark) :].decode(*self._codec)
        except UnicodeDecodeError:
            raise ToolError(f"{self.name} is damaged {self._codec[0]} text. Inspect it with Bash.") from None
        if "\0" in text[:8192]:
            raise ToolError(f"{self.name} is binary, or UTF-16 with no BOM. Inspect it with Bash (`file`).")
        return text

    @cached_property
    def newline(self) -> str:
        """The commonest line ending."""
        if "\n" not in self.text:
            return "\r" if "\r" in self.text else "\n"
        return "\r\n" if self.text.count("\r\n") * 2 > self.text.count("\n") else "\n"

    @property
    def is_uniform(self) -> bool:
        return self.text.count("\r\n") in (0, self.text.count("\n"))

    @cached_property
    def plain(self) -> str:
        """The text as the model sees it: every line ends in LF."""
        return self.text.replace("\r" if self.newline == "\r" else "\r\n", "\n")

    @cached_property
    def foreign(self) -> bool:
        """Whether it is in some other encoding, such as Latin-1 or Shift-JIS."""
        return not _is_unicode(self.text)

    def check_addition(self, text: str) -> None:
        """Refuse text from the model that this file may not be able to hold."""
        if not _is_unicode(text):
            raise ToolError("The new text holds half of a Unicode character. Send it again without that.")
        if HIDDEN in text and hide(self.text) != self.text:
            raise ToolError(f"{self.name} would lose the key that {HIDDEN} stands for. Edit around it.")
        if self.foreign and not text.isascii():
            raise ToolError(
                f"{self.name} is not UTF-8, so only ASCII can be written to it without mixing encodings. "
                "Keep other characters out of the change, or use a script that knows the encoding."
            )

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(*self._codec)


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
