"""Signs what the model sends, and checks that it comes back unaltered and in its place."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from kiosk_tui.demo import shapes
from kiosk_tui.demo.blocks import THINKING_KINDS, Block
from kiosk_tui.demo.settings import Settings
from kiosk_tui.demo.wire import Json, Refusal, fingerprint

_MODIFIED = "`thinking` or `redacted_thinking` blocks cannot be modified."


class Place(NamedTuple):
    """Where a thinking block was made."""

    model: str
    prefix: str
    predecessor: str


@dataclass(frozen=True, slots=True)
class Binding:
    """What the next thinking block is bound to, as fingerprints."""

    history: str = ""  # of every block so far but thinking
    prefix: str = ""  # the same, up to the start of the model's turn
    predecessor: str = ""  # of the last thinking block
    thought_this_turn: bool = False

    def place(self, settings: Settings) -> Place:
        return Place(settings.model.name, self.prefix, self.predecessor)


class Notary:
    """A signature carries its own place, so it holds at another server. Other blocks are remembered."""

    def __init__(self) -> None:
        self._sent: set[str] = set()  # blocks of kinds that have no shape
        self._paused: set[str] = set()  # blocks of replies that may be resumed
        self._redacted: defaultdict[str, set[Place]] = defaultdict(set)

    def sign(self, content: list[Json], place: Place, *, paused: bool) -> None:
        """Fills in the signatures of a reply, but for those that the script has set."""
        for block in content:
            if block["type"] == "thinking" and "signature" not in block:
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

    def paused_at(self, block: Block) -> bool:
        return block.meaning in self._paused or block.kind == "server_tool_use"

    def verify(self, block: Block, binding: Binding, settings: Settings) -> Binding | None:
        """The binding after this block, or None if the model drops the block silently."""
        if block.kind in THINKING_KINDS:
            read = self._is_read(block, binding, settings)
            return replace(binding, predecessor=block.meaning, thought_this_turn=True) if read else None
        history = fingerprint(binding.history + block.meaning)
        if block.owner != "assistant":
            return Binding(history, history, binding.predecessor)
        if block.kind not in shapes.BLOCKS["assistant"] and block.meaning not in self._sent:
            raise Refusal(f"{block.path}: Input tag {block.kind!r} does not match any of the expected tags")
        return replace(binding, history=history)

    def _is_read(self, block: Block, binding: Binding, settings: Settings) -> bool:
        here = binding.place(settings)
        places = [place for place in self._places(block) if place.model == here.model]
        if not places:
            return False
        if not settings.model.binds_thinking:
            if binding.thought_this_turn and all(place.predecessor != here.predecessor for place in places):
                raise Refusal(f"{block.path}: {_MODIFIED}")
            return True
        # Thinking may be removed from the start, so the first block present can have had any predecessor.
        if here in places or (not here.predecessor and any(place.prefix == here.prefix for place in places)):
            return True
        if (settings.thinking.get("block_binding") or {}).get("prefix_mismatch_behavior") == "drop_block":
            return False
        raise Refusal(
            f"{block.path}: Invalid `signature` in `thinking` block. "
            "The block is bound to a different conversation."
        )

    def _places(self, block: Block) -> Collection[Place]:
        if block.kind == "redacted_thinking":
            if block.meaning not in self._redacted:
                raise Refusal(f"{block.path}: {_MODIFIED}")
            return self._redacted[block.meaning]
        *claims, seal = block.data["signature"].split(".")
        if seal != fingerprint(claims):
            raise Refusal(f"{block.path}: Invalid `signature` in `thinking` block")
        if claims[-1] != fingerprint(block.data["thinking"]):
            raise Refusal(f"{block.path}: {_MODIFIED}")
        return [Place(*claims[:-1])]
