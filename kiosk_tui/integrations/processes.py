"""Child processes that cannot hang on a terminal or a pipe, and never outlive Kiosk."""

import asyncio
import codecs
import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from kiosk_tui.contracts.secrets import hide, secret_start
from kiosk_tui.contracts.text import strip_escapes
from kiosk_tui.integrations.reaper import Family, describe, pids_in_use
from kiosk_tui.integrations.tasks import finish

SETTLE = 0.1  # seconds for a survivor to finish or to become the program that it will be
POLL = 2.0  # seconds between looks at survivors
PIPE_SIZE = 2**20  # no pipe holds more, so one read empties it

# Its input ends when Kiosk does. The last line that it read lists the sessions to stop.
_WATCHDOG = "while read -r line; do live=$line; done; "
_WATCHDOG += 'exec "$PYTHON" -P -m kiosk_tui.integrations.reaper "$VARIABLE" $live'


class Stream:
    """Text from a pipe, read for as long as anything can write it."""

    def __init__(self, pipe: IO[bytes], on_output: Callable[[str], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self.on_output = on_output
        self.pause = 0.0  # seconds between reads; it slows a program that prints without end
        self._pipe = pipe
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        os.set_blocking(self._pipe.fileno(), False)
        self._listen()

    @property
    def can_print(self) -> bool:
        return not self._pipe.closed

    def drain(self) -> None:
        """Take all that has been printed so far."""
        self._read()
        self._read()  # to meet the end, if it has come

    def close(self) -> None:
        if self.can_print:
            self._loop.remove_reader(self._pipe)
            self._pipe.close()
            self.on_output(self._held + self._decoder.decode(b"", final=True))

    def _listen(self) -> None:
        if self.can_print:
            self._loop.add_reader(self._pipe, self._read)

    def _read(self) -> None:
        try:
            data = os.read(self._pipe.fileno(), PIPE_SIZE) if self.can_print else b""
        except BlockingIOError:
            return None
        if not data:
            return self.close()
        text = hide(strip_escapes(self._held + self._decoder.decode(data)))
        # An escape sequence or a credential can be split between two reads.
        unfinished = text.find("\x1b", max(text.rfind("\n") + 1, len(text) - 512))
        cut = secret_start(text if unfinished < 0 else text[:unfinished])
        text, self._held = text[:cut], text[cut:]
        self.on_output(text)
        if self.pause and self._loop.remove_reader(self._pipe):
            self._loop.call_later(self.pause, self._listen)
        return None


class Job(Stream):
    """One command in a session of its own, and its output."""

    def __init__(
        self, process: subprocess.Popen[bytes], family: Family, on_output: Callable[[str], None]
    ) -> None:
        assert process.stdout
        super().__init__(process.stdout, on_output)
        self.pid = process.pid
        self.exited: asyncio.Future[int] = self._loop.create_future()
        self._family = family
        threading.Thread(target=self._wait, args=(process,), daemon=True).start()

    async def survivors(self) -> dict[int, str]:
        """What it has running, by process id."""
        found = await asyncio.to_thread(self._family.members)
        if found:
            await asyncio.sleep(SETTLE)
            return await asyncio.to_thread(lambda: describe(self._family.members()))
        return {}

    async def ended(self) -> None:
        """Wait for it, and for all that it started."""
        await asyncio.wait([self.exited])
        while await self.survivors():  # noqa: ASYNC110 (they are not our children, so no event tells)
            await asyncio.sleep(POLL)
        self.drain()

    async def stop(self) -> None:
        """Stop it and all that it started, even if cancelled meanwhile."""
        await finish(self._family.stop)
        self.drain()

    def _wait(self, process: subprocess.Popen[bytes]) -> None:
        code = process.wait()
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.exited.set_result, code)


class Supervisor:
    """Starts jobs and answers for them until they, and all that they started, are gone."""

    def __init__(self) -> None:
        self._variable = (
            f"KIOSK_JOB_{os.urandom(6).hex()}"  # its own name, so that a nested Kiosk passes it on
        )
        self._started = 0
        self._jobs: set[Job] = set()
        self._watchers: set[asyncio.Task[None]] = set()
        self._watchdog: subprocess.Popen[bytes] | None = None

    def start(
        self,
        argv: Sequence[str],
        cwd: Path,
        environment: dict[str, str],
        on_output: Callable[[str], None],
        pass_fds: Sequence[int] = (),
        stdin: int = subprocess.DEVNULL,
        stderr: int = subprocess.STDOUT,
    ) -> Job:
        """Follow this with `release` or `watch`."""
        self._tell_watchdog()
        self._started += 1
        value, older = str(self._started), pids_in_use()
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=environment | {self._variable: value},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            pass_fds=pass_fds,
            start_new_session=True,
        )
        job = Job(process, Family(self._variable, value, {process.pid}, older - {process.pid}), on_output)
        self._jobs.add(job)
        self._tell_watchdog()
        return job

    def release(self, job: Job) -> None:
        """Forget a job that has nothing left: its session id may now be given to a stranger."""
        job.close()
        self._jobs.discard(job)
        if self._watchdog:
            self._tell_watchdog()

    def watch(self, job: Job, on_end: Callable[[], None]) -> None:
        """Let a job go on by itself."""
        task = asyncio.create_task(self._outlast(job, on_end))
        self._watchers.add(task)
        task.add_done_callback(self._watchers.discard)

    async def close(self) -> None:
        if not self._started:
            return
        for task in self._watchers:
            task.cancel()
        await finish(Family(self._variable, None, {job.pid for job in self._jobs}).stop)
        for job in self._jobs:
            job.close()
        self._jobs.clear()
        if watchdog := self._watchdog:
            self._watchdog = None
            watchdog.kill()
            await finish(watchdog.communicate)

    async def _outlast(self, job: Job, on_end: Callable[[], None]) -> None:
        await job.ended()
        on_end()
        self.release(job)

    def _tell_watchdog(self) -> None:
        if self._watchdog is None or self._watchdog.poll() is not None:
            search_path = os.pathsep.join(map(os.path.abspath, sys.path))
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG],
                cwd="/",
                env={"PYTHON": sys.executable, "PYTHONPATH": search_path, "VARIABLE": self._variable},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        assert self._watchdog.stdin
        with contextlib.suppress(BrokenPipeError):  # it has just been killed; the next call starts another
            self._watchdog.stdin.write(" ".join(str(job.pid) for job in self._jobs).encode() + b"\n")
