"""The tools on offer: a few sent in full, and the rest by name until the model searches for them."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from fnmatch import fnmatchcase

from kiosk_tui.context.clearing import EDITING_TOOLS
from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, Tool, ToolError
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.model.client import Client
from kiosk_tui.permissions.policy import hides, keeps_to
from kiosk_tui.permissions.rules import parse_rule, tool_key
from kiosk_tui.project.agents import AgentFile

MAX_NAMES = 150  # listed to the model; a search finds the rest too
_LIKE = {"Monitor": "Bash", "PowerShell": "Bash", "NotebookEdit": "Edit"}  # refusing the one refuses both


class Toolbox:
    def __init__(
        self, conversation: Conversation, gate: Gate, client: Client, agents: tuple[AgentFile, ...]
    ) -> None:
        self.agents = agents  # this one and those above it: it has nothing that one of them lacks
        self.arriving: Callable[[], Awaitable[None]] | None = None  # waits briefly for tools on their way
        self._conversation = conversation
        self._gate = gate
        self._client = client
        self._all: list[Tool] = []
        self._own: dict[str, Tool] = {}  # those of them that can work here
        self.borrowed: dict[str, Tool] = {}

    def add(self, *tools: Tool) -> None:
        self._all += filter(self._may_have, tools)
        self.check_obstacles()

    def check_obstacles(self) -> None:
        self._own = {tool.name: tool for tool in self._all if not tool.obstacle(tool.workspace)}

    def borrow(self, tools: list[Tool]) -> None:
        """Those of MCP servers, which come and go."""
        self.borrowed = {tool.name: tool for tool in tools if self._may_have(tool)}

    def get(self, name: str) -> Tool:
        """A deferred tool runs without a search, and a hidden one is for the gate to refuse."""
        if tool := self._own.get(name) or self.borrowed.get(name):
            return tool
        names = ", ".join(tool.name for tool in self.offered() if not tool.deferred)
        raise ToolError(f"There is no tool named {name}. Use one of: {names}.")

    def offered(self) -> list[Tool]:
        tools, policy = self.borrowed | self._own, self._gate.lasting_policy
        return [tools[name] for name in sorted(tools) if not hides(name, policy)]

    def definitions(self) -> list[Json]:
        """For the prefix. Where the endpoint cannot defer, what a search has found has to join it."""
        if self._client.endpoint.anthropic:
            eager = {"eager_input_streaming": True}
            return [tool.definition() | eager for tool in self.offered() if not tool.deferred]
        loaded = self._conversation.window.loaded
        tools = dict(loaded) if self.agents else {}  # a copy declares even those it lacks, to keep the cache
        tools |= {
            tool.name: tool.definition()
            for tool in self.offered()
            if not tool.deferred or tool.name in loaded
        }
        return [tools[name] for name in sorted(tools)]

    def listing(self) -> str:
        names = [tool.name for tool in self.offered() if tool.deferred]
        more = [f"and {len(names) - MAX_NAMES} more"] * (len(names) > MAX_NAMES)
        return f"Tools to load with ToolSearch: {', '.join(names[:MAX_NAMES] + more)}" * bool(names)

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

    def exceeded_by(self, access: Access) -> str:
        """An agent's entries for this tool, if they all have specifiers and the call goes beyond them."""
        keys = [tool_key(name) for name in (access.tool, access.via) if name]
        limits = (self._exceeded(agent.tools or (), key, access) for agent in self.agents for key in keys)
        return next(filter(None, limits), "")

    def _exceeded(self, listed: tuple[str, ...], key: str, access: Access) -> str:
        policy, rules = self._gate.policy, []
        entries = [text for text in listed if fnmatchcase(key, tool_key(text.partition("(")[0].strip()))]
        for text in entries:
            specifier = text.removesuffix(")").partition("(")[2]
            if specifier.strip() in ("", "*"):
                return ""
            for each in specifier.split(",") if key == "agent" else [specifier]:
                with contextlib.suppress(KioskError):  # what cannot be read gives nothing
                    rules.append(parse_rule(f"{access.tool}({each})", "allow", "its file", policy.root))
        return "" if not entries or keeps_to(access, tuple(rules), policy) else ", ".join(entries)

    def _may_have(self, tool: Tool) -> bool:
        return all(_gives(agent, tool.name) for agent in self.agents)

    async def close(self) -> None:
        await asyncio.gather(*(tool.close() for tool in self._all))


def _gives(agent: AgentFile, tool: str) -> bool:
    def names(listed: tuple[str, ...], name: str) -> bool:
        patterns = [tool_key(text.partition("(")[0]) for text in listed]
        return any(fnmatchcase(tool_key(name), f"{each}{rest}") for each in patterns for rest in ("", "__*"))

    writes = agent.mode == "plan" and tool in EDITING_TOOLS
    given = agent.tools is None or names(agent.tools, tool) or tool in ("Recall", "ToolSearch")
    refused = any(names(agent.disallowed_tools, name) for name in (tool, _LIKE.get(tool, tool)))
    return given and not writes and not refused


def _matches(tools: list[Tool], query: str, most: int) -> list[Tool]:
    words = re.findall(r"[\w-]+", query.lower().removeprefix("select:"))
    if exact := [tool for tool in tools if tool.name.lower() in words]:
        return exact

    def score(tool: Tool) -> int:
        name, description = tool.name.lower(), tool.definition().get("description", "").lower()
        return sum(3 * (word in name) + (word in description) for word in words)

    return [tool for tool in sorted(tools, key=score, reverse=True)[:most] if score(tool)]
