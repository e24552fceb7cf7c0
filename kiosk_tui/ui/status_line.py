"""The lines that the user's `statusLine` command prints."""

import asyncio
import contextlib
import re
import time

from rich.text import Text

from kiosk_tui import __version__
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Event, Reconfigured
from kiosk_tui.contracts.records import Record
from kiosk_tui.contracts.text import Json, strip_escapes
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.integrations.processes import Supervisor
from kiosk_tui.integrations.status_line import run_status_command
from kiosk_tui.model.client import child_environment
from kiosk_tui.project.keys import YES
from kiosk_tui.ui.draw.lines import PLAIN, Line, fit
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

DEBOUNCE_SECONDS, MAX_ROWS = 0.3, 5
_COLOUR = re.compile(r"(\x1b\[[0-9;]{0,64}m)")


class StatusLine(LinesView):
    def __init__(self, palette: Palette, workbench: Workbench) -> None:
        super().__init__(palette, "statusline")
        self._workbench = workbench
        self._supervisor = Supervisor()
        self._stale = asyncio.Event()
        self._started = time.monotonic()
        self._printed: list[Text] = []

    def receive(self, event: Event) -> None:
        if isinstance(event, Record | Reconfigured) and (self._printed or self._command):
            self._stale.set()

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    async def on_unmount(self) -> None:
        await self._supervisor.close()

    def draw(self, width: int, height: int) -> list[Line]:
        margin = (" " * (1 + min(width, self._setting("padding") or 0)), PLAIN)
        rows = (text.render(self.app.console) for text in self._printed)
        return [
            fit([margin, *((part.text, self.palette.admit(part.style or PLAIN)) for part in row)], width)
            for row in rows
        ]

    def _setting(self, name: str) -> int | None:
        return self._workbench.settings.values.get(f"status_line.{name}")

    @property
    def _command(self) -> str | None:
        settings = self._workbench.settings
        disabled = any(
            str(section.value).lower() in YES for section in settings.sections("disable_all_hooks")[-1:]
        )
        return None if disabled else settings.values.get("status_line.command")

    async def _follow(self) -> None:
        while True:
            interval = self._command and self._setting("refresh_interval")
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stale.wait(), interval or None)
            await asyncio.sleep(DEBOUNCE_SECONDS)
            await self._workbench.conversation.ledger.load_prices()
            self._stale.clear()
            if self._workbench.is_open:
                parts = _COLOUR.split((await self._output()).rstrip())
                text = "".join(part if at % 2 else strip_escapes(part) for at, part in enumerate(parts))
                self._printed = [*Text.from_ansi(text).split()][:MAX_ROWS] if text else []
                self.set_height(len(self._printed))

    async def _output(self) -> str:
        if not (command := self._command):
            return ""
        root = self._workbench.options.root
        environment = child_environment() | {
            "CLAUDE_PROJECT_DIR": str(root),
            "COLUMNS": str(self.app.size.width),
        }
        try:
            return await run_status_command(self._supervisor, command, self._facts(), root, environment)
        except (KioskError, OSError) as error:
            return f"The statusLine command failed: {error}"

    def _facts(self) -> Json:
        session, conversation = self._workbench.session, self._workbench.conversation
        ledger, model, cwd = conversation.ledger, session.asker.model, str(session.runner.workspace.cwd)
        used = round(100 * conversation.window.used / model.window)
        return {
            "session_id": conversation.journal.id,
            **({"session_name": conversation.name} if conversation.name else {}),
            "transcript_path": str(conversation.journal.path),
            "cwd": cwd,
            "version": __version__,
            "model": {"id": model.id, "display_name": model.name},
            "workspace": {"current_dir": cwd, "project_dir": str(session.options.root)},
            "output_style": {"name": session.setup.style.name},
            "cost": {
                "total_cost_usd": ledger.bill.cost or 0,
                "total_duration_ms": round(1000 * (time.monotonic() - self._started)),
                "total_api_duration_ms": round(1000 * ledger.bill.seconds),
            },
            "context_window": {
                "context_window_size": model.window,
                "used_percentage": used,
                "remaining_percentage": 100 - used,
                "total_input_tokens": ledger.main.prompt,
                "total_output_tokens": ledger.main.output,
                "current_usage": ledger.last.as_usage() if ledger.sizes else None,
            },
        }
