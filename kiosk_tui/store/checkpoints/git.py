"""Two optional jobs for git, run in an empty repository of Kiosk's, with nobody's configuration."""

import os
import shutil
import stat
import struct
import subprocess
import weakref
from bisect import bisect_left
from pathlib import Path

from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.checkpoints.disk import SECOND, Stamp
from kiosk_tui.store.folders import make_private

_INDEX_ENTRY = struct.Struct(">10I20sH")
_EMPTY_BLOB = bytes.fromhex("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391")


class Git:
    def __init__(self, root: str, folder: Path) -> None:
        self._root = root
        self._repository = folder.absolute() / "git"
        found = shutil.which("git")
        ours = found and os.path.isabs(found) and not Path(found).resolve().is_relative_to(root)
        self._program = found if ours else None
        self._index: int | None = None
        self._tracked: dict[str, list[str]] = {}

    def tracks(self, index: str, name: str) -> bool:
        """Whether a repository's index, which is only read, has this file or one in this folder."""
        if index not in self._tracked:
            self._tracked[index] = sorted(self._names("ls-files", index) or [])
        names = self._tracked[index]
        at, inside = bisect_left(names, name), bisect_left(names, f"{name}/")
        return name in names[at : at + 1] or inside < bisect_left(names, f"{name}0")  # "0" follows "/"

    def watch(self, stamps: dict[str, Stamp]) -> bool:
        """Write an index of stamps alone. Git compares them in threads, four times as fast as Python."""
        import tempfile

        if not self._program:
            return False
        names = sorted((os.fsencode(path[len(self._root) + 1 :]), stamp) for path, stamp in stamps.items())
        data = struct.pack(">4sII", b"DIRC", 2, len(names)) + b"".join(_entry(*each) for each in names)
        try:
            if self._index is None:
                self._index, path = tempfile.mkstemp(dir=make_private(self._repository))
                weakref.finalize(self, os.close, self._index)
                os.unlink(path)
            with open(self._index, "wb", closefd=False) as file:
                file.seek(0)
                file.write(data + bytes(20))  # only fsck reads the checksum
                file.truncate()
            os.utime(self._index, (0, 0))  # with no date on the index, git never opens a file
        except OSError:
            return False
        return True

    def touched(self) -> list[str] | None:
        """The watched files whose stamp differs, to the second. None if git failed."""
        names = self._names("diff-files", f"/dev/fd/{self._index}", "--name-only")
        return None if names is None else [f"{self._root}/{name}" for name in names]

    def _names(self, command: str, index: str, *options: str) -> list[str] | None:
        if not self._program:
            return None
        try:
            if not (self._repository / "HEAD").exists():
                make_private(self._repository / "objects")
                make_private(self._repository / "refs")
                replace_file(self._repository / "HEAD", b"ref: refs/heads/none\n")
            output = subprocess.run(
                [self._program, command, "-z", *options],
                cwd=self._root,
                env={
                    "GIT_DIR": str(self._repository),
                    "GIT_WORK_TREE": self._root,
                    "GIT_INDEX_FILE": index,
                    "GIT_CONFIG_NOSYSTEM": "1",
                },
                pass_fds=() if self._index is None else (self._index,),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=10,
                check=True,
            ).stdout
        except (OSError, subprocess.SubprocessError):
            return None
        return os.fsdecode(output).split("\0")[:-1]


def _entry(name: bytes, stamp: Stamp) -> bytes:
    mode = 0o120000 if stat.S_ISLNK(stamp.mode) else 0o100755 if stamp.mode & 0o100 else 0o100644
    times = (*divmod(stamp.ctime_ns, SECOND), *divmod(stamp.mtime_ns, SECOND))
    numbers = (*times, stamp.dev, stamp.ino, mode, stamp.uid, stamp.gid, stamp.size)
    head = _INDEX_ENTRY.pack(*[number & 0xFFFFFFFF for number in numbers], _EMPTY_BLOB, min(len(name), 0xFFF))
    return head + name + bytes(8 - (len(head) + len(name)) % 8)
