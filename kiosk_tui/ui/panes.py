"""The panes of the main screen, and the pace at which they are redrawn."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Literal

from textual.containers import Container

from kiosk_tui.context.items import Item
from kiosk_tui.contracts.events import (
    Event,
    Listener,
    PermissionRequest,
    QuestionsAsked,
    Reconfigured,
    Replay,
    TurnEnded,
)
from kiosk_tui.contracts.records import CallStart, Record, Reply, Result, Sent
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.ui.approval import Approval
from kiosk_tui.ui.checklist import ChecklistPane
from kiosk_tui.ui.draw.lines import Line
from kiosk_tui.ui.feed import Feed, LogRow
from kiosk_tui.ui.frame import Frame
from kiosk_tui.ui.grid import CacheBox, ContextBar, ContextPane
from kiosk_tui.ui.inspector import Inspector
from kiosk_tui.ui.log import ToolLog
from kiosk_tui.ui.prompt import Prompt
from kiosk_tui.ui.query import Query
from kiosk_tui.ui.questions import Questions
from kiosk_tui.ui.status import Activity, awaited, header
from kiosk_tui.ui.suggestions import Suggestions
from kiosk_tui.ui.tasks import Tasks
from kiosk_tui.ui.transcript import Transcript
from kiosk_tui.ui.view import LinesView

FRAME_SECONDS = 1 / 15
GRID_SECONDS = 1 / 5  # drawing it visits every item
SPINNER_SECONDS = 1 / 8
_BULK = (Sent, Reply, CallStart, Result)  # most of a replay, in which only the feed needs them


class _Main(Container):
    resized: Callable[[], None]

    def on_resize(self) -> None:
        self.resized()


class Panes:
    def __init__(self, workbench: Workbench, frame: Frame) -> None:
        self._workbench = workbench
        self._outer, self._app = frame, frame.draft.app
        self._palette = palette = frame.palette
        self.feed = Feed()
        self.activity = Activity(workbench)
        self.listeners: list[Listener] = [self.activity.receive]
        self.draft = frame.draft
        self.keys: dict[str, str] = {}  # by action, as the user has bound them
        self.overlays = 0  # open dialogs and finders, which take every key
        self.transcript = Transcript(palette, self.keys, self.flash)
        self.log = ToolLog(palette, self._jump, self.draft, self.keys)
        self.tasks = Tasks(palette, workbench, self.draft)
        self.approval = Approval(palette, self.draft, self.keys)
        self.questions = Questions(palette, self.draft)
        self.checklist = ChecklistPane(palette, workbench, self.keys)
        self.suggestions = Suggestions(palette)
        self._header = LinesView(palette, "header", partial(header, workbench, palette))
        self.inspector = Inspector(palette, workbench)
        self._context = ContextPane(palette, "context", workbench, lambda item: self.inspect(item=item))
        self._bar = ContextBar(palette, "bar", workbench, lambda item: self.inspect(item=item))
        self._cache = CacheBox(palette, workbench)
        self._activity = LinesView(palette, "activity", self._draw_activity)
        self._timer: asyncio.TimerHandle | None = None
        self._ticker: asyncio.TimerHandle | None = None
        self._flashing: asyncio.TimerHandle | None = None
        self._next_frame = self._next_grid = 0.0
        self._window_changed = True
        self.paused = True  # while no conversation is open
        self.clear()

    async def mount(self) -> None:
        """Once a conversation is open, since they all draw one."""
        main = _Main(
            self.transcript,
            self.log,
            self.inspector,
            self.tasks,
            self.checklist,
            self.questions,
            self.approval,
            id="main",
        )
        main.resized = self.arrange
        body = Container(main, Container(self._context, self._cache, id="side"), id="body")
        await self._outer.fill([self._header, body, self._activity, self._bar, self.suggestions])

    def clear(self) -> None:
        self.feed = Feed(lambda n: self._workbench.conversation.journal.read(n))
        self.transcript.show(self.feed)
        self.log.show(self.feed)

    @property
    def open_pane(self) -> ToolLog | Inspector | Tasks | Transcript | None:
        """The one that gets the keys first."""
        if self.transcript.active:
            return self.transcript
        return next((pane for pane in (self.log, self.inspector, self.tasks) if pane.display), None)

    def open(self, pane: ToolLog | Inspector | Tasks | None) -> None:
        self.transcript.leave()
        self.log.reset()
        for each in (self.log, self.inspector, self.tasks):
            each.display = each is pane
        self.transcript.display = pane is not self.inspector
        self.update(now=True)

    def toggle(self, name: Literal["log", "inspector", "tasks"]) -> None:
        if (pane := getattr(self, name)) is self.inspector and not pane.display:
            self.inspector.begin()
        self.open(None if pane.display else pane)

    def close(self) -> None:
        """What was opened last."""
        if self.transcript.active:
            self.transcript.leave()
        else:
            self.open(None)

    @property
    def query(self) -> Query | None:
        """The search or filter that is being typed."""
        return next((each for each in (self.transcript.search, self.log.filter) if each.typing), None)

    @property
    def prompt(self) -> Prompt | None:
        """A request goes before a question, unless that is being answered in words."""
        if self.approval.waiting and not self.questions.borrowing:
            return self.approval
        return self.questions if self.questions.asked else None

    def find(self) -> None:
        if self.open_pane is self.log:
            self.log.filter.typing = True
        else:
            self._uncover_transcript()
            self.transcript.find()

    def browse(self) -> None:
        self._uncover_transcript()
        self.transcript.browse()

    def _uncover_transcript(self) -> None:
        if not self.transcript.active and self.tasks.watched is None:
            self.open(None)

    def arrange(self) -> None:
        """Settle who has the keys, and the heights that depend on it."""
        prompt, pane = self.prompt, self.open_pane
        for each in (self.approval, self.questions):
            # Enter and the arrows would answer a question, and Tab and Esc belong to a list of completions.
            rival = self.suggestions.selected or (each is self.questions and pane)
            covered = each is not prompt or self.overlays or self.query or (rival and not each.borrowing)
            each.give_way(bool(covered), beside=bool(pane))
            each.display = each is prompt
        self.suggestions.crowded = self.asking
        self.suggestions.fit_height()
        self.checklist.fit_height(self.asking, pane not in (None, self.transcript) or self.tasks.display)
        if prompt:
            prompt.fit_height()

    def flash(self, message: str, seconds: float = 0) -> None:
        if self._flashing:
            self._flashing.cancel()
        self.activity.message = message
        self._flashing = asyncio.get_running_loop().call_later(seconds, self.flash, "") if message else None
        self.update(now=True)

    def _jump(self, row: LogRow) -> None:
        self.open(None)
        self.transcript.browse(len(self.feed) if row.entry is None else row.entry)

    def inspect(self, expanded: bool = False, item: Item | None = None) -> None:
        self.inspector.begin(expanded, item)
        self.open(self.inspector)

    def receive(self, event: Event) -> None:
        self.feed.receive(event, self._workbench.conversation.window.newest)
        if self.paused and isinstance(event, _BULK):
            return
        for listener in self.listeners:
            listener(event)
        self._window_changed |= isinstance(event, Record | Reconfigured)
        if isinstance(event, PermissionRequest):
            self.approval.add(event)
        elif isinstance(event, QuestionsAsked):
            self.questions.ask(event)
        elif isinstance(event, TurnEnded) and event.unsent:
            self.draft.give_back(*event.unsent)
        elif isinstance(event, Replay) and event.begins:
            self.clear()
        if answer := awaited(event):
            answer.add_done_callback(lambda _: self.update(now=True))
        self.update(now=bool(answer) or isinstance(event, TurnEnded))

    @property
    def busy(self) -> bool:
        return self._workbench.session.busy

    @property
    def asking(self) -> bool:
        return self.prompt is not None

    def update(self, now: bool = False) -> None:
        """Redraw at the next frame."""
        loop = asyncio.get_running_loop()
        if now:
            self._window_changed, self._next_grid = True, 0
        due = loop.time() if now else self._next_frame
        if not self.paused and (self._timer is None or due < self._timer.when()):
            self._schedule(due)

    def _schedule(self, due: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_at(due, self._frame)

    def _frame(self) -> None:
        self._timer = None
        if self.paused or not self._app.is_running:  # the panes go one by one as Kiosk leaves
            return
        session, started = self._workbench.session, time.monotonic()
        self._outer.show_state(self.asking)
        self.arrange()
        watched = self.tasks.watched
        self.tasks.set_class(watched is not None, "watching")
        if (feed := self.feed if watched is None else watched) is not self.transcript.feed:
            self.transcript.show(feed)
        self.feed.flush(session.inbox.queue)
        for view in (self.tasks, self.transcript, self.log, self._header, self._activity, self._outer.hints):
            view.redraw()
        if self._window_changed and (started >= self._next_grid or not session.busy or self.asking):
            self._window_changed, self._next_grid = False, started + GRID_SECONDS
            self.inspector.redraw()
            self._context.highlighted = self._bar.highlighted = self.inspector.selected
            self._context.redraw()
            self._tick()
        # A frame that was slow to draw buys a longer rest, so that keys still get their turn.
        now = asyncio.get_running_loop().time()
        self._next_frame = now + max(FRAME_SECONDS, 4 * (time.monotonic() - started))
        if session.busy and not self.asking:
            self._schedule(max(self._next_frame, now + SPINNER_SECONDS))
        elif self.tasks.display and session.background.board.tasks:  # their clocks
            self._schedule(now + 1)

    def _tick(self) -> None:
        """The cache's countdown: all that moves while Kiosk is idle."""
        if self._ticker:
            self._ticker.cancel()
        if not self.paused:
            self._cache.redraw()
            self._bar.redraw()
            if left := self._workbench.conversation.ledger.warm_for:
                self._ticker = asyncio.get_running_loop().call_later(left % 1 + 0.01, self._tick)

    def _draw_activity(self, width: int) -> Line:
        hooks = self._workbench.session.hooking.hooks.running if self.busy else []
        return self.activity.draw(self.busy, self.asking, hooks, self._palette, width)
