"""Monitor and TaskStop."""

import asyncio
import time
from collections import deque
from dataclasses import replace

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Tool
from kiosk_tui.contracts.work import Background, Work
from kiosk_tui.tools.bash import Bash
from kiosk_tui.tools.running import Running
from kiosk_tui.tools.schema import STRING, inputs

DEFAULT_TIMEOUT, MAX_TIMEOUT = 300_000, 1_800_000  # milliseconds
LINES_A_MINUTE = 120
MAX_LINE = 500  # characters
BATCH_SECONDS = 0.2

_FLOOD = f"It printed over {LINES_A_MINUTE} lines in a minute. Start it again with a tighter filter."


class TaskStop(Tool):
    name = "TaskStop"
    main_input = "task_id"
    schema = inputs({"task_id": STRING})
    deferred = alone = True

    def access(self, input: Json) -> Access:
        return Access(self.name, input, harmless=True)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        return Outcome([text_block(await self.workspace.background.stop(input["task_id"]))], "stopped")


class Monitor(Bash):
    name = "Monitor"
    schema = inputs(
        {"command": STRING, "description": STRING}, {"timeout_ms": {"type": "integer", "minimum": 1}}
    )
    deferred = always_detaches = True

    def access(self, input: Json) -> Access:
        """As Bash, so that no rule or hook that guards commands can be walked around."""
        return replace(super().access(input), tool="Bash", via=self.name)

    async def _attend(self, running: Running, input: Json) -> Outcome:
        background = self.workspace.background
        seconds = min(input.get("timeout_ms", DEFAULT_TIMEOUT), MAX_TIMEOUT) / 1000
        lines = _Lines(background)

        async def watch(work: Work) -> str:
            outlasting = asyncio.create_task(running.outlast(work, tail=False))
            try:
                ends: list[asyncio.Future[str]] = [outlasting, lines.flood]
                await asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            finally:
                outlasting.cancel()
                await asyncio.wait([outlasting])
                lines.take("\n")
                lines.send()
            if lines.flood.done():
                raise KioskError(lines.flood.result())
            return f"Its {seconds:g} s are up." if outlasting.cancelled() else outlasting.result()

        running.listener = lines.take
        lines.work = background.start("monitor", input["description"], watch)
        text = f"{lines.work.id} is watching, for {seconds:g} s at most. Its lines will come by themselves."
        return Outcome([text_block(text)], f"{lines.work.id} started")


class _Lines:
    """Lines that come close together go back as one report."""

    work: Work

    def __init__(self, background: Background) -> None:
        self.flood: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._background = background
        self._partial = ""
        self._waiting: list[str] = []
        self._times: deque[float] = deque(maxlen=LINES_A_MINUTE)

    def take(self, text: str) -> None:
        *lines, partial = (self._partial + text).split("\n")
        self._partial, now = partial[:MAX_LINE], time.monotonic()
        for line in filter(str.strip, lines):
            if self.flood.done():
                return
            if len(self._times) == LINES_A_MINUTE and now - self._times[0] < 60:
                self.flood.set_result(_FLOOD)
                return
            if not self._waiting:
                asyncio.get_running_loop().call_later(BATCH_SECONDS, self.send)
            self._times.append(now)
            self._waiting.append(line[:MAX_LINE])

    def send(self) -> None:
        lines, self._waiting = self._waiting, []
        if lines:
            heading = f"{self.work.id} ({self.work.title[:60]})"
            self._background.report(heading, "\n".join([f"Output of {heading}, not the user:", *lines]))
