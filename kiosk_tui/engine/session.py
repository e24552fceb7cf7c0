"""One open conversation, as a front end drives it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Ending, TurnEnded
from kiosk_tui.contracts.records import Notice, Prompt, Record
from kiosk_tui.engine import notes
from kiosk_tui.engine.allowance import OverBudget
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.engine.loop import run_turn
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.planning import Planner
from kiosk_tui.engine.rewinding import Rewinder
from kiosk_tui.engine.room import Room
from kiosk_tui.engine.setup import Setup
from kiosk_tui.engine.toolbox import Toolbox
from kiosk_tui.model.client import NO_CREDENTIALS

NOT_RUN = "The turn ended before this call finished."


@dataclass
class Session:
    options: Options
    conversation: Conversation
    gate: Gate
    briefing: Briefing
    asker: Asker
    runner: CallRunner
    room: Room
    setup: Setup
    toolbox: Toolbox
    planner: Planner
    rewinder: Rewinder
    git: asyncio.Task[notes.GitState]
    queue: list[str] = field(default_factory=list)  # typed, and waiting for the next request
    _edits: list[Record] = field(default_factory=list)
    _asked: bool = False  # this turn has put a message to the model
    _turn: asyncio.Task[Ending] | None = None

    @property
    def busy(self) -> bool:
        return self._turn is not None

    def submit(self, text: str) -> None:
        """Start a turn, or steer the one that is running."""
        self.queue.append(text)
        if self._turn is None:
            self._start(self._run())

    def compact(self, directive: str) -> None:
        self.occupy(lambda: self.room.compact("you asked for a compaction", directive))

    def occupy(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run something as a turn runs: Esc stops it, and what is typed meanwhile waits."""

        async def run() -> Ending:
            await work()
            return "done"

        self._start(run())

    def edit(self, records: list[Record]) -> None:
        """During a turn they wait for its next request: the reply on its way is bound to the window as it was."""
        self._edits += records
        if self._turn is None:
            self._apply_edits()

    def interrupt(self) -> None:
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def finished(self) -> None:
        while self._turn:
            await asyncio.wait([self._turn])

    async def close(self) -> None:
        self.queue.clear()
        self.interrupt()
        await self.finished()
        await asyncio.gather(self.briefing.close(), self.toolbox.close())
        self.conversation.journal.close()

    async def _run(self) -> Ending:
        if not await self.asker.client.connected():
            raise KioskError(NO_CREDENTIALS)
        self.setup.record_prefix()
        self.setup.record_model()
        self.conversation.update(notes.environment_note(self.options.root, await asyncio.shield(self.git)))
        return await run_turn(
            self.conversation,
            self.asker,
            self.runner,
            self.room,
            self._gather,
            lambda: bool(self.queue),
            self.options.max_turns,
        )

    def _start(self, work: Coroutine[None, None, Ending]) -> None:
        self._asked = False
        self._turn = asyncio.create_task(work)
        self._turn.add_done_callback(self._ended)

    def _apply_edits(self) -> None:
        while self._edits:
            self.conversation.record(self._edits.pop(0))

    def _gather(self) -> None:
        self._apply_edits()
        for text in self.queue:
            self.room.check_fits(text)
            self.briefing.touch_mentions(text)
        self.briefing.sync()
        self.briefing.fold_if_piled_up()
        self.planner.tell_mode()
        if self.toolbox.changed() or "deferred tools" not in self.conversation.window.notes:
            self.toolbox.announce()
            self.setup.record_prefix()
        while self.queue:
            self.conversation.record(Prompt(text=self.queue[0]))
            self._asked = True
            del self.queue[0]

    def _ended(self, turn: asyncio.Task[Ending]) -> None:
        error = None if turn.cancelled() else turn.exception()
        ending: Ending = "interrupted" if turn.cancelled() else "error" if error else turn.result()
        ending = "max_budget_usd" if isinstance(error, OverBudget) else ending
        with self.conversation.reporting_errors():
            self.conversation.close_calls(NOT_RUN)
            self._apply_edits()
            if turn.cancelled() and self._asked:
                self.conversation.record(notes.note("interrupted", notes.INTERRUPTED))
        if error:
            text = str(error) if isinstance(error, KioskError) else f"Kiosk hit a fault of its own: {error!r}"
            with self.conversation.reporting_errors():
                self.conversation.record(Notice(level="error", text=text))
        self._turn, unsent, self.queue = None, self.queue, []
        if ending == "done" and unsent:  # typed in the instant after the loop last looked
            for text in unsent:
                self.submit(text)
        else:
            self.conversation.emit(TurnEnded(ending, tuple(unsent)))
