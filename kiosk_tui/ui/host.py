"""What the screen does for the user's input and for commands."""

import asyncio
import os
import re
import sys
import tempfile
from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import Any

from textual.app import App

from kiosk_tui.commands.access import login, trust
from kiosk_tui.commands.conversations import resume
from kiosk_tui.commands.registry import Choice, parse
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Event, Reconfigured
from kiosk_tui.contracts.text import decode
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.own_commands import OwnCommand
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.store.history import Stored
from kiosk_tui.ui import clipboard
from kiosk_tui.ui.dialogs import Dialog, Picker, Question, Report, Value
from kiosk_tui.ui.draft import joined
from kiosk_tui.ui.draw.chunks import split
from kiosk_tui.ui.draw.entries import Diff, Heading, Prose, Remark, titled
from kiosk_tui.ui.draw.markdown import draw_markdown
from kiosk_tui.ui.editor import run_editor
from kiosk_tui.ui.frame import Frame
from kiosk_tui.ui.keys import Keys
from kiosk_tui.ui.panes import Panes

KEEP_SECONDS = 2  # between savings of a draft that is changing

_WELCOME = "Ask about the code, or for a change. The context grid shows all that the model sees."
_DEMO = (
    "The model here is a script, not Claude, and the costs are pretend. All else is real: the tools work on "
    "a temporary copy of Kiosque, a small ordering app. Tab fills in each step of the tour:\n"
)


