"""The pieces of a window, and which of them each record stands for."""

import base64
import json
import math
import struct
from dataclasses import dataclass, replace
from typing import Literal

from kiosk_tui.contracts.records import (
    Attachment,
    Compaction,
    Instruction,
    ModelChoice,
    Note,
    Prefix,
    Prompt,
    Rebuild,
    Record,
    Reply,
    Result,
)
from kiosk_tui.contracts.text import Json, shorten, text_block, to_json
from kiosk_tui.model.message import THINKING

BYTES_PER_TOKEN = 2.5
RESULT_OF = "a call's result: "
TOKENS_PER_PDF_PAGE = 2500

Layer = Literal["system", "tools", "project", "results", "conversation"]
Kind = Literal[
    "system", "tool", "instruction", "note", "prompt", "text", "thinking", "call", "result",
    "summary", "kept", "file", "effort",
]  # fmt: skip

LAYER_NAMES: dict[Layer, str] = {
    "system": "system prompt",
    "tools": "tools",
    "project": "project",
    "results": "files and output",
    "conversation": "conversation",
}
_PLACES: dict[Kind, tuple[Layer, str]] = {
    "system": ("system", "system"),
    "tool": ("tools", "tools"),
    "instruction": ("project", "user"),
    "note": ("project", "user"),
    "prompt": ("conversation", "user"),
    "text": ("conversation", "assistant"),
    "thinking": ("conversation", "assistant"),
    "call": ("conversation", "assistant"),
    "result": ("results", "user"),
    "summary": ("conversation", "user"),
    "kept": ("conversation", "user"),
    "file": ("results", "user"),
    "effort": ("conversation", "effort"),  # a whole message, not a block
}


@dataclass(slots=True, eq=False)
class Item:
    """One block of the request."""

    id: str  # its record's number, then its index there if the record makes several
    kind: Kind
    layer: Layer
    role: str
    label: str
    why: str
    key: str  # a call's id, an instruction file's path or a note's topic
    data: bytes
    tokens: int
    media: int = 0  # images and documents in it
    exact: bool = False  # the tokens are its share of a count by the API, not an estimate
    answered: bool = False  # the model has seen it, so only a rebuild may change it
    state: Literal["", "cleared", "dropped", "edited"] = ""
    pinned: bool = False
    lasting: bool = False  # a note that a compaction carries across
    origin: str = ""

    @property
    def n(self) -> int:
        return int(self.id.partition(".")[0])

    @property
    def text(self) -> str:
        return readable(self.block) if self.data else "(left out of the request)"

    @property
    def block(self) -> Json:
        return dict(json.loads(self.data))


def make_item(id: str, kind: Kind, label: str, why: str, block: Json, key: str = "") -> Item:
    data = to_json(block)
    parts = block["content"] if kind == "result" else [block]
    media = [part for part in parts if part.get("type") in ("image", "document")]
    size, tokens = len(data), 0
    for part in media:
        size, tokens = size - len(part["source"]["data"]), tokens + _media_tokens(part)
    tokens += math.ceil(size / BYTES_PER_TOKEN)
    return Item(id, kind, *_PLACES[kind], label, why, key, data, tokens, len(media))


def stand_in(item: Item, line: str) -> Item:
    """The same block of the request, holding only `line`."""
    if item.kind == "tool":
        return replace(item, data=b"", tokens=0)
    holders: dict[Kind, Json] = {"result": {"content": [text_block(line)]}, "call": {"input": {"note": line}}}
    block = item.block | holders[item.kind] if item.kind in holders else text_block(line)
    return replace(
        make_item(item.id, item.kind, item.label, item.why, block, item.key), answered=item.answered
    )


def result_block(call_id: str, content: list[Json], failed: bool = False) -> Json:
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
    return block | {"is_error": True} if failed else block


