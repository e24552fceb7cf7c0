"""The one lifecycle of commands, monitors, agents, forks and workflows: start, report back, stop."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Note
from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.contracts.work import Kind, Run, Work
from kiosk_tui.engine import notes

MAX_RUNNING = 64  # a workflow counts as one
MAX_FINISHED = 40  # kept in the list
TOPIC = "background work"


@dataclass
class Board:
    """The list of all work, shared by a conversation and its subagents."""

    changed: Callable[[], None]
    works: dict[str, Work] = field(default_factory=dict)
    tasks: dict[Work, asyncio.Task[str]] = field(default_factory=dict)  # of those that are running
    _numbers: Counter[str] = field(default_factory=Counter)
    _closing: set[asyncio.Task[None]] = field(default_factory=set)

    def add(self, kind: Kind, title: str, parent: Work | None) -> Work:
        self._numbers[kind] += 1
        work = Work(f"{kind}-{self._numbers[kind]}", kind, " ".join(title.split())[:200], parent)
        self.works[work.id] = work
        return work

    def prune(self) -> None:
        """Each finished agent holds its journal open."""
        finished = sorted((each for each in self.works.values() if each.ended), key=lambda each: each.ended)
        for many in (False, True):  # a workflow's agents push out only each other
            self._forget([each for each in finished if _in_workflow(each) == many][:-MAX_FINISHED])

    def find(self, name: str) -> Work:
        for work in reversed(self.works.values()):
            if name in (work.id, work.name or None):
                return work
        known = ", ".join(work.id for work in list(self.tasks)[:MAX_RUNNING]) or "nothing"
        raise ToolError(f"There is no background work named {name}. Running now: {known}.")

    async def stop(self, *works: Work) -> None:
        """It returns when they have stopped, even if it is cancelled meanwhile."""
        tasks = [self.tasks[work] for work in works if work in self.tasks]
        await asyncio.sleep(0)  # a task that has not begun could not clean up
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        while not all(task.done() for task in tasks):
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait(tasks)

    async def close(self) -> None:
        await self.stop(*self.tasks)
        self._forget(list(self.works.values()))
        await asyncio.gather(*self._closing)

    def _forget(self, works: list[Work]) -> None:
        for work in works:
            del self.works[work.id]
            if work.session:
                self._closing.add(task := asyncio.create_task(work.session.close("other")))
                task.add_done_callback(self._closing.discard)


def _in_workflow(work: Work) -> bool:
    return bool(work.parent and (work.parent.kind == "workflow" or _in_workflow(work.parent)))


class Background:
    """One conversation's own work, and the news that waits for its next request."""

    def __init__(self, board: Board, owner: Work | None = None, lasts: bool = True) -> None:
        self.board = board
        self.changed = board.changed
        self.owner = owner  # if the conversation is a subagent's
        self.lasts = lasts
        self.news: list[Note] = []
        self.urgent = False  # some of the news calls for a turn
        self.held = 0  # while it is above 0, no turn starts for news
        self.arrived: Callable[[], None] = lambda: None
        self.around: Callable[[], contextlib.AbstractAsyncContextManager[None]] = contextlib.nullcontext
        self._own: set[Work] = set()
        self._release: asyncio.Future[None] | None = None

    @property
    def running(self) -> list[Work]:
        return [work for work in self.board.tasks if work in self._own]

    def awaited(self) -> list[asyncio.Task[Any]]:
        return [self.board.tasks[work] for work in self.running if work.kind != "command"]

    def start(self, kind: Kind, title: str, run: Run, parent: Work | None = None) -> Work:
        if kind in ("agent", "fork", "workflow") and not parent:  # a command is running already
            self.check_room()
        work = self.board.add(kind, title, parent or self.owner)
        self.launch(work, run)
        return work

    def check_room(self) -> None:
        running = sum(not (work.parent and work.parent.kind == "workflow") for work in self.board.tasks)
        if running >= MAX_RUNNING:
            raise ToolError(f"{running} tasks are running, which is the limit. Wait for one, or stop one.")

    def launch(self, work: Work, run: Run) -> None:
        """Run it, or run it again."""
        work.state, work.started, work.ended = "running", time.time(), 0
        around = self.around() if work.kind in ("command", "monitor") else contextlib.nullcontext()
        self._own.add(work)
        self.board.tasks[work] = asyncio.create_task(self._live(work, run, around))
        self.changed()

    async def follow(self, work: Work, patient: bool = False) -> str | None:
        """Wait for its report. None if the user, unless it is `patient`, sends it to the background first."""
        work.reports, task = "nobody", self.board.tasks[work]
        ends: list[asyncio.Future[None] | asyncio.Task[str]] = [task, *[self.released()] * (not patient)]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            await self.board.stop(work)
            raise
        work.reports = "at once"
        return task.result() if task.done() else None

    def released(self) -> asyncio.Future[None]:
        self._release = self._release or asyncio.get_running_loop().create_future()
        return self._release

    def release(self) -> None:
        """Let the commands and agents that the turn is waiting for go on in the background."""
        self.released().set_result(None)
        self._release = None

    def report(self, topic: str, text: str, wake: bool = True) -> None:
        # A program or a page can have written it, so it must not be able to pass for Kiosk or the user.
        text = text.replace("<kiosk-", "<kiosk ").replace("</kiosk-", "</kiosk ")
        self.news.append(notes.note(topic, text, origin=TOPIC))
        self.urgent |= wake
        self.arrived()

    def take_news(self) -> list[Note]:
        news, self.news, self.urgent = self.news, [], False
        return news

    def listing(self) -> str:
        own = [work for work in self.running if work.parent is self.owner and work.kind != "fork"]
        return "; ".join(f"{work.id} ({work.title[:60]})" for work in own)

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        self.held += 1
        try:
            yield
        finally:
            self.held -= 1
            self.arrived()

    async def stop(self, id: str) -> str:
        work = self.board.find(id.strip())
        if work.ended:
            return f"{work.id} had already ended: {work.state}."
        if work not in self._own or work.kind == "fork":
            raise ToolError(f"{work.id} is not yours to stop.")
        work.reports = "nobody"
        await self.board.stop(work)
        return f"Stopped {work.id}."

    async def stop_all(self) -> None:
        for work in self.running:
            work.reports = "nobody"
        await self.board.stop(*self.running)

    async def _live(self, work: Work, run: Run, around: contextlib.AbstractAsyncContextManager[None]) -> str:
        try:
            async with around:
                text, work.state = await run(work), "done"
        except asyncio.CancelledError:
            text, work.state = "The user stopped it. Do not start it again unasked.", "stopped"
        except Exception as error:  # nothing else would hear of it
            text = str(error) if isinstance(error, KioskError) else f"Kiosk hit a fault of its own: {error!r}"
            work.state = "failed"
        work.ended = time.time()
        self._own.discard(work)
        del self.board.tasks[work]
        self.board.prune()
        if work.reports != "nobody":
            heading = f"{work.id} {work.state}: {work.title[:60]}"
            wake = work.reports == "at once" and work.state != "stopped"
            self.report(heading, f"Background work, not the user. {heading}\n{text}", wake)
        self.changed()
        return text
