"""One open conversation, as a front end drives it."""

import asyncio
from dataclasses import dataclass, field

from kiosk_tui.contracts.access import Mode
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Ending, TurnEnded
from kiosk_tui.contracts.records import ModelChoice, Notice, Prefix, Prompt, Rebuild
from kiosk_tui.contracts.text import prompt
from kiosk_tui.engine import notes
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.engine.loop import run_turn
from kiosk_tui.engine.options import Options
from kiosk_tui.model.catalogue import find_model
from kiosk_tui.model.client import NO_CREDENTIALS
from kiosk_tui.permissions.policy import hides

MAX_BUDGET = 200_000
NOT_RUN = "The turn ended before this call finished."


@dataclass
class Session:
    options: Options
    conversation: Conversation
    gate: Gate
    briefing: Briefing
    asker: Asker
    runner: CallRunner
    git: asyncio.Task[notes.GitState]
    queue: list[str] = field(default_factory=list)  # typed, and waiting for the next request
    _turn: asyncio.Task[Ending] | None = None

    @property
    def busy(self) -> bool:
        return self._turn is not None

    @property
    def budget(self) -> int:
        return min(MAX_BUDGET, self.asker.model.window * 4 // 5)

    def submit(self, text: str) -> None:
        """Start a turn, or steer the one that is running."""
        self.queue.append(text)
        if self._turn is None:
            self._turn = asyncio.create_task(self._run())
            self._turn.add_done_callback(self._ended)

    def interrupt(self) -> None:
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    def set_mode(self, mode: Mode) -> None:
        self.gate.set_mode(mode)

    async def finished(self) -> None:
        if self._turn:
            await asyncio.wait([self._turn])

    async def close(self) -> None:
        self.interrupt()
        await self.finished()
        await asyncio.gather(self.briefing.close(), self.runner.close())
        self.conversation.journal.close()

    def set_up(self) -> None:
        """Record the prefix, the model and the instructions, where they differ from the journal's."""
        self._record_prefix()
        self._record_model()
        self.briefing.sync()

    async def _run(self) -> Ending:
        if not await self.asker.client.connected():
            raise KioskError(NO_CREDENTIALS)
        self._record_prefix()
        self.conversation.update(notes.environment_note(self.options.root, await asyncio.shield(self.git)))
        return await run_turn(
            self.conversation,
            self.asker,
            self.runner,
            self._gather,
            lambda: bool(self.queue),
            self.options.max_turns,
        )

    def _gather(self) -> None:
        for text in self.queue:
            self.briefing.touch_mentions(text)
        self.briefing.sync()
        self.briefing.fold_if_piled_up()
        if (planning := self.gate.policy.mode == "plan") or "mode" in self.conversation.window.notes:
            self.conversation.update(notes.note("mode", notes.PLANNING if planning else notes.NOT_PLANNING))
        while self.queue:
            self.conversation.record(Prompt(text=self.queue[0]))
            del self.queue[0]

    def _ended(self, turn: asyncio.Task[Ending]) -> None:
        error = None if turn.cancelled() else turn.exception()
        ending: Ending = "interrupted" if turn.cancelled() else "error" if error else turn.result()
        with self.conversation.reporting_errors():
            self.conversation.close_calls(NOT_RUN)
            if turn.cancelled() and self.conversation.journal.stored:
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

    def _record_prefix(self) -> None:
        old, appended = self.conversation.prefix, self.options.append_system_prompt
        extra = {"eager_input_streaming": True} if self.asker.client.endpoint.anthropic else {}
        offered = sorted(name for name in self.runner.tools if not hides(name, self.gate.policy))
        new = Prefix(
            system=prompt("system"),
            appended=appended if appended is not None else old.appended if old else "",
            tools=[self.runner.tools[name].definition() | extra for name in offered],
        )
        if old and (old.system, old.appended, old.tools) == (new.system, new.appended, new.tools):
            return
        if old and old.appended != new.appended:
            new.reason = "the appended system prompt changed"
        elif old and [tool["name"] for tool in old.tools] != offered:
            new.reason = "the set of tools changed"
        elif old:
            new.reason = "Kiosk's prompt changed with its version or the endpoint"
        self.conversation.record(new)

    def _record_model(self) -> None:
        old, model = self.conversation.ledger.choice, self.asker.model
        if old and (old.model, old.effort) == (model.id, self.asker.effort):
            return
        self.conversation.record(ModelChoice(model=model.id, effort=self.asker.effort))
        if old and model.is_claude and not find_model(old.model).is_claude:
            self.conversation.record(
                Rebuild(reason="Claude cannot take another model's thinking", strip_thinking=True)
            )
