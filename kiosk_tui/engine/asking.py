"""Sending the window to the model, and getting what it cost and said into the journal."""

import asyncio
import contextlib
import os
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from kiosk_tui.context import prices
from kiosk_tui.context.items import Item, estimate, make_item
from kiosk_tui.context.repairs import without_newest_media
from kiosk_tui.context.request import Joiner, markers
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Delta, Event
from kiosk_tui.contracts.records import Rebuild, Reply, Sent, Spend
from kiosk_tui.contracts.text import Json, text_block, to_json
from kiosk_tui.engine.allowance import Allowance
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.model.catalogue import EFFORT_BETA, Model, find_model
from kiosk_tui.model.client import Client, Request
from kiosk_tui.model.failures import RequestFailed
from kiosk_tui.model.message import Message

MAX_REPAIRS = 4
TTLS = {"5m": 300, "1h": 3600}


@dataclass
class Asker:
    conversation: Conversation
    client: Client
    allowance: Allowance
    model: Model
    effort: str
    fast: bool = False
    cache_ttl: str | None = None  # a key of TTLS; without one, an hour once the cache has expired
    _partial: Message = field(default_factory=Message)
    _joiner: Joiner = field(default_factory=Joiner)
    _started: float = 0

    @property
    def ttl(self) -> int:
        return TTLS.get(self.cache_ttl or "") or TTLS["1h" if self.conversation.ledger.has_expired else "5m"]

    def next_prompt(self, intact: int | None = None, change: int = 0) -> Tokens:
        """How the next request would be billed, if only `intact` of the window's items stay as they are."""
        window = self.conversation.window
        cached = (
            len(window.prefix) + window.cached
            if window.prefix_cached and self.conversation.ledger.warm_for
            else 0
        )
        read = sum(item.tokens for item in list(window)[: cached if intact is None else min(cached, intact)])
        written = max(0, window.used + change - read)
        return Tokens(read=read, **{"written_1h" if self.ttl > 300 else "written_5m": written})

    def price(self, tokens: Tokens) -> float | None:
        return prices.cost(self.model.id, tokens, self.fast) if self.conversation.ledger.priced else None

    async def ask(self) -> tuple[Message, Reply]:
        """Send the window. If the API refuses something in it that Kiosk can mend, mend it and send again."""
        repairs = 0
        while True:
            try:
                async with self._parameters() as parameters:
                    return await self._send(parameters)
            except RequestFailed as failure:
                repairs += 1
                if repairs > MAX_REPAIRS or not (rebuild := self._repair(failure)):
                    raise
                self.conversation.record(rebuild)

    async def _send(self, parameters: Json) -> tuple[Message, Reply]:
        window = self.conversation.window
        self.conversation.record(Sent())
        request = self._request("main", parameters, window.items, markers(window))
        self._begin()
        try:
            message = await self.client.send(request, self.conversation.emit, self._begin)
            return message, self._keep(message)
        except asyncio.CancelledError:
            if self._partial.usage:  # it was paid for, and the user has read some of it
                self._partial.stop_reason, self._partial.complete = "interrupted", False
                self._keep(self._partial)
            raise

    async def aside(
        self, purpose: str, text: str, items: Sequence[Item] | None = None, quiet: bool = False
    ) -> Message:
        """Ask for text after the window, which is read from the cache and left as it is, or after `items`."""
        window = self.conversation.window

        def emit(event: Event) -> None:
            if not quiet and not isinstance(event, Delta):
                self.conversation.emit(event)

        # Forbidding tools costs the cache, so it is kept for a model that calls one after all.
        for forbid in ({}, {"tool_choice": {"type": "none"}}):
            async with self._parameters() as parameters:
                question, started = make_item("0", "prompt", "", "", text_block(text)), time.monotonic()
                history = [*(window.items if items is None else items), question]
                marked = markers(window, to_the_end=False)
                if purpose == "compaction" and not self.conversation.ledger.warm_for:
                    marked &= set(window.prefix)  # a cache write costs extra, and this history is about to go
                request = self._request(purpose, parameters | forbid, history, marked)
                message = await self.client.send(request, emit)
                self._record(Spend(**self._spent(message, started), purpose=purpose))
            if message.stop_reason != "tool_use":
                break
        if not message.text().strip():
            raise KioskError(f"The model gave no answer ({message.stop_reason}). Try again.")
        return message

    async def consult(self, text: str, name: str | None) -> str:
        """One question with no history, for a prompt hook."""
        return (
            await self.apart("hooks", {"messages": [{"role": "user", "content": [text_block(text)]}]}, name)
        ).text()

    async def apart(self, purpose: str, fields: Json, name: str | None = None) -> Message:
        """A request that shares nothing with the window, by default to the small model."""
        model = find_model(name or "haiku") if self.model.is_claude else self.model
        parameters, started = model.parameters("low", fast=False), time.monotonic()
        prompt = Tokens(input=estimate(str(fields)))
        async with self.allowance.output_tokens(model.id, False, lambda: prompt, 4000) as most:
            request = Request(to_json(parameters | {"max_tokens": most} | fields), [], purpose)
            message = await self.client.send(request, lambda _: None)
            seconds = time.monotonic() - started
            self._record(Spend(model=model.id, usage=message.usage, seconds=seconds, purpose=purpose))
        return message

    @contextlib.asynccontextmanager
    async def _parameters(self) -> AsyncIterator[Json]:
        model, fast = self.model, self.fast
        async with self.allowance.output_tokens(model.id, fast, self.next_prompt, model.max_tokens) as most:
            yield model.parameters(self.conversation.window.effort, fast) | {"max_tokens": most}

    def _request(self, purpose: str, parameters: Json, items: list[Item], marked: set[Item]) -> Request:
        window = self.conversation.window
        betas = [EFFORT_BETA * window.has_efforts, self.model.fast_beta * self.fast]
        return Request(
            self._joiner.join(parameters, self._deferred() + window.prefix, items, marked, self.ttl),
            list(filter(None, betas)),
            purpose,
        )

    def _deferred(self) -> list[Item]:
        """Declared only once a search has found them. The API keeps them out of the cached prefix."""
        window = self.conversation.window
        if not (window.loaded and self.client.endpoint.anthropic):
            return []
        declared = {item.label for item in window.prefix if item.data}
        flags = {"defer_loading": True, "eager_input_streaming": True}  # or a long input looks like silence
        tools = (tool | flags for name, tool in window.loaded.items() if name not in declared)
        return [make_item("0", "tool", "", "", tool) for tool in tools]

    def _begin(self) -> Message:
        self._partial, self._started = Message(), time.monotonic()
        return self._partial

    def _repair(self, failure: RequestFailed) -> Rebuild | None:
        window = self.conversation.window
        if failure.kind == "thinking" and any(item.kind == "thinking" for item in window.items):
            return Rebuild(reason="the API refused earlier thinking", strip_thinking=True)
        return without_newest_media(window, str(failure)) if failure.kind == "media" else None

    def _spent(self, message: Message, started: float) -> Json:
        origins: Counter[str] = Counter()
        for item in self.conversation.window.attributed:
            origins[item.origin] += item.tokens
        seconds = round(time.monotonic() - started, 3)
        return {
            "model": self.model.id,
            "usage": message.usage,
            "seconds": seconds,
            "ttl": self.ttl,
            "origins": origins,
        }

    def _record(self, spend: Spend) -> None:
        self.allowance.charge(spend)
        self.conversation.record(spend)

    def _keep(self, message: Message) -> Reply:
        content = message.content()
        self._mend_call_ids(message, [block for block in content if block["type"] == "tool_use"])
        spent = self._spent(message, self._started)
        self._record(reply := Reply(**spent, id=message.id, content=content, stop_reason=message.stop_reason))
        return reply

    def _mend_call_ids(self, message: Message, calls: list[Json]) -> None:
        """Compatible servers repeat ids, or use characters that the API refuses."""
        taken = self.conversation.call_ids
        for call in calls:
            if (old := call["id"]) in taken or not re.fullmatch(r"[\w-]+", old, re.ASCII):
                call["id"] = f"call_{os.urandom(8).hex()}"
                if old in message.malformed:
                    message.malformed.add(call["id"])
            taken.add(call["id"])
