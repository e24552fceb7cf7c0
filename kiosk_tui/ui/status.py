"""The single lines around the panes: where Kiosk is, and what it is doing."""

import time

from kiosk_tui.context.prices import dollars
from kiosk_tui.contracts.events import (
    CallRunning,
    Delta,
    Event,
    PermissionRequest,
    Requesting,
    Retrying,
    TurnEnded,
)
from kiosk_tui.contracts.text import thousands
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.ui.draw.lines import PLAIN, Line, fit, spread
from kiosk_tui.ui.frame import title
from kiosk_tui.ui.theme import Palette

SPINNER = "◐◓◑◒"
STALL_SECONDS = 20
MODE_NAMES = {
    "default": "manual",
    "acceptEdits": "accept edits",
    "dontAsk": "never ask",
    "bypassPermissions": "BYPASS",
}
_STREAMING = {"text": "Writing", "thinking": "Thinking", "input": "Preparing a call"}


def header(workbench: Workbench, palette: Palette, width: int) -> Line:
    session = workbench.session
    ledger, mode = session.conversation.ledger, session.gate.policy.mode
    branch = session.git.result().branch if session.git.done() else ""
    branch = f"worktree {tree.path.name}" if (tree := session.worktrees.current) else branch
    place = " · ".join(filter(None, (workbench.options.root.name or "/", branch)))
    model = session.asker.model
    right = [
        ("scripted model", palette.warning)
        if workbench.options.demo_prompts
        else (model.name, palette.muted),
        (
            f" · {session.asker.effort}" * bool(model.efforts) + " · fast" * session.asker.fast + " · ",
            palette.muted,
        ),
        (MODE_NAMES.get(mode, mode), palette.muted if mode == "default" else palette.warning),
        (f" · {dollars(ledger.bill.cost)} ", palette.muted),
    ]
    return spread(title(palette, place), right, width)


class Activity:
    def __init__(self) -> None:
        self.message = ""  # shown for a moment, in place of all else
        self._doing = "Starting"
        self._started = self._heard = self._retry_at = 0.0
        self._characters = 0
        self._retry: Retrying | None = None

    def receive(self, event: Event) -> None:
        match event:
            case Delta():
                self._doing, self._heard = _STREAMING[event.kind], time.monotonic()
                self._characters += len(event.text)
            case Requesting():
                self._doing, self._heard, self._retry = "Waiting for the model", time.monotonic(), None
                if event.purpose == "compaction":
                    self._doing, self._heard = "Compacting", 0
            case Retrying():
                self._retry, self._retry_at = event, time.monotonic() + event.delay
            case CallRunning() | PermissionRequest():
                self._doing, self._heard = f"Running {event.tool}", 0
            case TurnEnded():
                self._doing, self._started, self._heard, self._characters, self._retry = (
                    "Starting",
                    0,
                    0,
                    0,
                    None,
                )

    def draw(self, busy: bool, asking: bool, hooks: list[str], palette: Palette, width: int) -> Line:
        now = time.monotonic()
        if self.message or not busy:
            return fit([(f" {self.message}", palette.warning)], width)
        if asking:
            return fit([(" ◆ Waiting for your answer", palette.accent)], width)
        self._started = self._started or now
        doing = (self._doing, PLAIN)
        if hooks:
            doing = (f"Hook: {hooks[0]}", PLAIN)
        elif retry := self._retry:
            when = f"in {max(0, self._retry_at - now):.0f}s"
            doing = (f"Retry {retry.attempt} of {retry.limit} {when}: {retry.cause}", palette.warning)
        elif self._heard and now - self._heard > STALL_SECONDS:
            doing = (f"Nothing from the model for {now - self._heard:.0f}s", palette.warning)
        written = f" · ~{thousands(int(self._characters / 2.5))} tokens" * bool(self._characters)
        spinner = (f" {SPINNER[int(now * 8) % len(SPINNER)]} ", palette.accent)
        return fit([spinner, doing, (f"  {now - self._started:.0f}s{written}", palette.muted)], width)
