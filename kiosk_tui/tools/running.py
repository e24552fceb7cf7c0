"""One command, from its start to its result, in the foreground or the background."""

import asyncio
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Status, Workspace
from kiosk_tui.contracts.work import Work
from kiosk_tui.integrations.processes import Job, Supervisor
from kiosk_tui.integrations.tasks import finish
from kiosk_tui.tools.output import FILE_LIMIT, ROOM, Capture
from kiosk_tui.tools.paths import valid_text
from kiosk_tui.tools.shell import PREFIX, Shell

if TYPE_CHECKING:
    from kiosk_tui.permissions.sandbox.enclosure import Enclosure

PROGRESS_INTERVAL = 0.1  # seconds
PROGRESS_SIZE = 4_000  # characters
REPORT_SIZE = 2_000  # characters of a background command's last output
LISTED = 5  # survivors


class Running:
    def __init__(
        self,
        supervisor: Supervisor,
        shell: Shell,
        workspace: Workspace,
        progress: Progress,
        enclosure: "Enclosure | None",
    ) -> None:
        self.notes: list[str] = []
        self.listener: Callable[[str], None] = lambda text: None
        self._status: Status = "ok"
        self._work: Work | None = None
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
        self._enclosure = enclosure
        wrapper, descriptors = enclosure.open() if enclosure else ([], [])
        self._job: Job = supervisor.start(
            wrapper + shell.argv,
            workspace.cwd,
            shell.environment,
            self._take,
            [shell.descriptor, *descriptors],
        )

    async def wait(self, title: str, seconds: float, stop: bool) -> None:
        """When the time is up the command is stopped, or else moved to the background."""
        released = self._workspace.background.released()
        try:
            await self._watch(seconds, released)
            if self._job.exited.done():
                self._note_exit(title, await self._survivors())
            elif released.done():
                self._move(title, "The user moved it to the background")
            elif stop:
                await self._stop("error", "timed out", f"Timed out and was stopped after {seconds:g} s.")
            else:
                self._move(title, f"Still running after {seconds:g} s" if seconds else "Running")
        except asyncio.CancelledError:
            await self._stop("interrupted", "interrupted", "Interrupted by the user and stopped.")
        if not self._work:
            self._release()

    async def outlast(self, work: Work, tail: bool = True) -> str:
        """Its life in the background, which ends when all that it started has ended."""
        self._work = work
        self._capture.save()
        self._show()
        try:
            await self._job.ended()
        except asyncio.CancelledError:
            await self._job.stop()
            raise
        finally:
            aside = await finish(self._enclosure.set_aside) if self._enclosure else ""
            if aside:
                self._workspace.background.report(work.id, aside, wake=False)
            last = self._capture.tail[-REPORT_SIZE:].strip() * tail
            ending = _ending(self._job.exited.result()) if self._job.exited.done() else "stopped"
            self.listener = lambda text: None
            self._capture.add(f"\n[Ended: {ending}]\n")
            self._release()
        advice = self._enclosure.advice(last) if self._enclosure else ""
        report = "\n".join(
            filter(None, [last, f"[Ended: {ending}. {await self._capture.whereabouts()}]", advice])
        )
        if self._job.exited.result():
            raise KioskError(report)
        return report

    async def outcome(self) -> Outcome:
        if self._enclosure:
            # A pipe can hide a failure from the exit code, but not from the last lines.
            ending = self._capture.tail[-500:] if self._status == "ok" else self._capture.tail
            self.notes += filter(
                None, (await finish(self._enclosure.set_aside), self._enclosure.advice(ending))
            )
        if self._work and self._job.can_print:
            self._capture.save()
            self.notes.append(f"{await self._capture.whereabouts()} as it comes.")
        output = (await self._capture.text()).rstrip()
        lines = [output or f"[No output{' yet' * bool(self._work)}]", *(f"[{note}]" for note in self.notes)]
        return Outcome([text_block("\n".join(lines))], self._summary, self._status)

    def _take(self, text: str) -> None:
        self._capture.add(text)
        self.listener(text)
        self._show()
        if self._work and self._capture.size > FILE_LIMIT:
            self._job.pause = PROGRESS_INTERVAL

    def _show(self) -> None:
        if work := self._work:
            work.detail = self._capture.tail
            work.doing = work.detail.rstrip().rpartition("\n")[2][:200]
            self._workspace.background.changed()

    async def _watch(self, seconds: float, released: asyncio.Future[None]) -> None:
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        while not (self._job.exited.done() or released.done()) and (left := deadline - clock()) > 0:
            await asyncio.wait([self._job.exited], timeout=min(left, PROGRESS_INTERVAL))
            if fresh := self._capture.size - self._streamed:
                self._streamed += fresh
                self._progress(self._capture.tail[-min(fresh, PROGRESS_SIZE) :])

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

    def _move(self, title: str, why: str) -> None:
        background = self._workspace.background
        self._work = work = background.start("command", title, self.outlast)
        self._summary = f"{work.id} in the background"
        end = "You will be told when it ends" if background.lasts else "It is stopped when you end your turn"
        self.notes.append(f"{why}, as {work.id}. {end}; TaskStop stops it.")

    def _note_exit(self, title: str, survivors: dict[int, str]) -> None:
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
            self._work = self._workspace.background.start("command", title, self.outlast)
            self._work.reports = "later"  # the end of a daemon is no reason for a turn
            self._summary += f", {len(survivors)} still running"
            listed = [f"{pid} ({_brief(line)})" for pid, line in list(survivors.items())[:LISTED]]
            more = ", …" * (len(survivors) > LISTED)
            self.notes.append(f"Left running as {self._work.id}: {', '.join(listed)}{more}")

    def _release(self) -> None:
        self._supervisor.release(self._job)
        self._capture.end()
        if self._enclosure:
            self._enclosure.close()


def _ending(code: int) -> str:
    return f"exit {code}" if code >= 0 else f"killed by signal {-code} ({signal.strsignal(-code)})"


def _brief(command_line: str) -> str:
    return valid_text(" ".join(command_line.replace(PREFIX, "").split())[:80])
