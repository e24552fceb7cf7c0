"""Where hooks meet a conversation: their context goes to the model, and their halt ends the turn."""

import asyncio
from collections.abc import Coroutine

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Title
from kiosk_tui.contracts.text import Json
from kiosk_tui.engine import notes
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.integrations.hooks import Hooks, Said

IDLE_SECONDS = 60
_SILENCE = Said()


class Hooking:
    def __init__(
        self, hooks: Hooks, conversation: Conversation, agent: Json | None = None, label: str = ""
    ) -> None:
        self.hooks = hooks
        self.agent = agent or {}  # its id and type, if this is a subagent's conversation
        self.label = label  # what the user knows that subagent by
        self.halt = ""
        self._conversation = conversation
        self._unawaited: set[asyncio.Task[object]] = set()
        self._idle: asyncio.TimerHandle | None = None

    async def fire(self, event: str, payload: Json, access: Access | None = None) -> Said:
        if event == "UserPromptSubmit":
            self.hooks.wakes = 0
        if not self.hooks.wants(event):
            return _SILENCE
        said = await self.hooks.fire(event, self.agent | payload, access=access)
        self.halt = self.halt or said.halt
        if event != "WorktreeCreate" and not (said.blocked and event.startswith("UserPrompt")):
            self.pass_on(event, *said.context)
        if said.title:
            self._conversation.record(Title(name=said.title))
        return said

    def notify(self, event: str, payload: Json) -> None:
        """For an event whose hooks can decide nothing, so that nothing waits for them."""
        if self.hooks.wants(event):
            self.detach(self.hooks.fire(event, self.agent | payload))

    def detach(self, work: Coroutine[None, None, object]) -> None:
        self._unawaited.add(task := asyncio.create_task(work))
        task.add_done_callback(self._unawaited.discard)

    def announce(self, kind: str, message: str) -> None:
        self.notify("Notification", {"notification_type": kind, "message": message})

    def set_idle(self, idle: bool) -> None:
        if self._idle:
            self._idle.cancel()
        if idle and self.hooks.wants("Notification"):
            about = "idle_prompt", "Kiosk is waiting for your input"
            self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.announce, *about)

    def pass_on(self, event: str, *texts: str) -> None:
        for text in filter(str.strip, texts):
            self._conversation.record(notes.note(f"{event} hook", f"From the user's {event} hook:\n{text}"))

    def raise_if_halted(self) -> None:
        halt, self.halt = self.halt, ""
        if halt:
            raise KioskError(f"A hook stopped the turn: {halt}")

    async def close(self, reason: str) -> None:
        self.set_idle(False)
        if self._unawaited:
            await asyncio.wait(self._unawaited, timeout=1)
        for task in self._unawaited:
            task.cancel()
        if not self.agent:
            await self.hooks.fire("SessionEnd", {"reason": reason})
            await self.hooks.close()
