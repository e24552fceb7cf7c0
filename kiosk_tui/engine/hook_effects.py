"""What hooks set going outside a turn: wake-ups, notifications, a reload, and the watch on their files."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from kiosk_tui.contracts.events import Attention
from kiosk_tui.contracts.text import short_path
from kiosk_tui.engine.session import Session
from kiosk_tui.integrations.hooks import Said
from kiosk_tui.project.watcher import Watcher

MAX_WATCHED = 500
MAX_WAKES = 8  # between two prompts; later news waits for the next


class HookEffects:
    def __init__(self, session: Session, reload: Callable[[], Awaitable[None]]) -> None:
        self._session, self._reload, self._root = session, reload, session.options.root
        self._given: list[str] = []  # the latest `watchPaths`
        self._stamps: dict[Path, int | None] = {}
        self.watcher = Watcher(lambda: {path.parent for path in self._stamps}, self._compare, step_ms=150)
        session.hooking.hooks.take_effect = self._take

    def follow(self) -> None:
        """Watch the files that the FileChanged hooks name now, and those that a hook has asked for."""
        hooks = self._session.hooking.hooks.of("FileChanged")
        names = [name.strip() for hook in hooks for name in (*hook.matcher.split("|"), *self._given)]
        paths = [self._root / name for name in dict.fromkeys(names) if name][:MAX_WATCHED]
        self._stamps = {path: self._stamps.get(path, _stamp(path)) for path in paths}
        if paths:
            self.watcher.start()

    async def _take(self, said: Said) -> None:
        if said.wake:
            hooks = self._session.hooking.hooks
            hooks.wakes += 1
            text = f"From the user's async hook:\n{said.wake}"
            self._session.background.report("async hook", text, wake=hooks.wakes <= MAX_WAKES)
        if said.alert:
            self._session.conversation.emit(Attention(said.alert))
        if said.watch is not None:
            self._given = [path for path in said.watch if isinstance(path, str)]
            self.follow()
        if said.reload:
            await asyncio.shield(self._reload())

    def _compare(self) -> None:
        for path, old in self._stamps.items():
            if (new := _stamp(path)) != old:
                self._stamps[path] = new
                event = "change" if old and new else "add" if new else "unlink"
                about = {"file_path": str(path), "file_name": short_path(path, self._root), "event": event}
                self._session.hooking.notify("FileChanged", about)


def _stamp(path: Path) -> int | None:
    try:
        return path.stat().st_ctime_ns
    except (OSError, ValueError):
        return None
