"""Getting one reply from the model into the journal."""

import asyncio
import os
import re
import time

from kiosk_tui.context.repairs import without_newest_media
from kiosk_tui.context.request import build_request
from kiosk_tui.contracts.records import Rebuild, Reply
from kiosk_tui.contracts.text import Json
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.model.catalogue import Model
from kiosk_tui.model.client import Client
from kiosk_tui.model.failures import RequestFailed
from kiosk_tui.model.message import Message

MAX_REPAIRS = 4


class Asker:
    def __init__(self, conversation: Conversation, client: Client, model: Model, effort: str) -> None:
        self.client = client
        self.model = model
        self.effort = effort
        self._conversation = conversation
        self._partial = Message()
        self._started = 0.0

    async def ask(self) -> tuple[Message, Reply]:
        """Send the window. If the API refuses something in it that Kiosk can mend, mend it and send again."""
        repairs = 0
        while True:
            body = build_request(self._conversation.window, self.model.parameters(self.effort))
            self._begin()
            try:
                message = await self.client.send(body, self._conversation.emit, self._begin)
                return message, self._keep(message)
            except asyncio.CancelledError:
                if self._partial.usage:  # it was paid for, and the user has read some of it
                    self._partial.stop_reason, self._partial.complete = "interrupted", False
                    self._keep(self._partial)
                raise
            except RequestFailed as failure:
                repairs += 1
                if repairs > MAX_REPAIRS or not (rebuild := self._repair(failure)):
                    raise
                self._conversation.record(rebuild)

    def _begin(self) -> Message:
        self._partial, self._started = Message(), time.monotonic()
        return self._partial

    def _repair(self, failure: RequestFailed) -> Rebuild | None:
        window = self._conversation.window
        if failure.kind == "thinking" and any(item.kind == "thinking" for item in window.items):
            return Rebuild(reason="the API refused earlier thinking", strip_thinking=True)
        return without_newest_media(window, str(failure)) if failure.kind == "media" else None

    def _keep(self, message: Message) -> Reply:
        content = message.content()
        self._mend_call_ids(message, [block for block in content if block["type"] == "tool_use"])
        reply = Reply(
            id=message.id,
            model=self.model.id,
            content=content,
            stop_reason=message.stop_reason,
            usage=message.usage,
            seconds=round(time.monotonic() - self._started, 3),
        )
        self._conversation.record(reply)
        return reply

    def _mend_call_ids(self, message: Message, calls: list[Json]) -> None:
        """Compatible servers repeat ids, or use characters that the API refuses."""
        taken = {item.key for item in self._conversation.window.items} if calls else set()
        for call in calls:
            if (old := call["id"]) in taken or not re.fullmatch(r"[\w-]+", old, re.ASCII):
                call["id"] = f"call_{os.urandom(8).hex()}"
                if old in message.malformed:
                    message.malformed.add(call["id"])
            taken.add(call["id"])
