"""The tools on offer: a few sent in full, and the rest by name until the model searches for them."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, Tool, ToolError
from kiosk_tui.engine import notes
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.model.client import Client
from kiosk_tui.permissions.policy import hides

MAX_NAMES = 150  # listed to the model; a search finds the rest too


class Toolbox:
    def __init__(self, conversation: Conversation, gate: Gate, client: Client) -> None:
        self.arriving: Callable[[], Awaitable[None]] | None = None  # waits briefly for tools on their way
        self._conversation = conversation
        self._gate = gate
        self._client = client
        self._own: dict[str, Tool] = {}
        self._borrowed: dict[str, Tool] = {}
        self._state: object = None

    def add(self, *tools: Tool) -> None:
        self._own |= {tool.name: tool for tool in tools}

    def borrow(self, tools: list[Tool]) -> None:
        """Those of MCP servers, which come and go."""
        self._borrowed = {tool.name: tool for tool in tools}

    def get(self, name: str) -> Tool:
        """A deferred tool runs without a search, and a hidden one is for the gate to refuse."""
        if tool := self._own.get(name) or self._borrowed.get(name):
            return tool
        names = ", ".join(tool.name for tool in self.offered() if not tool.deferred)
        raise ToolError(f"There is no tool named {name}. Use one of: {names}.")

    def offered(self) -> list[Tool]:
        tools = self._borrowed | self._own
        return [tools[name] for name in sorted(tools) if not hides(name, self._gate.policy)]

    def definitions(self) -> list[Json]:
        """For the prefix. Where the endpoint cannot defer, what a search has found has to join it."""
        if self._client.endpoint.anthropic:
            return [
                tool.definition() | {"eager_input_streaming": True}
                for tool in self.offered()
                if not tool.deferred
            ]
        loaded = self._conversation.window.loaded
        return [tool.definition() for tool in self.offered() if not tool.deferred or tool.name in loaded]

    def changed(self) -> bool:
        """Whether the offer may differ from when this was last called."""
        state = (self._gate.policy.rules, self._borrowed, len(self._conversation.window.loaded))
        changed, self._state = state != self._state, state
        return changed

    def announce(self) -> None:
        names = [tool.name for tool in self.offered() if tool.deferred]
        more = [f"and {len(names) - MAX_NAMES} more"] * (len(names) > MAX_NAMES)
        text = f"Tools to load with ToolSearch: {', '.join(names[:MAX_NAMES] + more) or 'none'}"
        self._conversation.update(notes.note("deferred tools", text, lasting=True))

    async def find(self, query: str, most: int) -> Outcome:
        if self.arriving:
            await self.arriving()
        found = _matches([tool for tool in self.offered() if tool.deferred], query, most)
        if not found:
            return Outcome(
                [text_block("No deferred tool matches. Try other words, or select:NAME.")], "no match"
            )
        names = [tool.name for tool in found]
        content = [{"type": "tool_reference", "tool_name": name} for name in names]
        if not self._client.endpoint.anthropic:
            content = [text_block(f"You can now call: {', '.join(names)}")]
        origins = {tool.origin for tool in found}
        return Outcome(
            content,
            count(len(found), "tool"),
            origin=origins.pop() if len(origins) == 1 else "",
            loads=[tool.definition() for tool in found],
        )

    async def close(self) -> None:
        await asyncio.gather(*(tool.close() for tool in self._own.values()))


def _matches(tools: list[Tool], query: str, most: int) -> list[Tool]:
    words = re.findall(r"[\w-]+", query.lower().removeprefix("select:"))
    if exact := [tool for tool in tools if tool.name.lower() in words]:
        return exact

    def score(tool: Tool) -> int:
        name, description = tool.name.lower(), tool.definition().get("description", "").lower()
        return sum(3 * (word in name) + (word in description) for word in words)

    return [tool for tool in sorted(tools, key=score, reverse=True)[:most] if score(tool)]
