"""Work that goes on beside a conversation: commands, monitors, agents, forks and workflows."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Kind = Literal["command", "monitor", "agent", "fork", "workflow"]
State = Literal["running", "done", "failed", "stopped"]


@dataclass(eq=False)
class Work:
    id: str  # "agent-3"
    kind: Kind
    title: str
    parent: "Work | None" = None  # the agent or workflow that started it
    state: State = "running"
    doing: str = ""  # one line: the current tool or phase, or the last output
    detail: str = ""  # shown when it is opened, if it has no session: its latest output, or its phases
    started: float = field(default_factory=time.time)
    ended: float = 0
    reports: Literal["at once", "later", "nobody"] = "at once"  # whether its end starts a turn, or is told
    # These are for agents and forks.
    name: str = ""
    session: Any = field(default=None, repr=False)
    relay: Any = field(default=None, repr=False)
    inherited: int = 0  # requests in its ledger that were made before it was copied
    watcher: Callable[[Any], None] | None = None  # gets its events, while the user is looking at it

    @property
    def seconds(self) -> float:
        return (self.ended or time.time()) - self.started


Run = Callable[[Work], Awaitable[str]]


class Background(Protocol):
    """One conversation's way to start such work, and to hear from it."""

    lasts: bool  # false in a subagent and with -p, where commands end with the turn

    def check_room(self) -> None:
        """Raises a ToolError if too much is running."""

    def released(self) -> asyncio.Future[None]:
        """Done when the user next asks for what is running to go on in the background."""

    def start(self, kind: Kind, title: str, run: Run) -> Work:
        """What `run` returns is reported, and so is a KioskError that it raises. Stopping cancels it."""

    def report(self, topic: str, text: str, wake: bool = True) -> None:
        """Tell the model. With `wake`, a conversation that is idle starts a turn to hear it."""

    def changed(self) -> None:
        """Some work's `doing` or `detail` has changed."""

    async def stop(self, id: str) -> str:
        """Returns what to tell the model."""


@dataclass(frozen=True)
class Errand:
    """What a subagent is asked to do."""

    task: str
    title: str
    type: str = ""
    model: str | None = None
    effort: str | None = None
    name: str = ""  # by which messages can reach it
    background: bool = False
    worktree: bool = False
    parent: Work | None = None  # the workflow that it is part of
