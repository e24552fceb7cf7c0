"""How things stood before a call, and what differs after it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kiosk_tui.contracts.text import Json, count, short_path, visible
from kiosk_tui.store.checkpoints.changes import Change, Version, is_file, path_from_json, path_to_json
from kiosk_tui.store.checkpoints.disk import ABSENT, SECOND, Entry, Stamp
from kiosk_tui.store.checkpoints.tree import entry_at

MAX_NOTES = 20


@dataclass(slots=True)
class Mark:
    entries: dict[str, Entry]
    time: int  # nanoseconds
    whole_tree: bool = False
    failure: str = ""  # why there are no entries
    position: int | None = None  # how many changes had been reported

    def to_json(self) -> Json:
        if self.whole_tree:
            raise ValueError("Only a mark for given paths can be stored.")
        files = [
            path_to_json(path)
            | {"stamp": stamp and list(stamp), "version": version and list(version), "gap": gap}
            for path, (stamp, version, gap) in self.entries.items()
        ]
        return {"time": self.time, "files": files}

    @classmethod
    def from_json(cls, value: Json) -> Self:
        entries = {
            str(path_from_json(file)): Entry(
                file["stamp"] and Stamp(*file["stamp"]),
                file["version"] and Version(*file["version"]),
                file["gap"],
            )
            for file in value["files"]
        }
        return cls(entries, value["time"])

    def discount(self, reported: Iterable[Change]) -> None:
        """Leave out what calls that overlapped this one have reported as theirs."""
        for change in reported:
            entry = self.entries.get(path := str(change.path), ABSENT if self.whole_tree else None)
            if entry and not entry.gap and entry.version == change.before:
                self.entries[path] = Entry(entry.stamp, change.after)

    def compare(self, now: dict[str, Entry]) -> tuple[list[Change], dict[Path, str]]:
        """The changes, and the paths that changed with no snapshot, each with the reason."""
        then = self.entries
        paths = [path for path, entry in now.items() if then.get(path) is not entry]
        changes, gaps, arrivals = [], {}, []
        for path in sorted([*paths, *(then.keys() - now.keys())]):
            old, new = (entry_at(each, path) if self.whole_tree else each[path] for each in (then, now))
            if old is None or new is None:
                continue
            if old.gap or new.gap:
                if old.stamp != new.stamp or ABSENT in (old, new):
                    gaps[Path(path)] = old.gap or new.gap
                continue
            other = new.stamp if is_file(new.version) and _inode(old) != _inode(new) else None
            relinked = bool(other and other.nlink > 1)
            if old.version != new.version or relinked:
                changes.append(Change(Path(path), old.version, new.version, relinked=relinked))
                if other and other.mtime_ns < self.time - SECOND // 50:  # stamps lag the clock a little
                    arrivals.append(changes[-1])
        # An old file under a new name may have been moved from where there is no snapshot.
        saved = {change.before for change in changes}
        for change in arrivals:
            change.uncertain = bool(gaps) and change.after not in saved
        return changes, gaps


def _inode(entry: Entry) -> int | None:
    return entry.stamp.ino if entry.stamp else None


def notes(gaps: dict[Path, str], root: Path) -> list[str]:
    lines = [f"{visible(short_path(path, root))} ({gaps[path]})" for path in list(gaps)[:MAX_NOTES]]
    return lines if len(gaps) <= MAX_NOTES else [*lines, count(len(gaps) - MAX_NOTES, "more file")]
