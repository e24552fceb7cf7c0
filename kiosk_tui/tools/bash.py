"""The Bash tool."""

import asyncio
import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.integrations.processes import Supervisor
from kiosk_tui.integrations.tasks import finish
from kiosk_tui.integrations.web import public_addresses
from kiosk_tui.tools.paths import valid_text
from kiosk_tui.tools.running import Running
from kiosk_tui.tools.schema import BOOLEAN, STRING, inputs
from kiosk_tui.tools.shell import Shell

if TYPE_CHECKING:
    from kiosk_tui.permissions.sandbox.enclosure import Enclosure, Sandbox

DEFAULT_TIMEOUT = 120_000  # milliseconds
MAX_TIMEOUT = 3_600_000


class Bash(Tool):
    name = "Bash"
    main_input = "command"
    always_detaches = False
    schema = inputs(
        {"command": STRING},
        {
            "description": STRING,
            "timeout": {"type": "integer", "minimum": 1},
            "run_in_background": BOOLEAN,
            "dangerouslyDisableSandbox": BOOLEAN,
        },
    )

    def __init__(self, workspace: Workspace, default_timeout: int = DEFAULT_TIMEOUT) -> None:
        super().__init__(workspace)
        self._default_timeout = default_timeout
        self._supervisor = Supervisor()
        self._sandbox: Sandbox | None = None

    def access(self, input: Json) -> Access:
        return Access(self.name, input, command=input["command"], cwd=self.workspace.cwd)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        return await self._run(input, progress, None)

    async def run_contained(self, input: Json, progress: Progress) -> Outcome:
        from kiosk_tui.permissions.sandbox.enclosure import Sandbox

        if not self.workspace.policy:
            return await super().run_contained(input, progress)
        self._sandbox = self._sandbox or Sandbox(public_addresses)
        enclosure = await asyncio.to_thread(
            self._sandbox.prepare, self.workspace.policy(), self.workspace.environment
        )
        return await self._run(input, progress, enclosure)

    async def _run(self, input: Json, progress: Progress, enclosure: "Enclosure | None") -> Outcome:
        if not input["command"].strip():
            raise ToolError("The command is empty.")
        # A command that was meant for one directory could do harm in another.
        if note := self._leave_lost_directory():
            raise ToolError(f"{note} The command was not run: send it again if it suits that directory.")
        environment = (enclosure or self.workspace).environment
        if input.get("run_in_background") or self.always_detaches:
            self.workspace.background.check_room()
        with contextlib.closing(self._shell(input["command"], environment)) as shell:
            return await self._attend(
                Running(self._supervisor, shell, self.workspace, progress, enclosure), input
            )

    def _shell(self, command: str, environment: dict[str, str]) -> Shell:
        return Shell(command, environment)

    async def _attend(self, running: Running, input: Json) -> Outcome:
        waits = not input.get("run_in_background")
        seconds = min(input.get("timeout", self._default_timeout), MAX_TIMEOUT) / 1000 * waits
        title = input.get("description") or input["command"]
        await running.wait(title, seconds, stop=waits and "timeout" in input)
        if note := self._leave_lost_directory():
            running.notes.append(note)
        return await running.outcome()

    async def close(self) -> None:
        await self._supervisor.close()
        if self._sandbox:
            await finish(self._sandbox.close)
            self._sandbox = None

    def _leave_lost_directory(self) -> str:
        lost, root = self.workspace.cwd, self.workspace.root
        if _can_enter(lost):
            return ""
        self.workspace.cwd = next(filter(_can_enter, (root, *root.parents)))
        return valid_text(f"The directory {lost} is gone; the shell is now in {self.workspace.cwd}.")


def _can_enter(folder: Path) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.X_OK)
