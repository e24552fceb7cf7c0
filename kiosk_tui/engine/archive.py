"""What the model may do with its own conversation's past."""

import asyncio

from kiosk_tui.context import recall
from kiosk_tui.context.items import readable
from kiosk_tui.contracts.text import Json, text_block
from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.room import Room


class Archive:
    def __init__(self, conversation: Conversation, room: Room) -> None:
        self._conversation = conversation
        self._room = room

    async def search(self, query: str) -> str:
        """What the user dropped or rewound does not turn up; an id still fetches it."""
        conversation = self._conversation
        records, drops = map(conversation.journal.read, conversation.timeline.lineage()), conversation.drops
        present = {item.id for item in self._conversation.window if item.state != "cleared"}
        return await asyncio.to_thread(
            recall.search, records, lambda item: item.id in present or item in drops, query
        )

    def fetch(self, id: str) -> list[Json]:
        if (item := self._conversation.window.original(id.strip())) is None:
            raise ToolError(f"Nothing has the id {id!r}. Search with `query` to find ids.")
        blocks = item.block["content"] if item.kind == "result" else [item.block]
        return [block if "source" in block else text_block(readable(block)) for block in blocks]

    def request_compaction(self, directive: str) -> None:
        self._room.directive = directive
