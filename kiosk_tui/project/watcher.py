"""Telling the event loop when something changed in a few folders."""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

MAX_FOLDERS = 512
STEP_MS = 50
SAVE_SECONDS = 0.2  # how long a file may be missing or empty in the middle of a save
POLL_SECONDS = 0.3
POLLS = 16  # before watching is tried again
FLOOD = 200  # changes in one step, at which polling is cheaper


def _blank(path: str) -> bool:
    try:
        return os.stat(path).st_size == 0
    except OSError:
        return True


def _let_saves_finish(paths: Iterable[str], stop: threading.Event) -> None:
    """Editors empty a file or move it away before they write it, which must not pass for a deletion."""
    documents = [path for path in paths if path.lower().endswith(".md")]
    deadline = time.monotonic() + SAVE_SECONDS
    while any(map(_blank, documents)) and time.monotonic() < deadline and not stop.wait(0.02):
        pass


class Watcher:
    """Calls `changed` on the event loop whenever something in the folders may have changed.

    It is also called once when a watch begins, for what happened while there was none.
    """

    def __init__(
        self, folders: Callable[[], set[Path]], changed: Callable[[], object], step_ms: int = STEP_MS
    ) -> None:
        """A longer step reports later and costs less while idle."""
        self._step_ms = step_ms
        self._folders = folders
        self._changed = changed
        self._wanted: set[Path] = set()
        self._interrupt = threading.Event()
        self._thread: threading.Thread | None = None
        self._closed = False

    def start(self) -> None:
        """Again, it only follows the set of folders."""
        self.update()
        if not self._thread:
            loop = asyncio.get_running_loop()
            self._thread = threading.Thread(target=self._run, args=(loop,), name="watcher", daemon=True)
            self._thread.start()

    def update(self) -> None:
        """Follow the set of folders, if it has changed."""
        folders = self._folders()
        if folders != self._wanted:
            self._wanted = set(folders)
            self._interrupt.set()

    async def close(self) -> None:
        self._closed = True
        self._interrupt.set()
        if self._thread:
            await asyncio.to_thread(self._thread.join, 0.5)

    def _deliver(self) -> None:
        if not self._closed:
            self._changed()
            self.update()

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        def notify() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._deliver)

        while True:
            self._interrupt.clear()
            if self._closed or loop.is_closed():
                return
            with contextlib.suppress(OSError, RuntimeError, ValueError):  # out of watches, or a folder went
                if self._watch(notify):
                    continue
            for _ in range(POLLS):
                if self._interrupt.wait(POLL_SECONDS):
                    break
                notify()

    def _watch(self, notify: Callable[[], None]) -> bool:
        """Watch until the folders have to be watched anew. False if they are too busy for it."""
        from watchfiles import Change, watch

        nearest = sorted(self._wanted, key=lambda folder: len(folder.parts))[:MAX_FOLDERS]
        names = {str(folder) for folder in nearest}
        batches = watch(
            *filter(os.path.isdir, names),
            watch_filter=None,
            recursive=False,
            debounce=self._step_ms,
            step=self._step_ms,
            rust_timeout=self._step_ms,
            yield_on_timeout=True,
            stop_event=self._interrupt,
            ignore_permission_denied=True,
        )
        for number, batch in enumerate(batches):
            if batch or number == 0:
                _let_saves_finish({path for _, path in batch}, self._interrupt)
                notify()
            if len(batch) > FLOOD:
                return False
            if any(path in names and change != Change.modified for change, path in batch):
                break  # a watch does not pass to a new folder of the same name
        return True
