"""One open conversation, as a front end drives it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Ending, TurnEnded
from kiosk_tui.contracts.records import Notice, Rebuild, Record
from kiosk_tui.engine import notes
from kiosk_tui.engine.allowance import OverBudget
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.background import Background
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.engine.hooking import Hooking
from kiosk_tui.engine.inbox import Inbox
from kiosk_tui.engine.loop import run_turn
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.planning import Planner
from kiosk_tui.engine.rewinding import Rewinder
from kiosk_tui.engine.room import Room
from kiosk_tui.engine.setup import Setup
from kiosk_tui.engine.subagents import Subagents
from kiosk_tui.engine.toolbox import Toolbox
from kiosk_tui.engine.worktrees import Worktrees
from kiosk_tui.integrations.hooks import Said
from kiosk_tui.model.client import NO_CREDENTIALS

RECANCEL_SECONDS = 0.05
NOT_RUN = "The turn ended before this call finished."


@dataclass
class Session:
    """Its parts do the work. It only starts and stops turns."""

    options: Options
    conversation: Conversation
    gate: Gate
    hooking: Hooking
    briefing: Briefing
    inbox: Inbox
    asker: Asker
    runner: CallRunner
    room: Room
    setup: Setup
    toolbox: Toolbox
    planner: Planner
    rewinder: Rewinder
    background: Background
    subagents: Subagents
    worktrees: Worktrees
    git: asyncio.Task[notes.GitState]
    ending: Ending = "done"  # of the last turn
    _starting: asyncio.Task[Said] | None = None
    _turn: asyncio.Task[Ending] | None = None

    @property
    def busy(self) -> bool:
        return self._turn is not None

    async def begin(self, source: str) -> None:
        await self.rewinder.recover()
        self.conversation.begin(self.options.root)
        self.setup.record_prefix()
        self.setup.record_model()
        self.worktrees.follow()
        self.briefing.sync()
        self.refresh()
        event = "SubagentStart" if self.hooking.agent else "SessionStart"
        self._starting = asyncio.create_task(
            self.hooking.fire(event, {"source": source, "model": self.asker.model.id})
        )

    def refresh(self) -> None:
        """Show in a new conversation what it will start with. In any other, news waits for the next request."""
        if not (self.busy or self.conversation.journal.stored):
            self.inbox.standing.update()

    def submit(self, text: str) -> None:
        """Start a turn, or steer the one that is running."""
        self.inbox.queue.append(text)
        if self._turn is None:
            self.inbox.steps = 0
            self._start(self._run())

    def wake(self) -> None:
        """News has come from the background. A running turn takes it before its next request."""
        if self._turn or self.background.held or not self.background.news:
            return
        if self.background.urgent:
            self._start(self._run())
        else:
            with self.conversation.reporting_errors():
                self.inbox.take_news()

    def compact(self, directive: str) -> None:
        self.occupy(lambda: self.room.compact("you asked for a compaction", directive))

    def occupy(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run something as a turn runs: Esc stops it, and what is typed meanwhile waits."""

        async def run() -> Ending:
            await work()
            return await self._run() if self.background.urgent and not self.background.held else "done"

        self._start(run())

    def edit(self, records: list[Record]) -> None:
        """During a turn a rebuild waits: the reply on its way is bound to the window as it was."""
        for record in records:
            if self._turn and isinstance(record, Rebuild):
                self.inbox.edits.append(record)
            else:
                self.conversation.record(record)

    def settle(self) -> None:
        """After going back in time: today's prompt, model and drops hold there too."""
        self.setup.record_prefix()
        self.setup.record_model()
        self.conversation.drop_again()
        self.worktrees.follow()
        if running := self.background.listing():
            self.conversation.tell(f"Still running: {running}. /tasks stop all stops it.", "warning")

    def interrupt(self) -> None:
        if self._turn:
            _cancel(self._turn)
        if self._starting:  # or the next message would wait for the same slow hook
            self._starting.cancel()
            self._starting = None

    async def finished(self) -> None:
        while self._turn:
            await asyncio.wait([self._turn])

    async def settled(self) -> None:
        """Wait for the turn, and if it ends well for the work that would start another. A command might never end."""
        while awaited := [self._turn] if self._turn else self.background.awaited() * (self.ending == "done"):
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)

    async def rest(self) -> None:
        """Stop all that it has running. It can take another turn afterwards."""
        self.background.held += 1
        self.interrupt()
        await self.finished()
        await self.background.stop_all()
        await self.toolbox.close()
        self.background.held -= 1

    async def close(self, reason: str) -> None:
        self.background.held += 1
        await self.rest()
        if not self.background.owner:
            await self.background.board.close()
        await asyncio.gather(self.briefing.close(), self.hooking.close(reason))
        self.conversation.journal.close()

    async def _run(self) -> Ending:
        if not await self.asker.client.connected():
            raise KioskError(NO_CREDENTIALS)
        if self._starting:
            if opening := (await self._starting).opening:
                self.inbox.queue.insert(0, opening)
            self._starting = None
        if self.hooking.agent:  # it may have no later turn for its own servers to join
            await self.inbox.servers.settled(seconds=30)
        self.setup.record_prefix()
        self.setup.record_model()
        git = await asyncio.shield(self.git)
        self.conversation.update(notes.environment_note(self.runner.workspace.root, git))
        return await run_turn(self.inbox, self.asker, self.runner, self.room, self.options.max_turns)

    def _start(self, work: Coroutine[None, None, Ending]) -> None:
        self.hooking.set_idle(False)
        self.hooking.halt = self.hooking.halt if self._starting else ""
        if self.background.lasts:  # with nobody watching, a wake-up is part of the same run
            self.inbox.steps = 0
        self._turn = asyncio.create_task(work)
        self._turn.add_done_callback(self._ended)

    def _ended(self, turn: asyncio.Task[Ending]) -> None:
        conversation, inbox = self.conversation, self.inbox
        error = None if turn.cancelled() else turn.exception()
        ending: Ending = "interrupted" if turn.cancelled() else "error" if error else turn.result()
        ending = "max_budget_usd" if isinstance(error, OverBudget) else ending
        with conversation.reporting_errors():
            conversation.close_calls(NOT_RUN)
            inbox.apply_edits()
            if ending != "done" or not self.background.urgent:
                inbox.take_news()
            self.setup.return_model()
            if turn.cancelled() and conversation.window.mid_turn:
                conversation.record(notes.note("interrupted", notes.INTERRUPTED))
                self.hooking.notify("Interrupt", {})
            if conversation.journal.stored and not error:
                conversation.journal.keep()  # says so if a full disk has kept any of the turn out
        if error:
            text = str(error) if isinstance(error, KioskError) else f"Kiosk hit a fault of its own: {error!r}"
            self.hooking.notify("StopFailure", {"error": "unknown", "error_details": text})
            with conversation.reporting_errors():
                conversation.record(Notice(level="error", text=text))
        self._turn, self.ending = None, ending
        # It was typed during a compaction, or came just after the loop last looked.
        if ending == "done" and (inbox.queue or (inbox.waiting and not self.background.held)):
            self._start(self._run())
        else:
            unsent, inbox.queue = tuple(inbox.queue), []
            self.hooking.set_idle(self.background.lasts)
            conversation.emit(TurnEnded(ending, unsent))


def _cancel(turn: asyncio.Task[Ending]) -> None:
    """The HTTP library swallows a cancellation that comes just as it connects, so look again."""
    if not turn.done():
        if not turn.cancelling():
            turn.cancel()
        turn.get_loop().call_later(RECANCEL_SECONDS, _cancel, turn)
