"""Looking at one path, without following a link or waiting on a pipe."""

import hashlib
import os
import stat
from operator import attrgetter
from pathlib import PurePath
from typing import NamedTuple

from kiosk_tui.store.checkpoints.changes import Version

MAX_FILE = 64 * 2**20  # bytes; a scan of the tree has a lower limit
SECOND = 10**9
TOO_LARGE, UNREADABLE = "too large", "unreadable"


class Stamp(NamedTuple):
    mode: int = 0
    ino: int = 0
    size: int = 0
    mtime_ns: int = 0
    ctime_ns: int = 0
    nlink: int = 0
    uid: int = 0
    gid: int = 0
    dev: int = 0

    def is_settled(self, now: int) -> bool:
        """Whether the file system's clock has moved on, so that another change would alter the stamp."""
        return now - self.ctime_ns > (SECOND // 20 if self.ctime_ns % SECOND else 2 * SECOND)


class Entry(NamedTuple):
    """What is at a path. With neither a version nor a gap, nothing is."""

    stamp: Stamp | None = None
    version: Version | None = None
    gap: str = ""  # why there is no version


ABSENT = Entry()
_stamp_fields = attrgetter(*(f"st_{name}" for name in Stamp._fields))


def stamp_of(path: str) -> Stamp | None:
    """None if nothing is there; all zeros if there is no telling."""
    try:
        return Stamp._make(_stamp_fields(os.lstat(path)))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return Stamp()


def content_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def version_of(stamp: Stamp, id: str) -> Version:
    if stat.S_ISLNK(stamp.mode):
        return Version("link", 0, id)
    return Version("folder" if stat.S_ISDIR(stamp.mode) else "file", stat.S_IMODE(stamp.mode), id)


def read(path: str, stamp: Stamp | None) -> tuple[Entry, bytes]:
    if stamp is None:
        return ABSENT, b""
    if stat.S_ISDIR(stamp.mode):
        return Entry(stamp, version_of(stamp, "")), b""
    if stamp.size > MAX_FILE:
        return Entry(stamp, gap=TOO_LARGE), b""
    try:
        if stat.S_ISLNK(stamp.mode):
            data = os.readlink(os.fsencode(path))
        elif stat.S_ISREG(stamp.mode):
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
                data = file.read()
        else:
            return Entry(stamp, gap="not a regular file" if stamp.mode else UNREADABLE), b""
    except OSError:
        return Entry(stamp, gap=UNREADABLE), b""
    return Entry(stamp, version_of(stamp, content_id(data))), data


def look(path: str) -> tuple[Entry, bytes]:
    """What lies behind a linked folder is another file, so it counts as absent."""
    return (ABSENT, b"") if is_behind_link(path) else read(path, stamp_of(path))


def is_behind_link(path: str) -> bool:
    return any(map(os.path.islink, PurePath(path).parents))
