"""What each key does on the main screen."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from textual import events

from kiosk_tui.contracts.access import Mode

if TYPE_CHECKING:
    from kiosk_tui.ui.host import ScreenHost

AGAIN_SECONDS, DOUBLE_SECONDS = 2, 0.6
_MODE_CYCLE: tuple[Mode, ...] = ("default", "acceptEdits", "plan", "auto")


class Key(NamedTuple):
    description: str
    act: Callable[["Keys"], bool | None]  # False leaves the key to the draft


class Keys:
    def __init__(self, host: "ScreenHost") -> None:
        self._host = host
        self._quit_armed = self._escaped = 0.0

    def intercept(self, event: events.Key | events.Paste) -> bool:
        panes = self._host.panes
        if panes.type(event):
            return True
        closes = isinstance(event, events.Key) and event.key == "escape" and panes.open_pane
        used = not closes and panes.approval.press(event)
        elsewhere = closes or panes.approval.waiting or panes.reading
        used = used or (not elsewhere and panes.questions.press(event))
        if not used and isinstance(event, events.Key):
            used = bool(panes.open_pane and panes.open_pane.press(event.key))
            used = used or (event.key in KEYS and KEYS[event.key].act(self) is not False)
        if used:
            panes.update(now=True)
        return used

    def send(self) -> None:
        panes = self._host.panes
        draft = panes.draft
        if draft.text.endswith("\\") and draft.cursor_at_end_of_text:
            return draft.put(draft.text[:-1] + "\n")
        panes.suggest()
        command = panes.suggestions.selected
        if (text := draft.take()).strip():
            draft.remember(text := f"/{command.name}" if command else text)
            self._host.send(text)
        return None

    def complete(self) -> None:
        draft = self._host.panes.draft
        if draft.offered and not draft.text:
            draft.put(draft.offered[0])
        elif command := self._host.panes.suggestions.selected:
            draft.put(f"/{command.name} ")

    def step(self, direction: int) -> bool:
        """Through the suggestions, or through earlier messages unless that would lose a draft."""
        panes, history = self._host.panes, [*self._host.panes.draft.earlier, ""]
        if panes.draft.text in ("", history[panes.draft.recalled]):
            panes.draft.recalled = max(0, min(panes.draft.recalled + direction, len(history) - 1))
            panes.draft.put(history[panes.draft.recalled])
        elif panes.suggestions.selected:
            panes.suggestions.step(direction)
        else:
            return False
        return True

    def stop(self) -> None:
        host, draft = self._host, self._host.panes.draft
        again, self._escaped = time.monotonic() - self._escaped < DOUBLE_SECONDS, 0
        if host.panes.open_pane:
            host.panes.open(None)
        elif host.panes.busy:
            host.workbench.session.interrupt()
        elif host.workbench.scheduler.stop_pacing():
            host.workbench.conversation.tell("The loop has ended.")
        elif not again:
            self._escaped = time.monotonic()
        elif draft.text:
            draft.remember(draft.take())
        else:
            host.send("/rewind")

    def edit_outside(self) -> None:
        """The plan that waits for approval, or else the draft."""
        host = self._host

        async def edit() -> None:
            if plan := host.panes.approval.plan:
                await host.edit_file(plan)
                host.panes.approval.present()
            else:
                host.panes.draft.put((await host.edit(host.panes.draft.text)).rstrip("\n"))

        host.run(edit())

    def cancel(self) -> None:
        draft = self._host.panes.draft
        if self._host.panes.busy:
            self._host.workbench.session.interrupt()
        elif draft.text:
            draft.remember(draft.take())
        else:
            self.quit()

    def quit(self) -> bool:
        panes = self._host.panes
        if panes.draft.text:
            return False
        if time.monotonic() - self._quit_armed < AGAIN_SECONDS:
            self._host.leave()
        self._quit_armed = time.monotonic()
        self._host.flash("Press it again to leave.", AGAIN_SECONDS)
        return True

    def find(self) -> None:
        self._host.panes.find()

    def browse(self) -> None:
        self._host.panes.browse()

    def toggle_log(self) -> None:
        panes = self._host.panes
        panes.log.selected = None
        panes.open(None if panes.log.display else panes.log)

    def toggle_inspector(self) -> None:
        panes = self._host.panes
        if panes.inspector.display:
            panes.open(None)
        else:
            panes.inspect()

    def toggle_checklist(self) -> None:
        self._host.panes.checklist.toggle()

    def cycle_mode(self) -> None:
        session = self._host.workbench.session
        modes = list(dict.fromkeys([*_MODE_CYCLE, self._host.workbench.starting_mode]))
        modes = [mode for mode in modes if mode in session.gate.policy.modes]
        now = session.gate.policy.mode
        session.gate.set_mode(modes[(modes.index(now) + 1) % len(modes)] if now in modes else "default")
        self._host.run(session.gate.look_for_sandbox())

    def suspend(self) -> None:
        self._host.panes.draft.app.action_suspend_process()

    def help(self) -> bool:
        if empty := not self._host.panes.draft.text:
            self._host.send("/help")
        return empty

    def page(self, direction: int) -> None:
        self._host.panes.transcript.scroll.page(direction)

    def jump(self, to_start: bool) -> None:
        self._host.panes.transcript.scroll.top = (0, 0) if to_start else None


KEYS = {
    "enter": Key("Send; during a turn, steer it (ctrl+j or \\ enter: new line)", Keys.send),
    "escape": Key("Close the open pane, or stop the turn; twice: clear the draft, or rewind", Keys.stop),
    "ctrl+o": Key("Show or hide the tool-call log", Keys.toggle_log),
    "ctrl+t": Key("Show all of the checklist, or less", Keys.toggle_checklist),
    "ctrl+f": Key("Search the transcript, or filter the log", Keys.find),
    "ctrl+up": Key("Move through the transcript by block, to unfold or copy", Keys.browse),
    "ctrl+g": Key("Edit the draft, or a plan that waits, in your editor", Keys.edit_outside),
    "f2": Key("Show or hide the context inspector", Keys.toggle_inspector),
    "shift+tab": Key("Change the permission mode", Keys.cycle_mode),
    "tab": Key("Complete a command, or move to a permission prompt", Keys.complete),
    "up": Key("An earlier message", lambda keys: keys.step(-1)),
    "down": Key("A later message", lambda keys: keys.step(1)),
    "pageup": Key("Scroll up", lambda keys: keys.page(-1)),
    "pagedown": Key("Scroll down", lambda keys: keys.page(1)),
    "ctrl+home": Key("Go to the start", lambda keys: keys.jump(to_start=True)),
    "ctrl+end": Key("Go to the newest, and follow it", lambda keys: keys.jump(to_start=False)),
    "question_mark": Key("This help, when the draft is empty", Keys.help),
    "ctrl+c": Key("Stop the turn or clear the draft; twice to leave", Keys.cancel),
    "ctrl+z": Key("Suspend Kiosk (ctrl+_ undoes typing)", Keys.suspend),
    "ctrl+d": Key("Twice to leave", Keys.quit),
}
