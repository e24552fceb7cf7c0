"""Reaching someone who is looking elsewhere: the terminal's title, and notifications."""

import asyncio
import html
import os
import subprocess
import sys
from typing import TYPE_CHECKING, Any

from kiosk_tui.contracts.events import Attention, Event, PermissionRequest, Requesting, TurnEnded
from kiosk_tui.contracts.records import Header, Title
from kiosk_tui.contracts.text import visible
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.model.client import child_environment
from kiosk_tui.ui.status import awaited

if TYPE_CHECKING:
    from kiosk_tui.ui.app import KioskApp

MAX_CHARACTERS, DESKTOP_SECONDS = 200, 5
_APPLESCRIPT = 'on run argv\ndisplay notification (item 2 of argv) with title "Kiosk"\nend run'


class Beacon:
    def __init__(self, app: "KioskApp", workbench: Workbench) -> None:
        self._app = app
        self._workbench = workbench
        self._state = ""
        self._asked: set[asyncio.Future[Any]] = set()

    def receive(self, event: Event) -> None:
        match event:
            case _ if answer := awaited(event):
                self._asked.add(answer)
                answer.add_done_callback(self._answered)
                asks = isinstance(event, PermissionRequest) and f"allow {event.tool}?"
                self._notify(f"{self._name} needs you: {asks or 'there is a question'}")
            case Attention():
                self._notify(event.text)
            case Requesting() if self._workbench.session.busy:
                self._state = "● Working · "
            case TurnEnded(ending="done"):
                self._state = "✓ Finished · "
                self._notify(f"{self._name} has finished")
            case TurnEnded() if event.ending != "interrupted":
                self._state = "✗ Stopped · "
                self._notify(f"{self._name} stopped before it had finished")
            case TurnEnded() | Header():
                self._state = ""
            case _ if not isinstance(event, Title):
                return
        self._retitle()

    @property
    def _name(self) -> str:
        return self._workbench.conversation.name or self._workbench.options.root.name

    def _answered(self, answer: asyncio.Future[Any]) -> None:
        self._asked.discard(answer)
        self._retitle()

    def _retitle(self) -> None:
        self._app.entitle(_inert(f"{'◆ Needs you · ' if self._asked else self._state}{self._name} · Kiosk"))

    def _notify(self, text: str) -> None:
        channel, text = self._workbench.settings.values.get("notifications") or "terminal", _inert(text)
        if channel == "off" or self._app.watched:
            return
        if channel == "desktop":
            self._app.run_worker(self._on_desktop(text))
            return
        notice = f"\x1b]9;Kiosk: {text}\a"  # text that began with a number would be read as a command
        if "TMUX" in os.environ:
            notice = f"\x1bPtmux;\x1b{notice}\x1b\\"
        self._app.send_escape(notice * (channel == "terminal") + "\a")

    async def _on_desktop(self, text: str) -> None:
        argv = ["notify-send", "--", "Kiosk", html.escape(text, quote=False)]  # it reads markup
        if sys.platform == "darwin":
            argv = ["osascript", "-e", _APPLESCRIPT, "Kiosk", text]
        try:
            await asyncio.to_thread(
                subprocess.run, argv, env=child_environment(), stdin=subprocess.DEVNULL,
                capture_output=True, check=True, timeout=DESKTOP_SECONDS,
            )  # fmt: skip
        except (OSError, subprocess.SubprocessError):
            advice = f"{argv[0]} showed no notification. Install it, or use /config notifications=terminal."
            self._workbench.conversation.tell(advice, "warning")


def _inert(text: str) -> str:
    """One line that cannot end the escape sequence that carries it, or begin another."""
    return visible(" ".join(text[:MAX_CHARACTERS].split()))