def items_of(record: Record) -> list[Item]:
    id = str(record.n)
    match record:
        case Reply():
            return [_reply_item(f"{id}.{index}", block) for index, block in enumerate(record.content)]
        case Result():
            block = result_block(record.call_id, record.content, record.status != "ok")
            label = f"{record.tool} {record.target}"
            item = make_item(id, "result", label, f"{RESULT_OF}{record.summary}", block, record.call_id)
            item.origin = record.origin
            if record.loads:  # the API expands references
                item.tokens += sum(len(to_json(tool)) for tool in record.loads) * 2 // 5
            return [item]
        case Prompt():
            return [make_item(id, "prompt", opening(record.text), "you wrote it", text_block(record.text))]
        case Attachment():
            return [
                make_item(f"{id}.{index}", "file", record.label, "mentioned with @", block)
                for index, block in enumerate(record.content)
            ]
        case Note():
            block = text_block(record.text)
            item = make_item(id, "note", record.topic, "news from Kiosk", block, record.topic)
            item.lasting, item.origin = record.lasting, record.origin
            return [item]
        case Instruction() if record.sent:
            return [_instruction_item(id, record)]
        case Rebuild() | Compaction():
            files = [Instruction(**fields) for fields in record.instructions or []]
            parts = record.parts if isinstance(record, Compaction) else []
            items = [_instruction_item(f"{id}.{index}", file) for index, file in enumerate(files)]
            items += [_carried_item(f"{id}.{index}", part) for index, part in enumerate(parts, len(files))]
            return items
        case ModelChoice() if record.inline:
            message = {"role": "system", "content": [], "output_config": {"effort": record.effort}}
            return [make_item(id, "effort", f"Effort: {record.effort}", "you changed it", message, "effort")]
        case Prefix():
            return _prefix_items(record)
    return []


def estimate(text: str) -> int:
    return math.ceil(len(text) / BYTES_PER_TOKEN)


def opening(text: str, length: int = 80) -> str:
    return shorten(" ".join(text[: 4 * length].split()), length)


def readable(block: Json) -> str:
    """A block's exact text, for a person or for the model to read again."""
    match block.get("type"):
        case "text":
            return str(block["text"])
        case "thinking":
            return block.get("thinking") or "(the model's thinking, encrypted)"
        case "tool_result":
            return "\n".join(map(readable, block["content"]))
        case "tool_reference":
            return f"[the definition of {block['tool_name']}]"
        case "tool_use":
            return f"{block['name']} {json.dumps(block['input'], ensure_ascii=False, indent=2)}"
        case "image" | "document":
            return f"[{block['source']['media_type']}, {len(block['source']['data']) * 3 // 4:,} bytes]"
    return json.dumps(block, ensure_ascii=False, indent=2)


def readable_input(input: Json) -> str:
    """A call's input, with its text as it was written."""
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in input.items()
    )


def _prefix_items(record: Prefix) -> list[Item]:
    parts: list[tuple[Kind, str, str, Json]] = [
        ("tool", tool["name"], "a tool's definition", tool) for tool in record.tools
    ]
    parts.append(("system", "System prompt", "how Kiosk works", text_block(record.system)))
    if record.appended.strip():
        parts.append(("system", "Appended prompt", "--append-system-prompt", text_block(record.appended)))
    return [make_item(f"{record.n}.{index}", *part) for index, part in enumerate(parts)]


def _instruction_item(id: str, file: Instruction) -> Item:
    label = file.label if file.change == "loaded" else f"{file.label} ({file.change})"
    return make_item(id, "instruction", label, file.why, text_block(file.sent), file.path)


def carried(
    kind: Kind, label: str, why: str, block: Json, key: str = "", pinned: bool = False, origin: str = ""
) -> Json:
    """An item as a compaction stores it."""
    named = {"kind": kind, "label": label, "why": why}
    return {**named, "block": block, "key": key, "pinned": pinned, "origin": origin}


def _carried_item(id: str, part: Json) -> Item:
    item = make_item(id, part["kind"], part["label"], part["why"], part["block"], part["key"])
    item.origin = part["origin"]
    item.pinned, item.lasting = part["pinned"], part["kind"] == "note" and bool(part["key"])
    return item


def _reply_item(id: str, block: Json) -> Item:
    if block["type"] in THINKING:
        label = f"Thinking: {opening(block.get('thinking') or 'encrypted')}"
        return make_item(id, "thinking", label, "the model's reasoning", block)
    if block["type"] == "tool_use":
        return make_item(id, "call", f"{block['name']} call", "the model's call", block, block["id"])
    label = opening((block.get("text") or block["type"]).lstrip("# "))
    return make_item(id, "text", label, "the model wrote it", block)


def _media_tokens(block: Json) -> int:
    data = block["source"]["data"]
    if block["type"] == "document":
        return TOKENS_PER_PDF_PAGE * max(1, base64.b64decode(data).count(b"/MediaBox"))
    if block["source"]["media_type"] == "image/png":
        width, height = struct.unpack(">II", base64.b64decode(data[:32])[16:24])
        return int(math.ceil(width / 28) * math.ceil(height / 28))
    return 2000
