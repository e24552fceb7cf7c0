"""The permission prompt."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rich.style import Style
from textual import events
from textual.timer import Timer

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Answer, PermissionRequest
from kiosk_tui.engine.planning import read_plan
from kiosk_tui.permissions.rules import parse_rule, split_rules
from kiosk_tui.ui.draft import Draft
from kiosk_tui.ui.draw.chunks import split
from kiosk_tui.ui.draw.entries import Diff, Entry, Plain, Prose
from kiosk_tui.ui.draw.lines import PLAIN, Line, Span, box, wrap
from kiosk_tui.ui.prompt import BURST_SECONDS, QUIET_SECONDS, UNSEEN, Prompt
from kiosk_tui.ui.theme import Palette


@dataclass(frozen=True)
class _Command(Entry):
    text: str
    spans: tuple[tuple[int, int], ...]

    def draw(self, width: int, palette: Palette) -> list[Line]:
        parts: list[Span] = []
        at = 0
        for start, end in sorted(self.spans):
            if end > (start := max(start, at)):
                parts += [
                    (self.text[at:start], PLAIN),
                    (self.text[start:end], palette.warning + Style(bold=True)),
                ]
                at = end
        return wrap([*parts, (self.text[at:], PLAIN)], width, words=False)


class Approval(Prompt):
    def __init__(self, palette: Palette, draft: Draft, keys: dict[str, str]) -> None:
        super().__init__(palette, "approval", draft)
        self._keys = keys
        self._requests: list[PermissionRequest] = []
        self._stage: Literal["rule", "reason"] = "reason"  # of what is typed, while it is borrowing
        self._save = True
        self._read_all = self._fits = False
        self._problem = ""
        self._held: tuple[str, Timer] | None = None

    @property
    def waiting(self) -> bool:
        return bool(self._requests)

    @property
    def plan(self) -> Path | None:
        return self._requests[0].plan if self._requests else None

    def add(self, request: PermissionRequest) -> None:
        self._requests.append(request)
        request.answer.add_done_callback(lambda _: self._remove(request))
        if len(self._requests) == 1:
            self.present()

    def press(self, event: events.Key | events.Paste) -> bool:
        quiet = event.time - max(self._shown, self._last_key) >= QUIET_SECONDS
        self._last_key = event.time
        self._release_digit()
        if isinstance(event, events.Paste) or self._page(event.key):
            return not isinstance(event, events.Paste)
        if self.borrowing:
            return self._edit(event.key)
        if event.key == "tab":
            self._selected = not self._selected
        elif event.key == "escape" and not self._beside:
            if self._requests[0].source and not self._settled(event):
                return self._bounced(event)  # it was aimed at the main turn, not at this agent
            if not self._bounced(event):
                self._answer(Answer(allow=False))
        elif event.key in ("1", "2", "3") and self._selected and self._settled(event):
            self._choose(event.key)
        elif event.key in ("1", "2", "3") and quiet and not self._draft.text:
            self._held = (event.key, self.set_timer(BURST_SECONDS, self._confirm_digit))
        else:
            swallowed = self._selected and event.key == "enter"
            self._selected = self._selected and not event.is_printable
            return swallowed
        return True

    def click_hint(self, key: str, click: events.Click) -> None:
        """Neither a click aimed at what was here before nor the second of a double click answers."""
        if not key.isdecimal():
            super().click_hint(key, click)
        elif self._requests and click.chain == 1 and self._settled(click):
            self._release_digit()
            self._choose(key)

    def fit_height(self) -> None:
        """Take the height that the request needs, up to most of the screen."""
        width, available = self.screen.query_one("#main").size
        room = min(available, max(8, self.screen.size.height * 2 // 3))
        self.set_height(min(room, len(self.draw(width, room))) if self._requests else 0)

    def draw(self, width: int, height: int) -> list[Line]:
        if not self._requests:
            return []
        palette, request = self.palette, self._requests[0]
        self._mark_shown()
        controls = [line for spans in self._controls(request) for line in wrap(spans, width - 4)[:3]]
        controls = controls[-max(1, height - 4) :]  # the keys matter more than the reason
        body = self._body.view(width - 4, max(1, height - 3 - len(controls)))
        if height == self.size.height:  # it is being drawn, not measured
            self._fits = len(body) + len(controls) + 3 <= height <= self.screen.query_one("#main").size.height
            self._read_all |= self._body.at_end and self._fits
        title = [
            (request.tool, palette.bold + palette.accent),
            (f" {request.target}" * bool(request.diff), PLAIN),
        ]
        if request.source:
            title.append((f"  from {request.source}", palette.warning))
        if len(self._requests) > 1:
            title.append((f"  1 of {len(self._requests)}", palette.muted))
        ready = not self.covered and (self._selected or not self._draft.text or self.borrowing)
        return box(
            title,
            [*body, self._body.more(), *controls],
            [],
            width,
            palette.accent if ready else palette.faint,
        )

    def _controls(self, request: PermissionRequest) -> list[Line]:
        muted = self.palette.muted
        if self.borrowing and self._stage == "reason":
            hints = self._hints([("enter", "deny")], "")
            return [[("Tell the model why, or leave it empty to stop the turn.", muted)], hints]
        if self.borrowing:
            scope = "this project" if self._save else "this conversation"
            about = (self._problem, self.palette.bad) if self._problem else ("Edit the rule below.", muted)
            return [[about], self._hints([("enter", f"allow for {scope}"), ("tab", "scope")], "")]
        if request.plan:
            keys = [("1", "approve"), ("2", "and accept edits"), ("3", "change…")]
            return [self._hints([*keys, (self._keys["editor"], "edit")], "stop")]
        keys = [("1", "allow"), *[("2", "always…")] * bool(request.verdict.suggestions), ("3", "deny…")]
        return [[(f"Asked because: {request.verdict.reason}", muted)], self._hints(keys, "deny")]

    def present(self) -> None:
        self._hand_back(remember=self._stage == "reason")
        self._selected = self._read_all = False
        self._shown = UNSEEN
        if self._requests:
            request = self._requests[0]
            body = Diff(request.diff, request.target) if request.diff else Plain(request.target)
            self._body.show([_Command(request.command, request.verdict.spans) if request.command else body])
            if request.plan:
                self._body.show([Prose(*chunk) for chunk in split(read_plan(request.plan))])
        self.fit_height()

    def _remove(self, request: PermissionRequest) -> None:
        if request in self._requests:
            first = request is self._requests[0]
            self._requests.remove(request)
            if first:
                self._regained = time.monotonic() * bool(request.source)
                self._release_digit()
                self.present()

    def _release_digit(self) -> None:
        if self._held:
            (digit, timer), self._held = self._held, None
            timer.stop()
            self._draft.insert(digit)

    def _confirm_digit(self) -> None:
        if self._held:
            (digit, _), self._held = self._held, None
            self._choose(digit)

    def _choose(self, digit: str) -> None:
        request = self._requests[0]
        if digit == "3":
            self._enter_stage("reason", "")
        elif not self._fits:
            self._draft.refused("The window is too small to show the request.")
        elif not (request.diff or request.plan or self._read_all):
            self._body.page(1)  # no part of a command is approved unseen
        elif digit == "1":
            self._answer(Answer(allow=True))
        elif request.plan:
            self._answer(Answer(allow=True, accept_edits=True))
        elif request.verdict.suggestions:
            self._enter_stage("rule", ", ".join(request.verdict.suggestions))
        self.fit_height()

    def _edit(self, key: str) -> bool:
        text = self._draft.message.strip()
        if key == "escape":
            self._hand_back(remember=self._stage == "reason")
        elif key == "tab":
            self._save = not self._save
        elif key == "enter" and self._stage == "reason":
            self._answer(Answer(allow=False, reason=text))
        elif key == "enter":
            try:
                rules = tuple(
                    parse_rule(rule, "allow", "the box below", Path()).text for rule in split_rules(text)
                )
                self._answer(Answer(allow=True, rules=rules, save=self._save and bool(rules)))
            except KioskError as error:
                self._problem = str(error)
        return key in ("escape", "tab", "enter")

    def _enter_stage(self, stage: Literal["rule", "reason"], text: str) -> None:
        self._stage, self._problem = stage, ""
        self._borrow(text)

    def _answer(self, answer: Answer) -> None:
        request = self._requests[0]
        if not request.answer.done():
            request.answer.set_result(answer)
        self._remove(request)
