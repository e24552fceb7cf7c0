"""Finding and stopping all that commands have started. The watchdog runs this module when Kiosk dies."""

import contextlib
import os
import sys
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import psutil

GRACE = 0.5  # seconds from TERM to KILL
MAX_KILLS = 20  # rounds; a process that runs as another user cannot be killed


@dataclass(frozen=True, slots=True)
class Family:
    """The processes in some sessions, those that left them but inherited a variable, and their children."""

    variable: str
    value: str | None  # None stands for any value
    sessions: Collection[int]
    older: Collection[int] = ()  # ids that were in use before, and need no look

    def members(self, known: Collection[psutil.Process] = ()) -> list[psutil.Process]:
        found, blank = [], []
        children = defaultdict(list)
        for pid in psutil.pids():
            if pid in self.older:
                continue
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                marked = os.getsid(pid) in self.sessions or process in known or self._is_marked(process)
                if marked:
                    found.append(process)
                    continue
                children[process.ppid()].append(process)
                if marked is None:
                    blank.append(process)
        if blank:  # the environment reads as empty for a moment while a program is being loaded
            time.sleep(0.01)
            found += filter(self._is_marked, blank)
        for process in found:  # it grows as it goes
            found += children.pop(process.pid, ())
        return list(dict.fromkeys(found))

    def stop(self) -> None:
        """TERM, then KILL. Each round looks again, since a dying process can start another."""
        warned: set[psutil.Process] = set()
        members = self.members()
        started = time.monotonic()
        kills = 0
        while members and kills < MAX_KILLS:
            late = time.monotonic() - started > GRACE
            for process in members:
                with contextlib.suppress(psutil.Error):
                    if late:
                        process.kill()
                    elif process not in warned:
                        process.terminate()
            kills += late
            warned.update(members)
            time.sleep(0.01)
            members = self.members(warned)

    def _is_marked(self, process: psutil.Process) -> bool | None:
        """None if its environment is empty."""
        try:
            environment = process.environ()
        except (psutil.Error, OSError):
            return False
        if not environment:
            return None
        return self.variable in environment and self.value in (None, environment[self.variable])


def pids_in_use() -> frozenset[int]:
    return frozenset(psutil.pids())


def describe(processes: list[psutil.Process]) -> dict[int, str]:
    """Process id: command line."""
    described = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            described[process.pid] = " ".join(process.cmdline()) or process.name()
    return described


if __name__ == "__main__":
    Family(sys.argv[1], None, set(map(int, sys.argv[2:]))).stop()
