"""One server's life: starting, serving, failing and coming back."""

import asyncio
import contextlib
import importlib
import logging
import os
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal, TypeVar

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import visible
from kiosk_tui.contracts.tool import Progress
from kiosk_tui.integrations.mcp.launch import Child, Launch, NeedsSignIn, SessionLost
from kiosk_tui.integrations.mcp.offers import Offers, Prompt, RemoteTool
from kiosk_tui.project.servers import Server

if TYPE_CHECKING:
    from kiosk_tui.integrations.mcp.link import Link

State = Literal["connecting", "ready", "failed", "needs sign-in"]
T = TypeVar("T")

RETRIES = (0, 1, 2, 4, 8)  # seconds before each attempt to get a remote server back
STEADY = 30  # seconds after which a connection has earned all its retries again
GOODBYE = 1.0  # seconds for a remote server to take note that its session is over


class Connection:
    def __init__(self, server: Server, root: Path, changed: Callable[[], None]) -> None:
        self.server = server
        self.state: State = "connecting"
        self.error = ""
        self.offers = Offers()
        self.settled = asyncio.Event()  # it is not connecting
        self._root = root
        self._changed = changed
        self._launch = Launch(server, root)
        self._link: Link | None = None
        self._task: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()  # with those that are still stopping

    @property
    def instructions(self) -> str:
        return self.offers.instructions

    @property
    def tools(self) -> tuple[RemoteTool, ...]:
        return self.offers.tools

    @property
    def prompts(self) -> tuple[Prompt, ...]:
        return self.offers.prompts

    @property
    def problems(self) -> list[str]:
        problems = (*self._launch.problems, *self.offers.problems)
        return [visible(f'MCP server "{self.server.name}": {problem}') for problem in problems]

    def start(self) -> None:
        self.stop()
        self.state, self.error, self._launch = "connecting", "", Launch(self.server, self._root)
        self.settled.clear()
        self._task = asyncio.create_task(self._run(set(self._tasks)))
        self._tasks.add(self._task)
        self._task.add_done_callback(self._tasks.discard)

    def stop(self) -> None:
        self.state, self.error, self.offers, self._link = "failed", "It was stopped.", Offers(), None
        loop = asyncio.get_running_loop()
        loop.call_soon(self._release)  # unless it is started again at once
        if task := self._task:
            self._task = None
            task.cancel()
            loop.call_later(GOODBYE, task.cancel)

    async def close(self) -> None:
        self.stop()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def sign_in(self, show_url: Callable[[str], Awaitable[None]]) -> None:
        if not self._launch.signs_in:
            raise KioskError(
                f'"{self.server.name}" takes its credentials from {self.server.source}, not a sign-in.'
            )
        await _load_sdk()
        from kiosk_tui.integrations.mcp.link import sign_in

        await sign_in(self._launch, show_url)

    async def ask(
        self, request: Callable[["Link", Progress], Awaitable[T]], progress: Progress | None = None
    ) -> T:
        """Make a request. It gets the link, and a function to report progress to, which renews its time."""
        try:
            return await self._ask(request, progress)
        except SessionLost:
            return await self._ask(request, progress)

    async def _ask(self, request: Callable[["Link", Progress], Awaitable[T]], progress: Progress | None) -> T:
        name = f'The MCP server "{self.server.name}"'
        seconds = self.server.timeout or _seconds("MCP_TOOL_TIMEOUT", 600)
        await self.settled.wait()
        if not (link := self._link):
            raise KioskError(f"{name} is not connected; the user can see to it with /mcp. {self.error}")
        try:
            return await _patiently(partial(request, link), seconds, progress)
        except TimeoutError:
            raise KioskError(f"{name} was silent for {seconds:g} s. It may still have acted.") from None
        except Exception as error:
            failure = link.failure(error)
        if link.ending and self._link is link:
            self.settled.clear()  # until `_run` has seen it
            if self.server.command:  # its last words say more
                await self.settled.wait()
        raise type(failure)(f"{name} failed. {self.error or link.launch.redact(str(failure))}")

    async def _run(self, earlier: set[asyncio.Task[None]]) -> None:
        if earlier:  # the old copy may hold a port or a lock
            await asyncio.wait(earlier)
        launch, me = self._launch, asyncio.current_task()
        delays: list[int] | None = None  # until it has been ready

        def ready(link: "Link", offers: Offers) -> None:
            if self._task is me:
                self._set("ready", offers, link, "")

        while True:
            started, child = time.monotonic(), Child()
            try:
                async with child.running(launch) if launch.server.command else contextlib.nullcontext():
                    await _load_sdk()
                    from kiosk_tui.integrations.mcp.link import Link

                    await Link(launch, child, ready).serve(_seconds("MCP_TIMEOUT", 30))
            except Exception as error:
                if self._task is not me:  # it failed while it was being stopped
                    return
                if self.state == "ready" and (delays is None or time.monotonic() - started > STEADY):
                    delays = list(RETRIES) if launch.server.url else []
                state: State = "connecting" if delays else "failed"
                state = "needs sign-in" if isinstance(error, NeedsSignIn) else state
                self._set(state, Offers(), None, launch.redact(f"{error}{child.last_words()}"))
            if self.state != "connecting" or not delays:
                return
            await asyncio.sleep(delays.pop(0))

    def _set(self, state: State, offers: Offers, link: "Link | None", error: str) -> None:
        differs = (state, offers, error) != (self.state, self.offers, self.error)
        self.state, self.offers, self._link, self.error = state, offers, link, error
        self.settled.clear()
        if differs:  # first, so that whoever waits finds the tools in place
            self._changed()
        self._release()

    def _release(self) -> None:
        if self.state != "connecting":
            self.settled.set()


async def _patiently(
    request: Callable[[Progress], Awaitable[T]], seconds: float, progress: Progress | None
) -> T:
    """The request is a task of its own, so that Esc need not wait while the server is told of it."""

    def report(text: str) -> None:
        deadline.reschedule(task.get_loop().time() + seconds)
        if progress:
            progress(text)

    async with asyncio.timeout(seconds) as deadline:
        task = asyncio.ensure_future(request(report))
        try:
            return await asyncio.shield(task)
        finally:
            task.cancel()


def _seconds(variable: str, default: float) -> float:
    milliseconds = os.environ.get(variable, "").strip()
    return (milliseconds.isdecimal() and float(milliseconds) / 1000) or default


async def _load_sdk() -> None:
    await asyncio.shield(asyncio.wrap_future(_importing()))


@cache
def _importing() -> Future[ModuleType]:
    logging.getLogger("mcp").addHandler(logging.NullHandler())  # or its warnings are printed over the screen
    logging.getLogger("client").addHandler(logging.NullHandler())
    return ThreadPoolExecutor(1).submit(importlib.import_module, f"{__package__}.link")
