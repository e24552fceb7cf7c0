"""The project's files as last seen, with their contents stored, brought up to date by their stamps."""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.store.checkpoints import disk
from kiosk_tui.store.checkpoints.contents import Contents
from kiosk_tui.store.checkpoints.disk import ABSENT, SECOND, Entry, Stamp, stamp_of
from kiosk_tui.store.checkpoints.git import Git
from kiosk_tui.store.checkpoints.ignores import FILE_NAME, Ignores
from kiosk_tui.store.folders import data_folder

MAX_ENTRIES = 150_000
MAX_BYTES = 2**30  # of the files that are kept
MAX_FILE = 10 * 2**20
LIST_SECONDS = 10
READ_SECONDS = 5  # what is still unread then waits for the next scan
SLOW_SECONDS = 0.5
MANY = 2_000  # files that are worth handing to git

IGNORED, UNREAD, HISTORY = "ignored", "not saved in time", "version control data"
_HISTORIES = {".git", ".hg", ".jj", ".svn"}
_LITTER = {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".DS_Store"}


class TooLargeError(KioskError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"Rewind does not cover commands here: {reason}. "
            "Start Kiosk in a smaller folder, or list bulky folders in .gitignore."
        )


class Tree:
    """As in git, a file that is covered stays so when a pattern comes to match it."""

    def __init__(self, root: str, contents: Contents) -> None:
        if Path.home().resolve().is_relative_to(root):
            raise TooLargeError("this folder holds your whole home")
        self.generation = contents.generation()
        self._root = root
        self._contents = contents
        self._git = Git(root, contents.folder)
        self._own = {os.path.realpath(contents.folder), os.path.realpath(data_folder())}
        self._entries: dict[str, Entry] = {}
        self._folders: dict[str, tuple[set[str], Ignores]] = {}
        self._unwatched: set[str] = set()  # by git
        self._unsettled: set[str] = set()  # could change again and keep the same stamp
        self._unread: dict[str, Stamp] = {}
        self._watching = self._git_failed = False
        self._started = 0
        self._bytes = 0  # an overestimate, until it passes the limit

    def scan(self) -> dict[str, Entry]:
        """An entry that has not changed is the same object as in the last scan."""
        if self._update(READ_SECONDS) > SLOW_SECONDS:
            self._update(SLOW_SECONDS)  # what the user saved meanwhile must not pass for the command's work
        return self._entries.copy()

    def _update(self, seconds: float) -> float:
        """Returns the time that reading took, out of the seconds allowed for it."""
        self._started, deadline = time.time_ns(), time.monotonic() + LIST_SECONDS
        entries = self._entries
        sources = {} if entries else self._contents.sources()
        suspects = self._suspects()
        stale = {path for path in suspects if path in entries and stamp_of(path) != entries[path].stamp}
        stale |= self._unsettled | ({self._root} - self._folders.keys())
        stale |= {os.path.dirname(path) for path in stale if path.endswith(f"/{FILE_NAME}")}
        self._unsettled = set()
        pending = sorted(stale, reverse=True)  # a folder before what is in it
        while pending:
            pending += self._visit(pending.pop())
            if len(entries) + len(pending) > MAX_ENTRIES + len(stale):
                raise TooLargeError(f"there are over {MAX_ENTRIES:,} files and folders")
            if time.monotonic() > deadline:
                raise TooLargeError(f"listing the files takes over {LIST_SECONDS} seconds")
        listed = time.monotonic()
        if self._unread:
            self._store(sources, listed + seconds)
        self._hand_over(suspects)
        return time.monotonic() - listed

    def _suspects(self) -> set[str]:
        if self._watching:
            if (touched := self._git.touched()) is not None:
                return self._unwatched.union(touched)
            self._watching, self._git_failed, self._unwatched = False, True, set(self._entries)
        return set(self._unwatched)

    def _hand_over(self, suspects: set[str]) -> None:
        """Git may count only whole seconds, so it gets just the files that are older than that."""
        entries, ripe = self._entries, self._started - 2 * SECOND

        def watchable(entry: Entry) -> Stamp | None:
            stamp = entry.stamp
            plain = stamp and (stat.S_ISREG(stamp.mode) or stat.S_ISLNK(stamp.mode))
            return stamp if stamp and plain and stamp.ctime_ns < ripe else None

        files = (suspects | self._unwatched) - self._folders.keys()
        ready = (path not in entries or bool(watchable(entries[path])) for path in files)
        if self._git_failed or sum(ready) < MANY:
            return
        stamps = {path: stamp for path, entry in entries.items() if (stamp := watchable(entry))}
        self._watching = self._git.watch(stamps)
        self._git_failed = not self._watching
        self._unwatched = entries.keys() - (stamps.keys() if self._watching else ())

    def _visit(self, path: str) -> set[str]:
        """Bring one entry up to date. Returns what has to be visited inside it."""
        parent, _, name = path.rpartition("/")
        if path == self._root:
            ignores = Ignores.above(path)
        elif parent in self._folders and path in self._folders[parent][0]:
            ignores = self._folders[parent][1]
        else:
            return set()
        stamp, old = stamp_of(path), self._entries.get(path)
        if stamp is None:
            self._forget({path})
            return set()
        is_folder = stat.S_ISDIR(stamp.mode)
        is_covered = path == self._root or (old and old.gap != IGNORED)
        self._unwatched.add(path)
        self._unread.pop(path, None)
        if name in _HISTORIES:  # only its coming and going is news
            entry = Entry(gap=HISTORY)
        elif not is_covered and ignores.hide(path, is_folder, self._git):
            entry = Entry(stamp, gap=IGNORED)
        elif stamp.size > MAX_FILE and not is_folder:
            entry = Entry(stamp, gap=disk.TOO_LARGE)
        else:
            if not stamp.is_settled(self._started):
                self._unsettled.add(path)
            if is_folder:
                return self._list(path, stamp, ignores)
            entry = Entry(stamp, gap=UNREAD)
            self._unread[path] = stamp
        self._keep_closed(path, entry)
        return set()

    def _list(self, folder: str, stamp: Stamp, outer: Ignores) -> set[str]:
        try:
            names = set(os.listdir(folder))
        except OSError:
            self._keep_closed(folder, Entry(stamp, gap=disk.UNREADABLE))
            return set()
        paths = {f"{folder}/{name}" for name in names - _LITTER} - self._own
        ignores = outer.inside(folder, names)
        old_paths, old_ignores = self._folders.get(folder, (set(), None))
        self._forget(old_paths - paths)
        self._folders[folder] = (paths, ignores)
        self._entries[folder] = Entry(stamp, disk.version_of(stamp, ""))
        return paths if ignores != old_ignores else {path for path in paths if path not in self._entries}

    def _keep_closed(self, path: str, entry: Entry) -> None:
        """Record a path with nothing known inside it."""
        if path in self._folders:
            self._forget(self._folders.pop(path)[0])
        self._entries[path] = entry

    def _forget(self, paths: set[str]) -> None:
        while paths:
            path = paths.pop()
            self._entries.pop(path, None)
            self._unread.pop(path, None)
            self._unwatched.discard(path)
            if path in self._folders:
                paths |= self._folders.pop(path)[0]

    def _store(self, sources: dict[bytes, str], deadline: float) -> None:
        """Read the files that changed, but for those that an earlier run stored as they are."""
        self._bytes += sum(stamp.size for stamp in self._unread.values())
        if self._bytes > MAX_BYTES:
            kept = (entry.stamp for entry in self._entries.values() if entry.version or entry.gap == UNREAD)
            self._bytes = sum(stamp.size for stamp in kept if stamp)
        if self._bytes > MAX_BYTES:
            raise TooLargeError(f"the files hold over {MAX_BYTES / 2**30:g} GB")
        known = {
            path: id for path, stamp in self._unread.items() if (id := sources.get(_source(path, stamp)))
        }
        gone = self._contents.renew(set(known.values()))
        for path, id in known.items():
            if id not in gone:
                stamp = self._unread.pop(path)
                self._entries[path] = Entry(stamp, disk.version_of(stamp, id))
        self._contents.put(self._read(deadline))

    def _read(self, deadline: float) -> Iterator[tuple[str, bytes, bytes | None]]:
        for path, stamp in sorted(self._unread.items(), key=lambda item: item[1].size >> 16):  # bulk last
            del self._unread[path]
            entry, data = disk.read(path, stamp)
            self._entries[path] = entry
            if entry.version:
                yield entry.version.id, data, None if path in self._unsettled else _source(path, stamp)
            if time.monotonic() > deadline:
                return


def entry_at(entries: dict[str, Entry], path: str) -> Entry | None:
    """None if the path is in a folder that the scan did not enter, where anything may be."""
    if path in entries:
        return entries[path]
    while path and path not in entries:
        path = path.rpartition("/")[0]
    stamp, _, gap = entries.get(path, ABSENT)
    return None if gap and stamp and (stat.S_ISDIR(stamp.mode) or not stamp.mode) else ABSENT


def _source(path: str, stamp: Stamp) -> bytes:
    return b"%d %d %d %d %s" % (stamp.ino, stamp.size, stamp.mtime_ns, stamp.ctime_ns, os.fsencode(path))
