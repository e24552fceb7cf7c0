"""Signs what the model sends, and checks that it comes back unaltered and in its place."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from kiosk_tui.demo import shapes
from kiosk_tui.demo.blocks import THINKING_KINDS, Block
from kiosk_tui.demo.prompt import Prompt
from kiosk_tui.demo.wire import Json, Refusal, fingerprint

_MODIFIED = "`thinking` or `redacted_thinking` blocks cannot be modified."


class Place(NamedTuple):
    """Where a thinking block was made."""

    model: str
    prefix: str  # the tools, the system prompt and all earlier turns, without thinking
    predecessor: str  # the thinking block before it


@dataclass(frozen=True)
class Verified:
    blocks: list[Block]  # those of the messages that the model reads: no thinking of other models
    next_place: Place


class Notary:
    """A signature carries its own place, so it holds at another server. Other blocks are remembered."""

    def __init__(self) -> None:
        self._sent: set[str] = set()  # blocks of kinds that have no shape
        self._paused: set[str] = set()  # blocks of replies that may be resumed
        self._redacted: defaultdict[str, set[Place]] = defaultdict(set)

    def sign(self, content: list[Json], place: Place, *, paused: bool) -> None:
        """Fills in the signatures of a reply, but for those that the script has set."""
        for block in content:
            if block["type"] == "thinking" and block.get("signature") is None:
                claims = (*place, fingerprint(block["thinking"]))
                block["signature"] = ".".join((*claims, fingerprint(claims)))
            meaning = fingerprint(["assistant", block])
            if block["type"] == "redacted_thinking":
                self._redacted[meaning].add(place)
            if block["type"] in THINKING_KINDS:
                place = place._replace(predecessor=meaning)
            elif block["type"] not in shapes.BLOCKS["assistant"]:
                self._sent.add(meaning)
            if paused:
                self._paused.add(meaning)

    def verify(self, prompt: Prompt) -> Verified:
        self._check_prefill(prompt)
        model = prompt.settings.model.name
        history = hashlib.sha256("".join([block.meaning for block in prompt.tools + prompt.system]).encode())
        readable: list[Block] = []
        unhashed: list[str] = []
        prefix = predecessor = ""
        for turn in prompt.turns:
            from_model = turn[0].owner == "assistant"
            if from_model:
                history.update("".join(unhashed).encode())
                unhashed.clear()
                prefix = history.hexdigest()[:16]
            follows_thinking = False
            for block in turn:
                if block.kind not in THINKING_KINDS:
                    if from_model and block.kind not in shapes.BLOCKS["assistant"]:
                        self._check_was_sent(block)
                    unhashed.append(block.meaning)
                elif self._reads(block, Place(model, prefix, predecessor), prompt, follows_thinking):
                    predecessor, follows_thinking = block.meaning, True
                else:
                    continue
                readable.append(block)
        if prompt.turns[-1][0].owner != "assistant":  # or else the reply goes on with the same turn
            history.update("".join(unhashed).encode())
        return Verified(readable, Place(model, history.hexdigest()[:16], predecessor))

    def _check_prefill(self, prompt: Prompt) -> None:
        last = prompt.turns[-1][-1]
        resumes = last.meaning in self._paused or last.kind == "server_tool_use"
        if last.owner == "assistant" and prompt.settings.model.version >= 4.6 and not resumes:
            raise Refusal(
                "This model does not support assistant message prefill. "
                "The conversation must end with a user message."
            )

    def _check_was_sent(self, block: Block) -> None:
        if block.meaning not in self._sent:
            raise Refusal(f"{block.path}: Input tag {block.kind!r} does not match any of the expected tags")

    def _reads(self, block: Block, here: Place, prompt: Prompt, follows_thinking: bool) -> bool:
        """Whether the model takes this thinking in, or drops it silently."""
        places = self._places(block)
        if here in places:
            return True
        places = [place for place in places if place.model == here.model]
        if not places:
            return False
        if not prompt.settings.model.binds_thinking:
            if follows_thinking and all(place.predecessor != here.predecessor for place in places):
                raise Refusal(f"{block.path}: {_MODIFIED}")
            return True
        # Thinking may be removed from the start, so the first block present can have had any predecessor.
        if not here.predecessor and any(place.prefix == here.prefix for place in places):
            return True
        binding = prompt.settings.thinking.get("block_binding") or {}
        if binding.get("prefix_mismatch_behavior") == "drop_block":
            return False
        raise Refusal(
            f"{block.path}: Invalid `signature` in `thinking` block. "
            "The block is bound to a different conversation."
        )

    def _places(self, block: Block) -> Collection[Place]:
        if block.kind == "thinking":
            return [_signed_place(block.path, block.data["signature"], block.data["thinking"])]
        if block.meaning not in self._redacted:
            raise Refusal(f"{block.path}: {_MODIFIED}")
        return self._redacted[block.meaning]


@lru_cache(maxsize=4096)
def _signed_place(path: str, signature: str, text: str) -> Place:
    *claims, seal = signature.split(".")
    if seal != fingerprint(claims):
        raise Refusal(f"{path}: Invalid `signature` in `thinking` block")
    if claims[-1] != fingerprint(text):
        raise Refusal(f"{path}: {_MODIFIED}")
    return Place(*claims[:-1])
