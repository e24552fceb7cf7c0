"""What each key does on the main screen."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from textual import events

from kiosk_tui.contracts.access import Mode
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import visible
from kiosk_tui.model.client import child_environment
from kiosk_tui.ui.bindings import bind
from kiosk_tui.ui.completion import Completion
from kiosk_tui.ui.draft import joined
from kiosk_tui.ui.draw.lines import key_name
from kiosk_tui.ui.finder import Finder
from kiosk_tui.ui.panes import Panes
from kiosk_tui.ui.pasting import clipboard_image
from kiosk_tui.ui.suggestions import MAX_ROWS, Suggestion

if TYPE_CHECKING:
    from kiosk_tui.ui.host import ScreenHost

AGAIN_SECONDS, DOUBLE_SECONDS = 2, 0.6
_MODE_CYCLE: tuple[Mode, ...] = ("default", "acceptEdits", "plan", "auto")
_USUAL = {"log": "tools", "inspector": "context", "mode": "mode", "palette": "palette", "browse": "select"}


class Action(NamedTuple):
    key: str  # unless the user's config has another
    description: str
    act: Callable[["Keys"], bool | None]  # False leaves the key to the draft


class Keys:
    def __init__(self, host: "ScreenHost") -> None:
        self._host = host
        self.panes: Panes = host.panes
        self._draft = host.panes.draft
        self._completion = Completion(host)
        self._finder: Finder | None = None
        self._quit_armed = self._escaped = 0.0
        self._keys = host.panes.keys
        self._actions: dict[str, Action] = {}  # by key
        self._problems: list[str] = []
        self._last_key = ""
        host.panes.suggestions.clicked = self._click
        self.rebind()

    @property
    def searching(self) -> bool:
        return self._finder is not None

    def rebind(self) -> None:
        workbench = self._host.workbench
        defaults = {name: action.key for name, action in ACTIONS.items()}
        keys, problems = bind(defaults, workbench.settings.sections("keys"))
        self._keys |= keys
        self._actions = {key: ACTIONS[name] for name, key in self._keys.items()}
        new, self._problems = [problem for problem in problems if problem not in self._problems], problems
        for problem in new:
            workbench.conversation.tell(problem, "warning")

    def listing(self) -> list[tuple[str, str]]:
        return [(key_name(key), action.description) for key, action in self._actions.items()] + EDITING

    def hints(self) -> Sequence[tuple[str, str]]:
        """For the footer, the most pressing first."""
        panes, draft, key = self.panes, self._draft, self._keys
        if self._finder:
            return [("enter", "choose"), ("tab", "edit"), ("down", "next"), ("escape", "close")]
        last = (key["palette"], "palette") if draft.text or panes.query else (key["help"], "keys")
        always = [*(hint for name, what in _USUAL.items() if (hint := (key[name], what)) != last), last]
        if panes.open_pane or panes.overlays or draft.set_aside is not None:  # they name their own keys
            return always
        if panes.suggestions.selected:
            return [(key["complete"], "complete"), (key["down"], "next"), (key["stop"], "close"), last]
        now = [(key["stop"], "stop")] * panes.busy
        if panes.asking:
            now = [("escape", "deny" if panes.approval.waiting else "decline"), ("tab", "answer")]
        elif draft.text:
            sending = "run" if draft.text.startswith("!") else "steer" if panes.busy else "send"
            now += [(key["send"], sending), *[(key["complete"], "open")] * draft.has_chips]
            return [*now, ("ctrl+j", "new line"), (key["editor"], "editor"), (key["stash"], "stash"), last]
        now += [(key["up"], "edit queued")] * bool(self._host.workbench.session.inbox.queue)
        now += [(key["background"], "background")] * (panes.activity.releasable and not panes.asking)
        now += [(key["tasks"], "tasks")] * bool(self._host.workbench.session.background.board.tasks)
        now += [(key["stash"], "unstash")] * bool(draft.stashed)
        return [*now, *always]

    def intercept(self, event: events.Key | events.Paste) -> bool:
        panes = self.panes
        key = event.key if isinstance(event, events.Key) else ""
        if self._finder:
            if not self._finder.press(event, self._last_key):
                self._close_finder(key)
            return True
        if (query := panes.query) and query.press(event):
            return True
        if prompt := panes.prompt:
            panes.arrange()  # keys can outrun the frames
        used = bool(prompt and not prompt.covered and prompt.press(event))
        if not used and key:
            self._last_key = key
            pane = panes.open_pane if query or self._draft.set_aside is None else None
            used = bool(pane and pane.press(key))
            if not used and pane and key == "escape":  # as it says, whichever key stops a turn
                panes.close()
                used = True
            used = used or (key in self._actions and self._actions[key].act(self) is not False)
        if used:
            panes.update(now=True)
        return used

    def draft_changed(self) -> bool:
        """True if the hints may have changed."""
        return not self._finder and self._completion.update()

    def send(self) -> None:
        draft = self._draft
        if draft.before_cursor.endswith("\\"):
            draft.type("\n", over=1)
        elif not self._completion.accept(enter=True) and (text := draft.take()).strip().lstrip("!"):
            draft.remember(text)
            self._host.send(text)
            if not draft.text:
                self.stash()

    def complete(self) -> None:
        draft = self._draft
        if draft.offered and not draft.text:
            draft.put(draft.offered[0])
        elif not self._completion.accept(enter=False):
            draft.open_chip()

    def step(self, direction: int) -> bool:
        """Through the suggestions, the draft's lines, the messages that wait, and the history."""
        draft, suggestions = self._draft, self.panes.suggestions
        if suggestions.selected and not draft.is_recalled:
            suggestions.step(direction)
        elif not draft.is_on_edge(direction):
            return False
        elif direction < 0 and not draft.text and (text := self._host.workbench.session.inbox.take_back()):
            draft.put(text)
        else:
            draft.recall(direction)
        return True

    def stop(self) -> None:
        host, draft = self._host, self._draft
        again, self._escaped = time.monotonic() - self._escaped < DOUBLE_SECONDS, 0
        if host.panes.open_pane:
            host.panes.close()
        elif self._completion.dismiss():
            self._escaped = time.monotonic()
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
                edited = await host.edit(before := self._draft.message)
                returned = self._draft.message.removesuffix(before)  # by a turn that ended meanwhile
                self._draft.put(joined(returned.rstrip("\n"), edited.rstrip("\n")))

        host.run(edit())

    def stash(self) -> None:
        """Swap the draft for the one set aside."""
        if (draft := self._draft).set_aside is None:
            stashed, draft.stashed = draft.stashed, draft.take()
            draft.put(stashed)

    def paste_image(self) -> None:
        host, draft = self._host, self._draft

        async def paste() -> None:
            try:
                path = await asyncio.to_thread(
                    clipboard_image, host.workbench.options.root, child_environment()
                )
            except (KioskError, OSError) as error:
                return host.panes.flash(str(error), 4)
            space = " " * bool(draft.before_cursor[-1:].strip())
            return draft.type(space + draft.fold(f'@"{path}"', image=True) + " ")

        host.run(paste())

    def cancel(self) -> None:
        if self.panes.busy:
            self._host.workbench.session.interrupt()
        elif self._draft.text:
            self._draft.remember(self._draft.take())
        else:
            self.quit()

    def quit(self) -> bool:
        if self._draft.text:
            return False
        if time.monotonic() - self._quit_armed < AGAIN_SECONDS:
            self._host.leave()
        self._quit_armed = time.monotonic()
        self.panes.flash("Press it again to leave.", AGAIN_SECONDS)
        return True

    def release(self) -> bool:
        self._host.workbench.session.background.release()
        return self.panes.busy

    def cycle_mode(self) -> None:
        session = self._host.workbench.session
        modes = list(dict.fromkeys([*_MODE_CYCLE, self._host.workbench.starting_mode]))
        modes = [mode for mode in modes if mode in session.gate.policy.modes]
        now = session.gate.policy.mode
        session.gate.set_mode(modes[(modes.index(now) + 1) % len(modes)] if now in modes else "default")
        self._host.run(session.gate.look_for_sandbox())

    def suspend(self) -> None:
        self._draft.app.action_suspend_process()

    def redraw(self) -> None:
        self._draft.screen.refresh(layout=True)

    def command(self, text: str) -> None:
        self._host.send(text)

    def jump(self, to_start: bool) -> None:
        self.panes.transcript.scroll.top = (0, 0) if to_start else None

    def help(self) -> bool:
        if wanted := not (self._draft.text and self._last_key == "question_mark"):
            editing = [Suggestion(keys, about, lambda _: None) for keys, about in EDITING]
            self._open_finder("Keys", self._action_rows() + editing, rows=100)
        return wanted

    def palette(self) -> None:
        commands = [
            Suggestion(f"/{name} {hint}", about, partial(self._run_command, name, hint))
            for name, (hint, about) in self._completion.commands().items()
        ]
        self._open_finder("Palette", commands + self._action_rows())

    def search_history(self) -> None:
        earlier = dict.fromkeys(reversed(self._draft.earlier))
        self._open_finder("History", [Suggestion(text, "", partial(self._fill, text)) for text in earlier])

    def _action_rows(self) -> list[Suggestion]:
        def row(key: str, action: Action) -> Suggestion:
            return Suggestion(key_name(key), action.description, lambda _: action.act(self))

        return [row(*bound) for bound in self._actions.items()]

    def _run_command(self, name: str, hint: str, enter: bool) -> None:
        if enter and hint[:1] in ("", "["):
            self._host.send(f"/{name}")
        else:
            self._fill(f"/{name} ", enter)

    def _fill(self, text: str, enter: bool) -> None:
        self._draft.remember(self._draft.take())
        self._draft.put(visible(text))

    def _open_finder(self, title: str, items: Sequence[Suggestion], rows: int = MAX_ROWS) -> None:
        self._completion.pause()
        self.panes.overlays += 1
        self._finder = Finder(self.panes.suggestions, title, items, rows)
        self._draft.read_only, self._draft.show_cursor = True, False

    def _close_finder(self, key: str) -> None:
        chosen = self.panes.suggestions.selected
        self._finder, self._draft.read_only, self._draft.show_cursor = None, False, True
        self.panes.overlays -= 1
        self._completion.update()
        if chosen and key in ("enter", "tab"):
            chosen.take(key == "enter")
        self.panes.update(now=True)

    def _click(self) -> None:
        if self._finder:
            self._close_finder("enter")
        else:
            self._completion.accept(enter=False)


