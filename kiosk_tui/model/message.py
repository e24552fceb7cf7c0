"""Assembling a streamed message into blocks that can be sent back."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from kiosk_tui.contracts.events import Delta
from kiosk_tui.contracts.text import Json

THINKING = ("thinking", "redacted_thinking")
DISCARDED = ("refusal", "schema_enforcement_failed")

# Delta type: its field, and what the screen calls it.
_DELTAS: dict[str, tuple[str, Literal["text", "thinking", "input"] | None]] = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", None),
    "input_json_delta": ("partial_json", "input"),
}


@dataclass
class Message:
    id: str = ""
    usage: Json = field(default_factory=dict)
    stop_reason: str = ""
    stop_details: Json = field(default_factory=dict)
    complete: bool = False
    malformed: set[str] = field(default_factory=set)  # ids of calls whose input was not a JSON object
    _blocks: dict[int, Json] = field(default_factory=dict)
    _fragments: dict[int, dict[str, list[str]]] = field(default_factory=dict)

    def feed(self, event: Json) -> Delta | None:
        match event.get("type"):
            case "content_block_delta":
                return self._extend(event["index"], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = block = dict(event["content_block"])
                if block["type"] == "tool_use":
                    block.setdefault("input", {})  # llama.cpp leaves it out
                self._fragments[event["index"]] = defaultdict(list)
            case "content_block_stop":
                self._close(event["index"])
            case "message_start":
                self.id = event["message"].get("id") or ""
                self._count(event["message"])
            case "message_delta":
                self.stop_reason = event["delta"].get("stop_reason") or self.stop_reason
                self.stop_details = event["delta"].get("stop_details") or self.stop_details
                self._count(event)
            case "message_stop":
                self.complete = True
        return None

    def content(self) -> list[Json]:
        """Of a message that was cut short, only what came before its first call."""
        if self.stop_reason in DISCARDED:
            return []
        for index in list(self._fragments):
            self._close(index)
        blocks = []
        for block in self._blocks.values():
            if block["type"] == "tool_use" and not self.complete:
                break
            if block["type"] != "text" or block["text"].strip():
                blocks.append(block)
        while blocks and blocks[-1]["type"] in THINKING:
            blocks.pop()
        return blocks

    def text(self) -> str:
        return text_of(self.content())

    def _count(self, source: Json) -> None:
        usage = source.get("usage") or {}
        self.usage |= {name: value for name, value in usage.items() if value is not None}

    def _extend(self, index: int, delta: Json) -> Delta | None:
        if delta["type"] == "citations_delta":
            block = self._blocks[index]
            block["citations"] = [*(block.get("citations") or []), delta["citation"]]
        if delta["type"] not in _DELTAS:
            return None
        name, kind = _DELTAS[delta["type"]]
        self._fragments[index][name].append(delta[name])
        return Delta(index, kind, delta[name]) if kind else None

    def _close(self, index: int) -> None:
        block = self._blocks[index]
        for name, fragments in self._fragments.pop(index, {}).items():
            text = "".join(fragments)
            if name != "partial_json":
                block[name] = (block.get(name) or "") + text
            elif (input := _parse_input(text or "{}")) is not None:
                block["input"] = input
            else:
                self.malformed.add(block["id"])


def text_of(content: list[Json]) -> str:
    return "\n\n".join(block["text"] for block in content if block["type"] == "text")


def _parse_input(text: str) -> Json | None:
    try:
        # NaN and Infinity are not JSON, so they could never be sent back.
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
