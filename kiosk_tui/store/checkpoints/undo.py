"""From a list of changes to the steps that undo them, and carrying those out."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.store.atomic import replace_file, temporary_beside
from kiosk_tui.store.checkpoints import disk
from kiosk_tui.store.checkpoints.changes import Change, Version, is_file, is_folder
from kiosk_tui.store.checkpoints.contents import Contents
from kiosk_tui.store.checkpoints.disk import ABSENT, Entry

GONE = "a snapshot that it needs is gone"


@dataclass(slots=True)
class Step:
    path: Path
    state: Literal["clean", "conflict", "uncertain", "missing"]
    current: Entry
    target: Version | None
    relinked: bool = False
    problem: str = ""  # why `apply` left it undone

    @property
    def action(self) -> Literal["restore", "delete", "recreate"]:
        return "delete" if not self.target else "recreate" if self.current == ABSENT else "restore"

    @property
    def is_folder(self) -> bool:
        """No file is involved, only a folder."""
        return all(is_folder(version) for version in (self.current.version, self.target) if version)


def plan(changes: Sequence[Change], contents: Contents) -> list[Step]:
    steps: dict[Path, Step] = {}
    for path, current, history in _histories(changes):
        target, left = history[0].before, history[-1].after
        if current.version == target and not current.gap:
            continue
        step = steps[path] = Step(path, "clean", current, target, any(each.relinked for each in history))
        if current.gap or current.version != left or any(a.after != b.before for a, b in pairwise(history)):
            step.state = "conflict"
        elif any(change.uncertain for change in history):
            step.state = "uncertain"
    for path in sorted(steps, reverse=True):
        _check_surroundings(steps[path], steps)
    # For a deletion, the version that the call left is the evidence that its snapshot is still there.
    left_by_calls = {change.path: change.after for change in changes if change.after}
    needs = {path: step.target or left_by_calls.get(path) for path, step in steps.items()}
    gone = contents.renew({version.id for version in needs.values() if version and version.id})
    for path, version in needs.items():
        if not contents.exists() or (version and version.id in gone):
            steps[path].state = "missing"
    _spare_if_incomplete(list(steps.values()))
    return [steps[path] for path in sorted(steps)]


def _histories(changes: Sequence[Change]) -> Iterator[tuple[Path, Entry, list[Change]]]:
    """Each path, what is there now, and the changes to that file under any of its names."""
    now = {path: disk.look(str(path))[0] for path in {change.path for change in changes}}
    apart = {
        each.path for each in changes if each.relinked or not (is_file(each.before) and is_file(each.after))
    }
    keys = {
        path: (stamp.dev, stamp.ino) if stamp and stamp.nlink > 1 and path not in apart else path
        for path, (stamp, _, _) in now.items()
    }
    histories: dict[object, list[Change]] = defaultdict(list)
    for change in changes:
        history = histories[keys[change.path]]
        last = history[-1] if history else change
        if last.path == change.path or (last.before, last.after) != (change.before, change.after):
            history.append(change)
    # Where letter case is ignored, the old name of `mv a A` still leads to the file.
    spellings = {(_fold(path), now[path].stamp) for path in now if histories[keys[path]][-1].after}
    for path, entry in now.items():
        history = histories[keys[path]]
        renamed = not history[-1].after and (_fold(path), entry.stamp) in spellings
        yield path, ABSENT if renamed else entry, history


def _fold(path: Path) -> str:
    return normalize("NFC", str(path)).casefold()


def _check_surroundings(step: Step, steps: dict[Path, Step]) -> None:
    """A folder goes only if it will be empty, and a file returns only to a real folder."""
    if is_folder(step.current.version) and not is_folder(step.target):
        try:
            emptied = all(path in steps and not steps[path].target for path in step.path.iterdir())
        except OSError:
            emptied = False
        if not (emptied or step.target):
            del steps[step.path]
        elif not emptied:
            step.state = "conflict"
    elif step.current == ABSENT:
        parents = reversed(step.path.parents)
        block = next((each for each in parents if os.path.islink(each) or os.path.isfile(each)), None)
        if block and not (block in steps and is_folder(steps[block].target)):
            step.state = "conflict"


def _spare_if_incomplete(steps: Sequence[Step]) -> None:
    """A new file may be all that is left of one that cannot be brought back."""
    if any(step.state == "missing" for step in steps):
        for step in steps:
            if not step.target:
                step.state = "missing"


def apply(steps: Sequence[Step], contents: Contents) -> list[Change]:
    for step in steps:
        if not contents.exists() or (step.target and step.target.id and contents.get(step.target.id) is None):
            step.state = "missing"
    _spare_if_incomplete(steps)
    contents.put(_overwritten(steps))
    ready = sorted((step for step in steps if not step.problem), key=lambda step: step.path)
    _each(ready, _open_folder)
    _each(ready[::-1], _clear)
    _each(ready, lambda step: _write(step, contents))
    _each(ready[::-1], _close_folder)
    changes = []
    for step in ready:
        left = disk.look(str(step.path))[0].version if step.problem else step.target
        if left != step.current.version:
            changes.append(Change(step.path, step.current.version, left))
    return changes


def _overwritten(steps: Sequence[Step]) -> Iterator[tuple[str, bytes, None]]:
    """The contents to save first. A step whose file cannot be saved gets a problem instead."""
    names = {_fold(step.path) for step in steps if not step.target}
    for step in steps:
        entry, data = disk.look(str(step.path))
        if step.current == ABSENT and _fold(step.path) in names:  # another spelling, which is about to go
            entry = ABSENT
        if step.state == "missing":
            step.problem = GONE
        elif entry.gap:
            step.problem = f"what is there now cannot be saved first ({entry.gap})"
        elif entry.version != step.current.version:
            step.problem = "it changed after the preview"
        else:
            step.problem = ""
            if entry.version and entry.version.id:
                yield entry.version.id, data, None


def _each(steps: Sequence[Step], act: Callable[[Step], None]) -> None:
    for step in steps:
        if not step.problem:
            try:
                act(step)
            except (OSError, KioskError) as error:
                step.problem = getattr(error, "strerror", None) or str(error)


def _real(step: Step) -> Path:
    if disk.is_behind_link(str(step.path)):
        raise OSError("a folder above it has become a link")
    return step.path


def _open_folder(step: Step) -> None:
    """A folder that the call made read-only has to be writable while its files are put back."""
    if (version := step.current.version) and is_folder(version) and version.mode & 0o700 != 0o700:
        _real(step).chmod(version.mode | 0o700)


def _clear(step: Step) -> None:
    """Remove what is to go, or cannot be replaced by a rename."""
    if is_folder(step.current.version):
        if not is_folder(step.target):
            _real(step).rmdir()
    elif step.current.version and (not step.target or is_folder(step.target)):
        _real(step).unlink()


def _write(step: Step, contents: Contents) -> None:
    if not (target := step.target):
        return
    path, current = _real(step), step.current.version
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_folder(target):
        path.mkdir(0o700, exist_ok=is_folder(current))
        return
    if (data := contents.get(target.id)) is None:
        raise OSError(GONE)
    if current and is_file(current) and is_file(target) and not step.relinked:
        if current.id != target.id:
            if current.mode != target.mode | 0o600:  # writable, and no more public than it is to be
                path.chmod(target.mode | 0o600)
            replace_file(path, data)
        if path.stat().st_mode & 0o7777 != target.mode:
            path.chmod(target.mode)
        return
    temporary = temporary_beside(path)
    try:
        if is_file(target):
            replace_file(temporary, data, 0o600)
            temporary.chmod(target.mode)
        else:
            os.symlink(data, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _close_folder(step: Step) -> None:
    if step.target and is_folder(step.target):
        _real(step).chmod(step.target.mode)
