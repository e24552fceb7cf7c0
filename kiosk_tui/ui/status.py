"""The single lines around the panes: where Kiosk is, and what it is doing."""

import asyncio
import re
import time
from dataclasses import dataclass, field
from typing import Any

from kiosk_tui.context.prices import dollars
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.events import CallRunning, Delta, Event, Requesting, Retrying
from kiosk_tui.contracts.records import Changed, Spend
from kiosk_tui.contracts.text import count, elapsed, thousands
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.ui.draw.lines import PLAIN, Line, Span, fit, pad, spread, width_of
from kiosk_tui.ui.frame import WIDE, title
from kiosk_tui.ui.theme import Palette

SPINNER = "◐◓◑◒"
STALL_SECONDS = 20
CHARACTERS_A_TOKEN = 2.5
MODE_NAMES = {
    "default": "manual",
    "acceptEdits": "accept edits",
    "dontAsk": "never ask",
    "bypassPermissions": "BYPASS",
}
_WAITING = " ◆ Waiting for your answer"
_PLANNING = ("EnterPlanMode", "ExitPlanMode", "TaskCreate", "TodoWrite")
# A test runner, linter or build, as the program of a command or the task given to a launcher.
_CHECK = re.compile(
    r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*(?:\S*/)?"
    r"(?:(?:python[\d.]*|-m|uvx?|poetry|npx|npm|pnpm|yarn|bun|deno|cargo|go|make|just|mvn|gradlew?|dotnet|mix"
    r"|swift|bundle|run|exec)\s+)*"
    r"(?:pytest|unittest|tox|jest|vitest|rspec|phpunit|ctest|mypy|pyright|tsc|eslint|ruff check|clippy|vet"
    r"|tests?|check|lint|typecheck|build)(?![\w./-])(?!\s+-[defnz]\b)"
)


def header(workbench: Workbench, palette: Palette, width: int) -> Line:
    """On a narrow screen the facts give way one by one; the mode is the last to go."""
    session = workbench.session
    asker, ledger, mode = session.asker, session.conversation.ledger, session.gate.policy.mode
    branch = session.git.result().branch if session.git.done() else ""
    branch = f"worktree {tree.path.name}" if (tree := session.worktrees.current) else branch
    left = title(palette, workbench.options.root.name or "/")
    demo = workbench.options.demo_prompts
    facts = {
        "model": ("scripted model", palette.warning) if demo else (asker.model.name, palette.muted),
        "effort": (asker.effort * bool(asker.model.efforts), palette.muted),
        "fast": ("fast" * asker.fast, palette.muted),
        "mode": (MODE_NAMES.get(mode, mode), palette.muted if mode == "default" else palette.warning),
        "cost": (dollars(ledger.bill.cost) * (ledger.priced or not ledger.sizes), palette.muted),
    }
    for spare in ("effort", "model", "fast", "cost", ""):
        right = [span for fact in facts.values() if fact[0] for span in ((" · ", palette.muted), fact)][1:]
        if width_of(right) + min(width_of(left), 24) + 3 <= width:
            break
        facts.pop(spare, None)
    for extra in filter(None, (branch, session.conversation.name)):
        if width_of(left + right) + min(len(extra), 12) + 5 <= width:
            left.append((f" · {extra}", palette.muted))
    line = spread(left, [*right, (" ", PLAIN)], width)
    return line if width >= WIDE else pad(line, width, palette.on_surface)  # no blank row sets it apart there


def awaited(event: Event) -> asyncio.Future[Any] | None:
    """The answer that an event waits for."""
    answer = getattr(event, "answer", None)
    return answer if isinstance(answer, asyncio.Future) and not answer.done() else None


def phase_of(call: CallRunning) -> str:
    if call.tool in _PLANNING:
        return "Planning"
    if call.read_only:
        return "Gathering"
    return "Verifying" if call.tool == "Bash" and _CHECK.search(call.target[:500]) else "Acting"


@dataclass
class _Turn:
    started: float = field(default_factory=time.monotonic)
    phase: str = "Gathering"
    doing: str = "Starting"
    heard: float = 0  # from the model, while it owes more
    tokens: int = 0  # that the API has counted
    characters: int = 0  # streamed since
    retry: Retrying | None = None
    asked: list[asyncio.Future[Any]] = field(default_factory=list)


class Activity:
    def __init__(self, workbench: Workbench) -> None:
        self.message = ""  # shown for a moment, in place of all else
        self._workbench = workbench
        self._turn: _Turn | None = None

    @property
    def releasable(self) -> bool:
        """What the turn is waiting for could go on in the background."""
        return bool(
            self._turn and self._turn.doing in ("Running Bash", "Running PowerShell", "Running Agent")
        )

    def receive(self, event: Event) -> None:
        if not (self._workbench.is_open and self._workbench.session.busy):
            self._turn = None
            return
        turn = self._turn = self._turn or _Turn()
        match event:
            case Delta():
                turn.doing, turn.heard = event.activity, time.monotonic()
                turn.characters += len(event.text)
            case Requesting():
                turn.doing, turn.heard = "Waiting for the model", time.monotonic()
                turn.retry, turn.characters = None, 0
                if event.purpose == "compaction":
                    turn.doing, turn.heard = "Compacting", 0
            case Retrying():
                turn.retry, turn.heard = event, time.monotonic()
            case Spend():
                turn.tokens += Tokens.of(event.usage).output
                turn.characters, turn.heard = 0, 0
            case CallRunning() if not event.output:
                turn.phase, turn.doing, turn.heard = phase_of(event), f"Running {event.tool}", 0
            case Changed() if event.changes and turn.phase == "Gathering":  # by a subagent
                turn.phase = "Acting"
            case _ if answer := awaited(event):
                turn.asked = [answer, *(earlier for earlier in turn.asked if not earlier.done())]

    def draw(self, busy: bool, asking: bool, hooks: list[str], palette: Palette, width: int) -> Line:
        if self.message:
            return fit([(f" {self.message}", palette.warning)], width)
        if not busy:
            running = len(self._workbench.session.background.board.tasks)
            beside = f" {SPINNER[0]} {count(running, 'task')} in the background" * bool(running)
            return fit([(_WAITING, palette.accent) if asking else (beside, palette.muted)], width)
        turn = self._turn = self._turn or _Turn()
        now = time.monotonic()
        if asking or not all(answer.done() for answer in turn.asked):
            return fit([(_WAITING, palette.accent)], width)
        phase = "Planning" if self._workbench.session.gate.policy.mode == "plan" else turn.phase
        left = [
            (f" {SPINNER[int(now * 8) % len(SPINNER)]} {phase}", palette.accent),
            (" · ", palette.muted),
            (f"Hook: {hooks[0]}", PLAIN) if hooks else _doing(turn, now, palette),
        ]
        tokens = turn.tokens + int(turn.characters / CHARACTERS_A_TOKEN)
        written = f" · {'~' * bool(turn.characters)}{thousands(tokens)} tokens" * bool(tokens and width >= 60)
        figures = f"  {elapsed(now - turn.started)}{written}"
        return [*fit(left, min(width_of(left), width - len(figures))), (figures, palette.muted)]


def _doing(turn: _Turn, now: float, palette: Palette) -> Span:
    if retry := turn.retry:
        when = elapsed(max(0, turn.heard + retry.delay - now + 0.5))
        return f"Retry {retry.attempt} of {retry.limit} in {when}: {retry.cause}", palette.warning
    if turn.heard and now - turn.heard > STALL_SECONDS:
        return f"Nothing from the model for {elapsed(now - turn.heard)}", palette.warning
    return turn.doing, PLAIN
