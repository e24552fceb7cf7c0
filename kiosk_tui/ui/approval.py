"""The permission prompt. No key that was meant for something else can answer it."""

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
from kiosk_tui.ui.draw.lines import PLAIN, Line, Span, box, key_hints, wrap
from kiosk_tui.ui.draw.scroll import Scroll
from kiosk_tui.ui.pointer import clicked_key
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

QUIET_SECONDS = 0.3
BURST_SECONDS = 0.03  # a digit with another key this close behind it is a paste that was not bracketed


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


class Approval(LinesView):
    def __init__(self, palette: Palette, draft: Draft) -> None:
        super().__init__(palette, "approval")
        self._draft = draft
        self._requests: list[PermissionRequest] = []
        self._body = Scroll(palette)
        self._stage: Literal["choose", "rule", "reason"] = "choose"
        self._selected = False  # Tab has moved here from the draft
        self._save = True
        self._read_all = self._fits = False
        self._problem = ""
        self._set_aside = ""  # the draft, while its box is used for a rule or a reason
        self._shown = self._last_key = 0.0
        self._hints: dict[int, Line] = {}  # by row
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
        """Sees all input before the draft does. True if it was for the request."""
        # The time of the event, not of its handling: keys can wait in line while the screen is busy.
        quiet = event.time - max(self._shown, self._last_key) >= QUIET_SECONDS
        self._last_key = event.time
        self._release_digit()
        if not self._requests or isinstance(event, events.Paste):
            return False
        if event.key in ("pageup", "pagedown") and (not self._body.at_end or self._body.top != (0, 0)):
            self._body.page(1 if event.key == "pagedown" else -1)
        elif self._stage != "choose":
            if not self._edit(event.key):
                return False
        elif event.key == "tab":
            self._selected = not self._selected
        elif event.key == "escape":
            self._answer(Answer(allow=False))
        elif event.key in ("1", "2", "3") and self._selected and event.time - self._shown >= QUIET_SECONDS:
            self._choose(event.key)
        elif event.key in ("1", "2", "3") and quiet and not self._draft.text:
            self._held = (event.key, self.set_timer(BURST_SECONDS, self._confirm_digit))
        else:
            swallowed = self._selected and event.key == "enter"
            self._selected = self._selected and not event.is_printable
            return swallowed
        self.fit_height()
        return True

    def on_click(self, event: events.Click) -> None:
        """Neither a click aimed at what was here before nor the second of a double click answers."""
        meant = self._requests and event.chain == 1 and event.time - self._shown >= QUIET_SECONDS
        if not (meant and (key := clicked_key(self._hints.get(event.y, []), event))):
            return
        if key.key in ("1", "2", "3"):
            self._release_digit()
            self._choose(key.key)
            self.fit_height()
        elif not self.press(key):
            self.app.post_message(key)

    def fit_height(self) -> None:
        """Take the height that the request needs, up to most of the screen."""
        width, available = self.screen.query_one("#main").size
        room = min(available, max(8, self.screen.size.height * 2 // 3))
        self.set_height(min(room, len(self.draw(width, room))) if self._requests else 0)

    def scroll_lines(self, lines: int) -> None:
        self._body.move(lines)

    def draw(self, width: int, height: int) -> list[Line]:
        if not self._requests:
            return []
        palette, request = self.palette, self._requests[0]
        self._shown = min(self._shown, time.monotonic()) if self.size.height else self._shown
        groups = [wrap(spans, width - 4)[:3] for spans in self._controls(request)]
        controls = [line for group in groups for line in group][
            -max(1, height - 4) :
        ]  # the keys matter more than the reason
        body = self._body.view(width - 4, max(1, height - 3 - len(controls)))
        if height == self.size.height:  # it is being drawn, not measured
            self._fits = len(body) + len(controls) + 3 <= height <= self.screen.query_one("#main").size.height
            self._read_all |= self._body.at_end and self._fits
        more = [] if self._body.at_end else key_hints(palette, ("↓ pgdn", "there is more"))
        title = [
            (request.tool, palette.bold + palette.accent),
            (f" {request.target}" * bool(request.diff), PLAIN),
        ]
        if request.source:
            title.append((f"  from {request.source}", palette.warning))
        if len(self._requests) > 1:
            title.append((f"  1 of {len(self._requests)}", palette.muted))
        border = (
            palette.accent
            if self._selected or not self._draft.text or self._stage != "choose"
            else palette.faint
        )
        lines = box(title, [*body, more, *controls], [], width, border)
        rows = [*enumerate(lines)]
        self._hints = dict([rows[len(body) + 1], *rows[-1 - min(len(groups[-1]), len(controls)) :]])
        return lines

    def _controls(self, request: PermissionRequest) -> list[Line]:
        palette = self.palette
        if self._stage == "reason":
            hints = key_hints(palette, ("enter", "deny"), ("esc", "back"))
            return [[("Tell the model why, or leave it empty to stop the turn.", palette.muted)], hints]
        if self._stage == "rule":
            scope = "this project" if self._save else "this conversation"
            about = (self._problem, palette.bad) if self._problem else ("Edit the rule below.", palette.muted)
            return [
                [about],
                key_hints(palette, ("enter", f"allow for {scope}"), ("tab", "scope"), ("esc", "back")),
            ]
        if request.plan and (self._selected or not self._draft.text):
            keys = [
                ("1", "approve"),
                ("2", "and accept edits"),
                ("3", "change…"),
                ("ctrl+g", "edit"),
                ("esc", "stop"),
            ]
            return [key_hints(palette, *keys)]
        always = [("2", "always…")] if request.verdict.suggestions else []
        hints = key_hints(palette, ("1", "allow"), *always, ("3", "deny…"), ("esc", "deny"))
        if self._draft.text and not self._selected:
            hints = key_hints(palette, ("tab", "to answer, since you are typing"), ("esc", "deny"))
        return [[(f"Asked because: {request.verdict.reason}", palette.muted)], hints]

    def present(self) -> None:
        self._leave_stage()
        self._selected = self._read_all = False
        self._shown = float("inf")  # until it is drawn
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
            self.fit_height()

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

    def _edit(self, key: str) -> bool:
        text = self._draft.message.strip()
        if key == "escape":
            self._leave_stage()
        elif key == "tab":
            self._save = not self._save
        elif key == "enter" and self._stage == "reason":
            self._answer(Answer(allow=False, reason=text))
        elif key == "enter":
            try:
                rules = tuple(parse_rule(rule, "allow", "", Path()).text for rule in split_rules(text))
                self._answer(Answer(allow=True, rules=rules, save=self._save and bool(rules)))
            except KioskError as error:
                self._problem = str(error)
        return key in ("escape", "tab", "enter")

    def _enter_stage(self, stage: Literal["rule", "reason"], text: str) -> None:
        self._stage, self._problem, self._set_aside = stage, "", self._draft.text
        self._draft.put(text)

    def _leave_stage(self) -> None:
        if self._stage != "choose":
            self._draft.remember(self._draft.text * (self._stage == "reason"))
            self._stage = "choose"
            self._draft.put(self._set_aside)

    def _answer(self, answer: Answer) -> None:
        request = self._requests[0]
        if not request.answer.done():
            request.answer.set_result(answer)
        self._remove(request)
