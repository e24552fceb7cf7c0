"""What a front end receives: every record as it is written, and these passing events."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kiosk_tui.contracts.access import Verdict
from kiosk_tui.contracts.records import Record
from kiosk_tui.contracts.text import Json

Ending = Literal["done", "interrupted", "error", "max_turns", "max_budget_usd"]


@dataclass(frozen=True, slots=True)
class Requesting:
    """A request is going out. Anything streamed that did not become a reply is void."""

    purpose: str = "main"


@dataclass(frozen=True, slots=True)
class Delta:
    block: int
    kind: Literal["text", "thinking", "input"]
    text: str

    @property
    def activity(self) -> str:
        return {"text": "Writing", "thinking": "Thinking", "input": "Preparing a call"}[self.kind]


@dataclass(frozen=True, slots=True)
class Retrying:
    attempt: int
    limit: int
    delay: float
    status: int | None
    cause: str


@dataclass(frozen=True, slots=True)
class CallRunning:
    call_id: str
    tool: str
    target: str
    output: str = ""  # what it has printed since the last such event
    read_only: bool = False


@dataclass(frozen=True, slots=True)
class Answer:
    allow: bool
    rules: tuple[str, ...] = ()  # to allow from now on
    save: bool = False  # keep the rules for this project, not just this conversation
    reason: str = ""  # told to the model; a denial without one ends the turn
    accept_edits: bool = False  # with a plan: carry it out without asking about each edit


@dataclass(frozen=True, slots=True)
class PermissionRequest:
    """The call waits until `answer` is set. The future is cancelled if the turn is."""

    tool: str
    target: str
    command: str
    diff: str
    verdict: Verdict
    answer: asyncio.Future[Answer]
    plan: Path | None = None  # it is a plan to approve, in this file
    source: str = ""  # who asks, if not the conversation's own model


@dataclass(frozen=True, slots=True)
class QuestionsAsked:
    """The call waits for one answer a question, or None. The future is cancelled if the turn is."""

    questions: list[Json]  # as AskUserQuestion takes them
    answer: asyncio.Future[list[str] | None]


@dataclass(frozen=True, slots=True)
class Attention:
    """The model wants the user to be told, wherever they are."""

    text: str


@dataclass(frozen=True, slots=True)
class Reconfigured:
    """Settings, skills or MCP servers have changed."""


@dataclass(frozen=True, slots=True)
class WorkChanged:
    """Background work has started, moved on or ended."""


@dataclass(frozen=True, slots=True)
class Replay:
    """Between one that begins and one that does not come the records that a rewind has kept."""

    begins: bool


@dataclass(frozen=True, slots=True)
class TurnEnded:
    ending: Ending
    unsent: tuple[str, ...] = ()  # queued messages, handed back because the turn was cut short


Event = (
    Record
    | Requesting
    | Delta
    | Retrying
    | CallRunning
    | PermissionRequest
    | QuestionsAsked
    | Attention
    | Reconfigured
    | WorkChanged
    | Replay
    | TurnEnded
)
Listener = Callable[[Event], None]