ACTIONS = {
    "send": Action("enter", "Send; during a turn, steer it", Keys.send),
    "stop": Action("escape", "Close, or stop the turn; twice: clear the draft, or rewind", Keys.stop),
    "palette": Action("ctrl+p", "Search the commands, skills and actions", Keys.palette),
    "history": Action("ctrl+r", "Search earlier messages", Keys.search_history),
    "log": Action("ctrl+o", "Show or hide the tool-call log", lambda keys: keys.panes.toggle("log")),
    "inspector": Action("f2", "Show or hide the inspector", lambda keys: keys.panes.toggle("inspector")),
    "tasks": Action("f3", "Show or hide agents and background work", lambda keys: keys.panes.toggle("tasks")),
    "background": Action("ctrl+b", "Let the running command or agents go on in the background", Keys.release),
    "checklist": Action("ctrl+t", "Fold or unfold the checklist", lambda keys: keys.panes.checklist.toggle()),
    "find": Action("ctrl+f", "Search the transcript, or filter the log", lambda keys: keys.panes.find()),
    "browse": Action("ctrl+up", "Select a block, to unfold or copy", lambda keys: keys.panes.browse()),
    "mode": Action("shift+tab", "Change the permission mode", Keys.cycle_mode),
    "model": Action("alt+p", "Change the model", lambda keys: keys.command("/model")),
    "editor": Action("ctrl+g", "Edit the draft, or a plan that waits, in your editor", Keys.edit_outside),
    "stash": Action("ctrl+s", "Stash the draft until after the next message, or bring it back", Keys.stash),
    "image": Action("ctrl+v", "Attach the image in the clipboard", Keys.paste_image),
    "complete": Action("tab", "Complete, open a folded paste, or move to a permission prompt", Keys.complete),
    "up": Action("up", "Take back a queued message, or recall an earlier one", lambda keys: keys.step(-1)),
    "down": Action("down", "Recall a later message", lambda keys: keys.step(1)),
    "page_up": Action("pageup", "Scroll up", lambda keys: keys.panes.transcript.scroll.page(-1)),
    "page_down": Action("pagedown", "Scroll down", lambda keys: keys.panes.transcript.scroll.page(1)),
    "top": Action("ctrl+home", "Go to the start", lambda keys: keys.jump(to_start=True)),
    "bottom": Action("ctrl+end", "Go to the newest, and follow it", lambda keys: keys.jump(to_start=False)),
    "help": Action("question_mark", "List the keys, when the draft is empty", Keys.help),
    "redraw": Action("ctrl+l", "Redraw the screen", Keys.redraw),
    "suspend": Action("ctrl+z", "Suspend Kiosk", Keys.suspend),
    "cancel": Action("ctrl+c", "Stop the turn or clear the draft; twice to leave", Keys.cancel),
    "quit": Action("ctrl+d", "Twice to leave", Keys.quit),
}
EDITING = [
    ("/  @  !", "A command, a file to attach, a shell command of your own"),
    ("ctrl+j  \\ enter", "New line"),
    ("ctrl+a  ctrl+e", "Start and end of the line"),
    ("alt+b  alt+f", "A word back, a word on"),
    ("ctrl+u  ctrl+k", "Cut to the start, or the end, of the line"),
    ("ctrl+w  alt+d", "Cut the word before, or after"),
    ("ctrl+y  ctrl+_", "Put back what was cut; undo"),
]
