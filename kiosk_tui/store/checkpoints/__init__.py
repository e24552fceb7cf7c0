"""The file side of rewind: what each call changed, and how to take it back."""

import codecs
import contextlib
import os
import threading
import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import decode
from kiosk_tui.store.atomic import remove_leftovers
from kiosk_tui.store.checkpoints import disk, undo
from kiosk_tui.store.checkpoints.changes import Change, Delta, Version
from kiosk_tui.store.checkpoints.contents import Contents
from kiosk_tui.store.checkpoints.disk import SECOND, Entry
from kiosk_tui.store.checkpoints.marks import Mark, notes
from kiosk_tui.store.checkpoints.tree import TooLargeError, Tree
from kiosk_tui.store.checkpoints.undo import Step

__all__ = ["Change", "Checkpoints", "Delta", "Mark", "Step", "Version"]

LONG_SECONDS = 10  # a command that runs longer leaves the user time to save a file
WRITE_SECONDS = 2  # from the mark to the last byte of an edit
REFUSAL_SECONDS = 600  # before a tree that was too large is tried again


class Checkpoints:
    """Every method blocks, and may be called from any thread. Those around a call raise no KioskError."""

    def __init__(self, root: Path, folder: Path) -> None:
        self._given_root = root
        self._contents = Contents(folder)
        self._tree: Tree | None = None
        self._refusal, self._refused_until = "", 0.0
        self._reported: list[Change] = []
        self._scanning, self._reporting = threading.Lock(), threading.Lock()

    def before(self, paths: Sequence[Path] | None) -> Mark:
        """Save the files that a call names or, with None, the whole project."""
        mark = Mark({}, 0, whole_tree=paths is None, position=len(self._reported))
        try:
            mark.entries = self._scan() if paths is None else self._save(self._resolve(paths))
        except KioskError as error:
            mark.failure = str(error)
        mark.time = time.time_ns()
        return mark

    def after(self, mark: Mark) -> Delta:
        """What has changed since the mark and has not been reported yet."""
        if mark.failure:
            return Delta([], [mark.failure])
        long = time.time_ns() - mark.time > LONG_SECONDS * SECOND
        try:
            now = self._scan() if mark.whole_tree else self._save(mark.entries)
            with self._reporting:
                if mark.position is not None:
                    mark.discount(self._reported[mark.position :])
                mark.position = len(self._reported)
                changes, gaps = mark.compare(now)
                self._reported += changes
            earlier = {each.before.id for each in changes if each.before and each.before.id}
            gone = self._contents.renew(earlier)
        except KioskError as error:
            return Delta([], [str(error)])
        for change in changes:
            change.uncertain |= long
            if change.before and change.before.id in gone:
                gaps[change.path] = "its snapshot is gone"
        return Delta(changes, notes(gaps, self._root))

    def plan(self, changes: Sequence[Change]) -> list[Step]:
        """The steps that undo the changes, which are given in the order in which they happened."""
        return undo.plan(changes, self._contents)

    def apply(self, steps: Sequence[Step]) -> list[Change]:
        """Carry out the steps, conflicts included. Undoing the result is the redo.

        A step that could not be done has a `problem` afterwards. A KioskError means that nothing was touched.
        """
        changes = undo.apply(steps, self._contents)
        with self._reporting:
            self._reported += changes
        return changes

    def diff(self, step: Step) -> str:
        """Hunks from what is on disk to what the step would put there."""
        restored = self._content(step.target)
        return "" if restored is None else _hunks(disk.look(str(step.path)), restored, forward=False)

    def net_diffs(self, changes: Sequence[Change]) -> list[tuple[Path, str]]:
        """For each file that still differs, hunks from its first version to what is on disk."""
        diffs = []
        for step in self.plan(changes):
            if not step.is_folder:
                first = self._content(step.target)
                note = "\\ The earlier version is no longer stored\n"
                now = disk.look(str(step.path))
                diffs.append((step.path, note if first is None else _hunks(now, first, forward=True)))
        return diffs

    def repair(self, mark: Mark) -> list[Path]:
        """After a crash, tidy up the marked edit. Returns the hard-linked files that had to be put back."""
        steps = []
        for path, (old, version, _) in mark.entries.items():
            remove_leftovers(Path(path).parent)
            now = disk.look(path)[0]
            if not (old and version and now.stamp and now.version != version):
                continue
            in_place = old.nlink > 1 and now.stamp.ino == old.ino
            # A write ends by cutting the file to length, and a later change is somebody else's.
            unfinished = now.stamp.size >= old.size
            if in_place and unfinished and now.stamp.ctime_ns < mark.time + WRITE_SECONDS * SECOND:
                steps.append(Step(Path(path), "clean", now, version))
        return [change.path for change in self.apply(steps)]

    def prune(self) -> None:
        with contextlib.suppress(KioskError):  # the next checkpoint reports an unusable store
            self._contents.prune()

    @cached_property
    def _root(self) -> Path:
        return self._given_root.resolve()

    def _resolve(self, paths: Sequence[Path]) -> set[str]:
        """The real files, and the folders that writing them would create."""
        files = [Path(os.path.realpath(self._root / path)) for path in paths]
        folders = [parent for file in files for parent in file.parents if not os.path.lexists(parent)]
        return set(map(str, files + folders))

    def _save(self, paths: Iterable[str]) -> dict[str, Entry]:
        found = {path: disk.look(path) for path in paths}
        by_id = {each.version.id: data for each, data in found.values() if each.version and each.version.id}
        self._contents.put((id, by_id[id], None) for id in self._contents.renew(set(by_id)))
        return {path: entry for path, (entry, _) in found.items()}

    def _scan(self) -> dict[str, Entry]:
        with self._scanning:
            if time.monotonic() < self._refused_until:
                raise KioskError(self._refusal)
            tree, self._tree = self._tree, None  # a scan that fails leaves it half updated
            try:
                if not tree or tree.generation != self._contents.generation():
                    tree = Tree(str(self._root), self._contents)
                entries = tree.scan()
            except TooLargeError as error:
                self._refusal, self._refused_until = str(error), time.monotonic() + REFUSAL_SECONDS
                raise
            self._tree = tree
            return entries

    def _content(self, version: Version | None) -> bytes | None:
        return self._contents.get(version.id) if version and version.id else b""


def _hunks(now: tuple[Entry, bytes], stored: bytes, *, forward: bool) -> str:
    from kiosk_tui.contracts.diffs import unified

    entry, current = now
    sides = (stored, current) if forward else (current, stored)
    wide = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    if entry.gap or any(b"\0" in data and not data.startswith(wide) for data in sides):
        return ""
    return unified(*map(decode, sides))[0]
