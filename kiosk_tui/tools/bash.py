"""The Bash tool."""

import asyncio
import contextlib
import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Status, Tool, ToolError, Workspace
from kiosk_tui.integrations.tasks import finish
from kiosk_tui.tools.output import FILE_LIMIT, ROOM, Capture
from kiosk_tui.tools.paths import valid_text
from kiosk_tui.tools.schema import BOOLEAN, STRING, inputs
from kiosk_tui.tools.shell import PREFIX, Shell

if TYPE_CHECKING:
    from kiosk_tui.integrations.processes import Job, Supervisor
    from kiosk_tui.permissions.sandbox.enclosure import Enclosure, Sandbox

DEFAULT_TIMEOUT = 120_000  # milliseconds
MAX_TIMEOUT = 3_600_000
PROGRESS_INTERVAL = 0.1  # seconds
PROGRESS_SIZE = 4_000  # characters
LISTED = 5  # survivors


class Bash(Tool):
    name = "Bash"
    main_input = "command"
    schema = inputs(
        {"command": STRING},
        {
            "description": STRING,
            "timeout": {"type": "integer", "minimum": 1},
            "dangerouslyDisableSandbox": BOOLEAN,
        },
    )

    def __init__(self, workspace: Workspace, default_timeout: int = DEFAULT_TIMEOUT) -> None:
        super().__init__(workspace)
        self._default_timeout = default_timeout
        self._supervisor: Supervisor | None = None
        self._sandbox: Sandbox | None = None

    def access(self, input: Json) -> Access:
        return Access(self.name, input, command=input["command"], cwd=self.workspace.cwd)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        return await self._run(input, progress, None)

    async def run_contained(self, input: Json, progress: Progress) -> Outcome:
        from kiosk_tui.permissions.sandbox.enclosure import Sandbox

        if not self.workspace.policy:
            return await super().run_contained(input, progress)
        self._sandbox = self._sandbox or Sandbox()
        enclosure = await asyncio.to_thread(
            self._sandbox.prepare, self.workspace.policy(), self.workspace.environment
        )
        return await self._run(input, progress, enclosure)

    async def _run(self, input: Json, progress: Progress, enclosure: "Enclosure | None") -> Outcome:
        if not input["command"].strip():
            raise ToolError("The command is empty.")
        supervisor = await self._supervise()
        # A command that was meant for one directory could do harm in another.
        if note := self._leave_lost_directory():
            raise ToolError(f"{note} The command was not run: send it again if it suits that directory.")
        environment = (enclosure or self.workspace).environment
        with contextlib.closing(Shell(input["command"], environment)) as shell:
            run = _Run(supervisor, shell, self.workspace, progress, enclosure)
            timeout = min(input.get("timeout", self._default_timeout), MAX_TIMEOUT)
            await run.wait(timeout, stop="timeout" in input)
        if note := self._leave_lost_directory():
            run.notes.append(note)
        return await run.outcome()

    async def close(self) -> None:
        if self._supervisor:
            await self._supervisor.close()
        if self._sandbox:
            await finish(self._sandbox.close)

    async def _supervise(self) -> "Supervisor":
        if self._supervisor is None:
            await asyncio.to_thread(__import__, "kiosk_tui.integrations.processes")  # psutil takes 15 ms
        from kiosk_tui.integrations.processes import Supervisor

        self._supervisor = self._supervisor or Supervisor()
        return self._supervisor

    def _leave_lost_directory(self) -> str:
        lost, root = self.workspace.cwd, self.workspace.root
        if _can_enter(lost):
            return ""
        self.workspace.cwd = next(filter(_can_enter, (root, *root.parents)))
        return valid_text(f"The directory {lost} is gone; the shell is now in {self.workspace.cwd}.")


def _can_enter(folder: Path) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.X_OK)