class ScreenHost:
    attended = True
    keyboard: Keys  # once a conversation is open

    def __init__(self, app: App[Any], frame: Frame, options: Options) -> None:
        self.workbench = Workbench(options, attended=True)
        self.panes = Panes(self.workbench, frame)
        self.wants_demo = False
        self._app = app
        self._frame = frame
        self._palette = frame.palette
        self._keeping: asyncio.TimerHandle | None = None
        frame.draft.refused = lambda reason: self.panes.flash(reason, 4)
        self._deferred: list[str] | None = frame.early  # sent while no conversation could take it

    async def start(self) -> None:
        workbench = self.workbench
        stored = workbench.requested()
        draft = self.panes.draft
        draft.earlier = await asyncio.to_thread(draft.typed.history)
        kept = draft.typed.take_unsent()
        for text in kept:
            draft.remember(text)
        await workbench.load()
        if not workbench.settings.trusted:
            await self._reporting(trust(self, ""))
        await self.open(stored)
        if kept:
            workbench.conversation.tell("You left a message unsent last time. ↑ brings it back.")
        if workbench.options.resume == "":
            await self._reporting(resume(self, ""))
        await self._reporting(self._warm_up())
        if workbench.options.prompt:
            self.send(re.sub("^!", " !", workbench.options.prompt))  # a script may have supplied it

    def keep_unsent(self) -> None:
        """For the next start in this project."""
        waiting = self.workbench.session.inbox.queue if self.workbench.is_open else []
        self._keep_draft(*self._deferred or [], *waiting)
        waiting.clear()

    def way_back(self) -> str:
        """The command that resumes this conversation, if one does."""
        workbench = self.workbench
        kept = (
            workbench.is_open and workbench.conversation.journal.stored and not workbench.options.demo_prompts
        )
        return f"kiosk -r {workbench.conversation.journal.id[:8]}" if kept else ""

    def send(self, text: str) -> None:
        """What the user typed. After a leading space, `/` and `!` are only text."""
        if self._deferred is not None:
            return self._deferred.append(text)
        session = self.workbench.session
        if self.panes.tasks.watched is not None:  # the outcome would be out of sight
            self.panes.open(None)
        self.panes.transcript.scroll.top = None
        self.panes.draft.offer([step for step in self.panes.draft.offered if step != text])
        try:
            command = parse(text, session.inbox.commands()) if text.startswith("/") else None
            if command and session.busy and not command[0].during_turn:
                raise KioskError(f"/{command[0].names[0]} has to wait for the turn to end. Esc stops it.")
        except KioskError as error:
            if not self.panes.draft.text:  # or it came from the palette, over a draft
                self.panes.draft.put(text)
            return self._fail(error)
        if not command:
            session.submit(OwnCommand(text) if text.startswith("!") else text)
        elif command[0].during_turn:
            self.run(command[0].run(self, command[1]))
        else:
            self._deferred = []  # a message sent now would start a turn under it
            self.run(self._then_send_deferred(command[0].run(self, command[1])))
        return self.panes.update(now=True)

    def show(self, title: str, text: str, markdown: bool = False) -> None:
        prose = [Prose(*chunk) for chunk in split(text)] if markdown else []
        self.panes.feed.add(*titled(title, "" if markdown else text, words=True), *prose)
        self.panes.update(now=True)

    async def report(self, title: str, text: str, keys: dict[str, str]) -> str | None:
        return await self._dialog(Report(self._palette, title, text, keys))

    async def confirm(self, title: str, about: str) -> bool:
        return await self.choose(title, [Choice("Yes"), Choice("No, leave it as it is")], about) == 0

    async def edit(self, text: str) -> str:
        with tempfile.TemporaryDirectory(prefix="kiosk-") as folder:
            path = Path(folder, "text.md")
            path.write_text(text, "utf-8", "replace")
            await self.edit_file(path)
            return decode(path.read_bytes())

    async def edit_file(self, path: Path) -> None:
        self.panes.paused, failure = True, None
        with self._app.batch_update(), self._app.suspend():
            try:
                await asyncio.to_thread(run_editor, path)
            except KioskError as error:  # leaving `suspend` by an exception would not bring the screen back
                failure = error
        self.panes.paused = False
        self.panes.update(now=True)
        if failure:
            raise failure

    async def copy(self, text: str) -> None:
        self.panes.flash(await clipboard.copy(self._app, text), 4)

    def draft(self, text: str) -> None:
        self.panes.draft.give_back(text)

    def show_diff(self, file: str, diff: str) -> None:
        self.panes.feed.add(Heading(file), Diff(diff, file))

    def run(self, work: Awaitable[None]) -> None:
        self._app.run_worker(self._reporting(work))

    async def browse(self, url: str) -> None:
        # Without a display, `webbrowser` would start a text browser in this terminal.
        if sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
            import webbrowser

            await asyncio.to_thread(webbrowser.open, url)

    def inspect(self, expanded: bool) -> bool:
        self.panes.inspect(expanded)
        return True

    def watch_tasks(self) -> bool:
        self.panes.open(self.panes.tasks)
        return True

    async def choose(
        self, title: str, choices: Sequence[Choice], about: str = "", diffs: Sequence[tuple[str, str]] = ()
    ) -> int | None:
        picker = Picker(self._palette, title, about, choices, self.panes.draft)
        picker.add([entry for file, diff in diffs for entry in (Heading(file), Diff(diff, file))])
        return await self._dialog(picker)

    async def ask(self, title: str, about: str, default: str = "", secret: bool = False) -> str | None:
        return await self._dialog(Question(self._palette, title, about, default, secret))

    async def open(self, stored: Stored | None) -> None:
        def begin() -> None:
            self.panes.paused = True
            self.panes.clear()
            if demo := self.workbench.options.demo_prompts:
                self.show("Kiosk demo", _DEMO + "".join(f"\n  {prompt}" for prompt in demo))
            elif not stored:
                self.show("Kiosk", _WELCOME)

        workbench, first = self.workbench, not self.workbench.is_open
        try:
            await workbench.open(self._receive, stored, begin)
        except KioskError:
            if first or workbench.is_open:
                raise
            await workbench.open(self._receive, None, begin)  # the old one is closed by now
            raise
        finally:
            if workbench.is_open:
                if first:
                    self.keyboard = Keys(self)  # the panes name the keys as soon as they are drawn
                    await self.panes.mount()
                    self._take_keys()
                workbench.watch()
                workbench.session.git.add_done_callback(lambda _: self.panes.update())
                self.panes.paused = False
                self.panes.update(now=True)
        if first:
            self._send_deferred()
        else:
            await workbench.conversation.ledger.load_prices()

    def keys(self) -> Sequence[tuple[str, str]]:
        return self.keyboard.listing()

    def leave(self, for_demo: bool = False) -> None:
        self.wants_demo = for_demo
        self._app.exit()

    def _take_keys(self) -> None:
        keyboard = self.keyboard
        self.panes.draft.intercept, self.panes.draft.changed = keyboard.intercept, self._draft_changed
        self._frame.hints.supply = keyboard.hints
        self._draft_changed()

    def _receive(self, event: Event) -> None:
        self.panes.receive(event)
        if isinstance(event, Reconfigured) and hasattr(self, "keyboard"):
            self.keyboard.rebind()

    def _draft_changed(self) -> None:
        if self.keyboard.draft_changed():
            self._frame.hints.redraw()
        if self.panes.asking:
            self.panes.update(now=True)
        self._keeping = self._keeping or asyncio.get_running_loop().call_later(KEEP_SECONDS, self._keep_draft)

    def _keep_draft(self, *waiting: str) -> None:
        if self._keeping:
            self._keeping.cancel()
            self._keeping = None
        draft = self.panes.draft
        draft.typed.keep_unsent(joined(*waiting, draft.set_aside or "", draft.message, draft.stashed))

    async def _warm_up(self) -> None:
        """The slow imports, each in a thread, in the order in which they are needed."""
        await self.panes.transcript.wait_for_refresh()  # they would slow the drawing of the panes
        connected = await self.workbench.configuration.client.connected()
        await asyncio.to_thread(draw_markdown, "```python\npass\n```", 80, self._palette)
        await self.workbench.conversation.ledger.load_prices()
        if not connected:
            await login(self, "")

    async def _then_send_deferred(self, work: Awaitable[None]) -> None:
        await self._reporting(work)
        self._send_deferred()

    def _send_deferred(self) -> None:
        deferred, self._deferred = self._deferred or [], None
        for text in deferred:
            self.send(text)

    async def _dialog(self, dialog: Dialog[Value]) -> Value | None:
        self.panes.overlays += 1
        self.panes.update(now=True)
        try:
            return await self._app.push_screen_wait(dialog)
        finally:
            self.panes.overlays -= 1
            self.panes.update(now=True)

    async def _reporting(self, work: Awaitable[None]) -> None:
        try:
            await work
        except KioskError as error:
            self._fail(error)
        self.panes.update(now=True)

    def _fail(self, error: KioskError) -> None:
        self.panes.feed.add(Remark("error", str(error)))
        self.panes.update(now=True)
