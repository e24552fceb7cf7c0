"""A whole prompt, checked block by block."""

from bisect import bisect
from dataclasses import dataclass, field, replace

from kiosk_tui.demo.blocks import (
    THINKING_KINDS,
    Block,
    as_blocks,
    marker_ttl,
    read_message,
    read_system,
    unmarked,
)
from kiosk_tui.demo.cache import Prefix
from kiosk_tui.demo.definitions import read_tools
from kiosk_tui.demo.media import MediaTotals
from kiosk_tui.demo.notary import Binding, Notary
from kiosk_tui.demo.settings import Settings
from kiosk_tui.demo.turns import CALL_KINDS, Turns
from kiosk_tui.demo.wire import Json, Refusal, encode

MAX_MESSAGES = 100_000
MAX_MARKERS = 4


def content_blocks(request: Json) -> list[tuple[str, Json]]:
    """A request in cache order, without markers or deferred tools. An owner is "tools" or a role."""
    owned = [("tools", tool) for tool in request.get("tools") or () if not tool.get("defer_loading")]
    owned += [("system", block) for block in as_blocks(request.get("system"))]
    for message in request["messages"]:
        owned += [(message["role"], block) for block in as_blocks(message["content"])]
    return [(owner, unmarked(block)) for owner, block in owned]


@dataclass(frozen=True, slots=True)
class Prompt:
    """All that the rules need to know of the blocks so far."""

    settings: Settings
    declared: frozenset[str]  # the names of the tools
    last: Block | None = None
    prefix: Prefix = field(default_factory=Prefix)
    markers: tuple[tuple[Prefix, str], ...] = ()  # each with its TTL
    turns: Turns = field(default_factory=Turns)
    binding: Binding = field(default_factory=Binding)
    media: MediaTotals = field(default_factory=MediaTotals)

    def after(self, block: Block, notary: Notary) -> "Prompt":
        binding = notary.verify(block, self.binding, self.settings)
        prompt = replace(
            self,
            declared=self._declared_after(block),
            last=block,
            prefix=self.prefix.after(block) if binding else self.prefix,
            turns=self.turns.after(block) if block.section == "messages" else self.turns,
            binding=binding or self.binding,
            media=self.media.after(block.media, self.settings.model),
        )
        return prompt.marked(block.ttl, f"{block.path}.cache_control") if block.ttl else prompt

    def marked(self, ttl: str, path: str) -> "Prompt":
        if len(self.markers) == MAX_MARKERS:
            raise Refusal(f"{path}: A maximum of {MAX_MARKERS} blocks with cache_control may be provided.")
        if ttl == "1h" and self.markers and self.markers[-1][1] == "5m":
            raise Refusal(f"{path}.ttl: a ttl='1h' cache_control block must not come after a ttl='5m' one.")
        return replace(self, markers=(*self.markers, (self.prefix, ttl)))

    def _declared_after(self, block: Block) -> frozenset[str]:
        for name in block.references:
            if name not in self.declared:
                raise Refusal(f"{block.path}: Tool reference {name!r} not found in available tools")
        if block.kind == "tool_addition" and "definition" in block.data["tool"]:
            return self.declared | {block.data["tool"]["definition"].get("name")}
        return self.declared


class PromptReader:
    """Keeps the prompt as it stood after each message, so that a request costs no more than its news."""

    def __init__(self, notary: Notary) -> None:
        self._notary = notary
        self._head: tuple[Settings, bytes] | None = None
        self._messages: list[Json] = []
        self._prompts: list[Prompt] = []  # before each of those messages, and after the last
        self._call_ids: dict[str, int] = {}  # with the index of their message

    def read(self, request: Json, settings: Settings) -> Prompt:
        messages = request["messages"]
        if len(messages) > MAX_MESSAGES:
            raise Refusal(f"messages: List should have at most {MAX_MESSAGES} items")
        self._read_head(request, settings)
        shared = range(min(len(messages), len(self._messages)))
        kept = bisect(shared, False, key=lambda index: messages[index] is not self._messages[index])
        del self._messages[kept:], self._prompts[kept + 1 :]
        while self._call_ids and next(reversed(self._call_ids.values())) >= kept:
            self._call_ids.popitem()
        for index in range(kept, len(messages)):
            blocks = read_message(messages[index], index, settings)
            self._note_call_ids(blocks, index)
            self._prompts.append(self._extend(self._prompts[-1], blocks))
            self._messages.append(messages[index])
        return self._end(self._prompts[-1], marker_ttl(request, "cache_control"))

    def _read_head(self, request: Json, settings: Settings) -> None:
        tools, system = request.get("tools") or [], request.get("system")
        if (head := (settings, encode([tools, system]))) != self._head:
            blocks = [*read_tools(tools, settings), *read_system(system, settings)]
            prompt = self._extend(Prompt(settings, frozenset(tool["name"] for tool in tools)), blocks)
            self._head, self._messages, self._prompts = head, [], [prompt]

    def _extend(self, prompt: Prompt, blocks: list[Block]) -> Prompt:
        for block in blocks:
            prompt = prompt.after(block, self._notary)
        return prompt

    def _note_call_ids(self, blocks: list[Block], index: int) -> None:
        for block in blocks:
            if block.kind in CALL_KINDS:
                if block.data["id"] in self._call_ids:
                    raise Refusal(f"{block.path}: `tool_use` ids must be unique")
                self._call_ids[block.data["id"]] = index

    def _end(self, prompt: Prompt, automatic_ttl: str | None) -> Prompt:
        last, opening, settings = prompt.last, prompt.turns.opening, prompt.settings
        if last is None or last.section != "messages":
            raise Refusal("messages: at least one message is required")
        prompt.turns.check_all_answered()
        if last.owner == "assistant" and settings.model.version >= 4.6 and not self._notary.paused_at(last):
            raise Refusal(
                "This model does not support assistant message prefill. "
                "The conversation must end with a user message."
            )
        if settings.thinking["type"] == "enabled" and opening and opening.kind not in THINKING_KINDS:
            raise Refusal(
                f"{opening.path}.type: Expected `thinking` or `redacted_thinking`, but found "
                f"`{opening.kind}`. When `thinking` is enabled, a tool turn must start with it."
            )
        if automatic_ttl is None or automatic_ttl == last.ttl:
            return prompt
        if last.ttl:
            raise Refusal(f"{last.path}.cache_control.ttl: differs from the top-level cache_control")
        return prompt.marked(automatic_ttl, "cache_control")