class _Run:
    """One command, from its start to its result."""

    def __init__(
        self,
        supervisor: "Supervisor",
        shell: Shell,
        workspace: Workspace,
        progress: Progress,
        enclosure: "Enclosure | None",
    ) -> None:
        self.notes: list[str] = []
        self._status: Status = "ok"
        self._summary = ""
        self._supervisor, self._shell, self._workspace, self._progress = (
            supervisor,
            shell,
            workspace,
            progress,
        )
        self._start = workspace.cwd
        self._capture = Capture(workspace.spill_folder, ROOM)
        self._streamed = 0
        self._left_running = False
        self._enclosure = enclosure
        wrapper, descriptors = enclosure.open() if enclosure else ([], [])
        self._job: Job = supervisor.start(
            wrapper + shell.argv,
            workspace.cwd,
            shell.environment,
            self._take,
            [shell.descriptor, *descriptors],
        )

    async def wait(self, milliseconds: int, stop: bool) -> None:
        """When the time is up the command is stopped, or else left running."""
        limit = f"{milliseconds / 1000:g} s"
        try:
            if await self._exits_within(milliseconds / 1000):
                self._note_exit(await self._survivors())
            elif stop:
                await self._stop("error", "timed out", f"Timed out and was stopped after {limit}.")
            else:
                self._note_running(limit)
        except asyncio.CancelledError:
            await self._stop("interrupted", "interrupted", "Interrupted by the user and stopped.")
        if self._left_running:
            self._supervisor.watch(self._job, self._end)
        else:
            self._supervisor.release(self._job)
            self._release()

    async def outcome(self) -> Outcome:
        if self._enclosure:
            # A pipe can hide a failure from the exit code, but not from the last lines.
            ending = self._capture.tail[-500:] if self._status == "ok" else self._capture.tail
            self.notes += filter(
                None, (await finish(self._enclosure.set_aside), self._enclosure.advice(ending))
            )
        if self._left_running and self._job.can_print:
            self._capture.save()
            self.notes.append(f"{await self._capture.whereabouts()} as it comes.")
        output = (await self._capture.text()).rstrip()
        lines = [output or "[No output]", *(f"[{note}]" for note in self.notes)]
        return Outcome([text_block("\n".join(lines))], self._summary, self._status)

    def _take(self, text: str) -> None:
        self._capture.add(text)
        if self._left_running and self._capture.size > FILE_LIMIT:
            self._job.pause = PROGRESS_INTERVAL

    async def _exits_within(self, seconds: float) -> bool:
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        while not self._job.exited.done() and (left := deadline - clock()) > 0:
            await asyncio.wait([self._job.exited], timeout=min(left, PROGRESS_INTERVAL))
            if fresh := self._capture.size - self._streamed:
                self._streamed += fresh
                self._progress(self._capture.tail[-min(fresh, PROGRESS_SIZE) :])
        return self._job.exited.done()

    async def _survivors(self) -> dict[int, str]:
        """A sandbox leaves none: no later command could reach or stop them."""
        if not self._enclosure:
            return await self._job.survivors()
        for _ in range(50):  # the sandbox takes a moment to go
            if self._job.can_print:
                await asyncio.sleep(0.001)
        if self._job.can_print and await self._job.survivors():
            self.notes.append(
                "What it left running was stopped: in the sandbox, nothing outlasts its command."
            )
        await self._job.stop()
        return {}

    async def _stop(self, status: Status, summary: str, note: str) -> None:
        await self._job.stop()
        self._status, self._summary = status, summary
        self.notes.append(note)

    def _note_running(self, limit: str) -> None:
        self._left_running, self._summary = True, "still running"
        outside = ", from outside the sandbox" * bool(self._enclosure)
        self.notes.append(f"Still running after {limit}. To stop it{outside}: kill -- -{self._job.pid}")

    def _note_exit(self, survivors: dict[int, str]) -> None:
        self._job.drain()
        code = self._job.exited.result()
        answers_by_code, folder = self._shell.report()
        self._summary = _ending(code)
        if code:
            self._status = "ok" if code == 1 and answers_by_code else "error"
            self.notes.append(self._summary.capitalize() if code > 0 else f"The shell was {self._summary}")
        if folder and folder != self._start.resolve():
            self._workspace.cwd = folder
            self.notes.append(f"The shell is now in {valid_text(str(folder))}")
        if survivors:
            self._left_running = True
            self._summary += f", {len(survivors)} still running"
            listed = [f"{pid} ({_brief(line)})" for pid, line in list(survivors.items())[:LISTED]]
            more = ", …" * (len(survivors) > LISTED)
            self.notes.append(f"Left running for this session: {', '.join(listed)}{more}")

    def _end(self) -> None:
        self._capture.add(f"\n[Ended: {_ending(self._job.exited.result())}]\n")
        self._release()

    def _release(self) -> None:
        self._capture.end()
        if self._enclosure:
            self._enclosure.close()


def _ending(code: int) -> str:
    return f"exit {code}" if code >= 0 else f"killed by signal {-code} ({signal.strsignal(-code)})"


def _brief(command_line: str) -> str:
    return valid_text(" ".join(command_line.replace(PREFIX, "").split())[:80])
