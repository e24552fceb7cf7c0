"""What a call would touch, and what the gate says about it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from kiosk_tui.contracts.text import Json

Decision = Literal["allow", "ask", "deny"]
Mode = Literal["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"]
MODES: tuple[Mode, ...] = get_args(Mode)


@dataclass(frozen=True, slots=True)
class Access:
    """Paths are absolute and as the model spelled them: links are not yet resolved."""

    tool: str
    input: Json = field(default_factory=dict)
    reads: tuple[Path, ...] = ()
    writes: tuple[Path, ...] = ()
    command: str | None = None
    cwd: Path | None = None  # where the command starts
    via: str = ""  # the tool that was called, if it is judged as another; deny and ask rules can name either
    harmless: bool = False  # the tool touches no file and changes nothing of the user's, so it need not ask
    root: Path | None = None  # where the caller works, which may be a worktree; the engine fills it in


@dataclass(frozen=True, slots=True)
class Verdict:
    decision: Decision
    reason: str  # a short phrase for the log and the prompt: "reads inside the project"
    read_only: bool = False  # changes nothing, so it may run beside other such calls
    contained: bool = False  # if it runs, it runs inside the sandbox
    spans: tuple[tuple[int, int], ...] = ()  # the characters of the command that need a decision
    suggestions: tuple[str, ...] = ()  # allow rules that would spare this prompt next time
    named: tuple[Path, ...] = ()  # the paths that the command names
    written: tuple[Path, ...] = ()  # those of them that it is known to write
