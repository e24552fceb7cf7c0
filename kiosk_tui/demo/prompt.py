"""A whole prompt, and the rules that tie its blocks to each other."""

import marshal
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from operator import attrgetter

from kiosk_tui.demo.blocks import (
    THINKING_KINDS,
    Block,
    as_blocks,
    marker_ttl,
    read_message,
    read_system,
    unmarked,
)
from kiosk_tui.demo.definitions import read_tools
from kiosk_tui.demo.media import check_media_totals
from kiosk_tui.demo.settings import Settings
from kiosk_tui.demo.wire import Json, Refusal

MAX_MESSAGES = 100_000
MAX_MARKERS = 4

Turn = list[Block]  # adjacent messages of one role, merged


def content_blocks(request: Json) -> list[tuple[str, Json]]:
    """A request in cache order, without markers or deferred tools. An owner is "tools" or a role."""
    owned = [("tools", tool) for tool in request.get("tools") or () if not tool.get("defer_loading")]
    owned += [("system", block) for block in as_blocks(request.get("system"))]
    for message in request["messages"]:
        owned += [(message["role"], block) for block in as_blocks(message["content"])]
    return [(owner, unmarked(block)) for owner, block in owned]


@dataclass(frozen=True)
class Prompt:
    settings: Settings
    tools: list[Block]
    system: list[Block]
    turns: list[Turn]

    def open_tool_loop(self) -> Turn | None:
        """The assistant turn that began the calls which the request ends by answering, if it does."""
        opening = None
        for turn in reversed(self.turns):
            if turn[0].owner == "assistant":
                opening = turn
            elif turn[0].owner == "user" and turn[-1].kind != "tool_result":
                break
        return opening


class PromptReader:
    """Remembers the last request's messages, so that a long conversation costs little more than its news."""

    def __init__(self) -> None:
        self._settings: Settings | None = None
        self._known: dict[tuple[int, bytes], list[Block]] = {}

    def read(self, request: Json, settings: Settings) -> Prompt:
        tools = read_tools(request.get("tools") or [], settings)
        system = read_system(request.get("system"), settings)
        blocks = self._read_messages(request["messages"], settings)
        _add_automatic_marker(request, blocks)
        _check_markers([*tools, *system, *blocks])
        check_media_totals([item for block in blocks for item in block.media], settings.model)
        _check_references(blocks, request.get("tools") or [])
        turns = [list(turn) for _, turn in groupby(blocks, attrgetter("owner"))]
        _check_turns(turns)
        prompt = Prompt(settings, tools, system, turns)
        opening = prompt.open_tool_loop() if settings.thinking["type"] == "enabled" else None
        if opening and opening[0].kind not in THINKING_KINDS:
            raise Refusal(
                f"{opening[0].path}.type: Expected `thinking` or `redacted_thinking`, but found "
                f"`{opening[0].kind}`. When `thinking` is enabled, a tool turn must start with it."
            )
        return prompt

    def _read_messages(self, messages: list[Json], settings: Settings) -> list[Block]:
        if not messages:
            raise Refusal("messages: at least one message is required")
        if len(messages) > MAX_MESSAGES:
            raise Refusal(f"messages: List should have at most {MAX_MESSAGES} items")
        known = self._known if settings == self._settings else {}
        # Unlike ==, this sees key order, and it is several times quicker than JSON.
        keys = enumerate([marshal.dumps(message, 2) for message in messages])
        self._known = {
            key: known.get(key) or read_message(messages[key[0]], key[0], settings) for key in keys
        }
        self._settings = settings
        return [block for blocks in self._known.values() for block in blocks]


def _add_automatic_marker(request: Json, blocks: list[Block]) -> None:
    if ttl := marker_ttl(request, "cache_control"):
        if blocks[-1].ttl not in (None, ttl):
            raise Refusal(f"{blocks[-1].path}.cache_control.ttl: differs from the top-level cache_control")
        blocks[-1] = replace(blocks[-1], ttl=ttl)


def _check_markers(blocks: list[Block]) -> None:
    marked = [block for block in blocks if block.ttl]
    if len(marked) > MAX_MARKERS:
        raise Refusal(
            f"A maximum of {MAX_MARKERS} blocks with cache_control may be provided. Found {len(marked)}."
        )
    for earlier, later in pairwise(marked):
        if (earlier.ttl, later.ttl) == ("5m", "1h"):
            raise Refusal(
                f"{later.path}.cache_control.ttl: a ttl='1h' cache_control block must not come after "
                "a ttl='5m' cache_control block."
            )


def _check_references(blocks: list[Block], tools: list[Json]) -> None:
    declared = {tool["name"] for tool in tools}
    for block in blocks:
        if block.kind == "tool_addition" and "definition" in block.data["tool"]:
            declared.add(block.data["tool"]["definition"].get("name"))
        for name in block.references:
            if name not in declared:
                raise Refusal(f"{block.path}: Tool reference {name!r} not found in available tools")


def _check_turns(turns: list[Turn]) -> None:
    used: set[str] = set()
    calls: dict[str, Block] = {}  # those that await a result from the client
    hosted: dict[str, Block] = {}  # and from the service
    previous = None
    for turn in turns:
        role = turn[0].owner
        if (role == "system" and previous != "user") or (previous == "system" and role != "assistant"):
            raise Refusal(
                f"{turn[0].path}: role 'system' must follow a 'user' message, "
                "and precede an 'assistant' message or end the array"
            )
        previous = role
        if role == "user":
            _check_answers(turn, calls, hosted)
        elif role == "assistant":
            for block in turn:
                if block.kind in ("tool_use", "server_tool_use"):
                    if (id := block.data["id"]) in used:
                        raise Refusal(f"{block.path}: `tool_use` ids must be unique")
                    used.add(id)
                    (calls if block.kind == "tool_use" else hosted)[id] = block
                elif hosted:
                    hosted.pop(block.data.get("tool_use_id", ""), None)
    if calls:
        raise _unanswered(calls)


def _check_answers(turn: Turn, calls: dict[str, Block], hosted: dict[str, Block]) -> None:
    for block in turn:
        if block.kind == "tool_result":
            if not calls.pop(block.data["tool_use_id"], None):
                raise Refusal(
                    f"{block.path}: unexpected `tool_use_id` found in `tool_result` blocks: "
                    f"{block.data['tool_use_id']}. Each must answer one `tool_use` in the previous message."
                )
        elif calls:
            break
        elif hosted:
            id, call = next(iter(hosted.items()))
            raise Refusal(
                f"{call.path}: tool use with id `{id}` was found without a corresponding result block"
            )
    if calls:
        raise _unanswered(calls)


def _unanswered(calls: dict[str, Block]) -> Refusal:
    return Refusal(
        f"{next(iter(calls.values())).path}: `tool_use` ids were found without `tool_result` blocks "
        f"immediately after: {', '.join(calls)}."
    )
