"""What a tool is, and what it may use."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, prompt
from kiosk_tui.contracts.work import Background, Errand

Status = Literal["ok", "error", "denied", "held", "interrupted"]
Progress = Callable[[str], None]


class ToolError(KioskError):
    """The call failed in a way that the model can act on. The message is its result."""


class Archive(Protocol):
    """The conversation's own past."""

    async def search(self, query: str) -> str: ...

    def fetch(self, id: str) -> list[Json]: ...

    def request_compaction(self, directive: str) -> None: ...


class Planning(Protocol):
    def enter(self) -> str:
        """Turn plan mode on, and say what that means."""

    async def review(self) -> "Outcome":
        """Put the plan to the user."""


class ToolFinder(Protocol):
    async def find(self, query: str, most: int) -> "Outcome": ...


class SkillLoader(Protocol):
    def real_name(self, name: str) -> str: ...

    def is_plain(self, name: str) -> bool: ...

    async def load(self, name: str, arguments: str) -> "Outcome": ...


class Delegator(Protocol):
    async def run(self, errand: Errand, progress: Progress) -> "Outcome": ...


@dataclass(slots=True)
class Workspace:
    """The part of one conversation's state that tools work in."""

    root: Path  # the launch folder; relative file paths start here
    cwd: Path  # the shell's directory
    spill_folder: Path  # for output too long to send; created by whoever first writes there
    environment: dict[str, str]  # for child processes; holds no model credentials
    may_read: Callable[[Path], bool]  # false for a file that a search must leave out
    seen: dict[str, str] = field(default_factory=dict)  # real path: digest of what the model has seen
    documents: bool = True  # whether the endpoint takes PDFs as document blocks
    policy: Callable[[], Any] | None = None  # the gate's present Policy, which shapes the sandbox
    anthropic: bool = True  # whether the endpoint is the real API, with its server tools
    setting: Callable[[str], Any] = lambda name: None  # the present value of a key
    background: Background = field(init=False, repr=False)
    languages: Any = None  # the LanguageServers
    diagnose: Callable[[Path, str, str], Awaitable[str]] | None = None  # new problems, from a file's texts


@dataclass(frozen=True, slots=True)
class Outcome:
    """`content` goes to the model as API blocks; `summary` and `diff` go to the screen."""

    content: list[Json]
    summary: str  # a few words: "212 lines", "exit 1"
    status: Status = "ok"
    diff: str = ""  # unified hunks, without file headers
    seen: dict[str, str] = field(default_factory=dict)  # what the engine adds to `Workspace.seen`
    ends_turn: bool = False
    origin: str = ""  # if not the tool's own
    loads: list[Json] = field(default_factory=list)  # definitions of deferred tools


class Tool(ABC):
    """One tool, made anew for each conversation. Its input has passed `schema` before any method runs."""

    name: str
    schema: Json
    main_input: str  # the input that stands for the call in one line
    deferred = False  # the model gets only its name until it searches for it
    checks_own_input = False  # its schema is someone else's, who also checks it
    alone = False  # it changes no file, but what follows it depends on it
    origin = ""  # "MCP server github", "plugin x": what its tokens are put down to

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @staticmethod
    def obstacle(workspace: Workspace) -> str:
        """Why the tool cannot work here, and what to do about it. Such a tool is not offered."""
        return ""

    def definition(self) -> Json:
        return {"name": self.name, "description": prompt(f"tools/{self.name}"), "input_schema": self.schema}

    def target(self, input: Json) -> str:
        """What stands for the call in one line."""
        return str(input.get(self.main_input, ""))

    @abstractmethod
    def access(self, input: Json) -> Access:
        """Everything that `run` would touch."""

    async def preview(self, input: Json) -> str:
        """The diff that `run` would make, for the permission prompt. Raises ToolError if it would fail."""
        return ""

    @abstractmethod
    async def run(self, input: Json, progress: Progress) -> Outcome:
        """Esc cancels this. A tool that has acted by then catches that and returns what happened."""

    async def run_contained(self, input: Json, progress: Progress) -> Outcome:
        """`run`, inside the operating system's sandbox."""
        raise ToolError(f"{self.name} cannot run inside the sandbox.")

    async def close(self) -> None:  # noqa: B027
        """Stop whatever the tool still has running."""
