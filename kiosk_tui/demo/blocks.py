"""One block of a prompt: what can be checked and measured without its neighbours."""

import re
from dataclasses import dataclass
from typing import Any

from kiosk_tui.demo import shapes
from kiosk_tui.demo.media import Media, read_media
from kiosk_tui.demo.settings import Settings
from kiosk_tui.demo.shapes import check_choice, check_variant
from kiosk_tui.demo.wire import Json, Refusal, encode, fingerprint, tokens

THINKING_KINDS = ("thinking", "redacted_thinking")
TTL_SECONDS = {"5m": 300, "1h": 3600}

_CALL_ID = re.compile("[a-zA-Z0-9_-]+")


@dataclass(frozen=True, slots=True)
class Block:
    path: str  # as errors name it: messages.3.content.0
    owner: str  # "tools", or a role
    kind: str
    data: Json  # without its marker
    ttl: str | None  # of its cache marker
    tokens: int
    meaning: str  # a fingerprint that ignores key order, as signatures do
    spelling: str  # one that sees it in a call's input and a tool's schema, as the cache does
    media: tuple[Media, ...]
    references: tuple[str, ...]  # the tools that it loads or switches

    @property
    def section(self) -> str:
        """One of tools, system and messages."""
        return self.path.partition(".")[0]


def as_blocks(content: str | list[Any] | None) -> list[Any]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def unmarked(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_control"}


def marker_ttl(holder: Json, path: str) -> str | None:
    if holder.get("cache_control") is None:
        return None
    marker = check_variant(holder["cache_control"], shapes.MARKERS, path)
    return check_choice(marker.get("ttl") or "5m", TTL_SECONDS, f"{path}.ttl")


def measure(data: Json, path: str, owner: str, settings: Settings) -> Block:
    """For a block whose shape has been checked."""
    ttl = marker_ttl(data, f"{path}.cache_control")
    data = unmarked(data)
    kind = data.get("type") or "custom"
    parts = as_blocks(data.get("content")) if kind == "tool_result" else [data]
    size, media = tokens(data), []
    for index, part in enumerate(parts):
        where = path if part is data else f"{path}.content.{index}"
        if part.get("type") in shapes.SOURCES and (found := read_media(part, where, settings.model)):
            media.append(found)
            size += found.tokens - tokens(part)
    references = [part["tool_name"] for part in parts if part.get("type") == "tool_reference"]
    if owner == "system" and "name" in data.get("tool", ()):
        references.append(data["tool"]["name"])
    meaning = fingerprint([owner, data])
    ordered = data.get("input") or data.get("input_schema")
    spelling = fingerprint([meaning, encode(ordered).decode()]) if ordered else meaning
    return Block(path, owner, kind, data, ttl, size, meaning, spelling, tuple(media), tuple(references))


def read_system(system: str | list[Any] | None, settings: Settings) -> list[Block]:
    blocks = []
    for index, data in enumerate(as_blocks(system)):
        path = f"system.{index}"
        _check_text(check_variant(data, shapes.TEXT, path), path, "system")
        blocks.append(measure(data, path, "system", settings))
    return blocks


def read_message(message: Any, index: int, settings: Settings) -> list[Block]:
    path = f"messages.{index}"
    role = check_choice(shapes.tag(message, path, "role"), shapes.MESSAGES, f"{path}.role")
    shapes.MESSAGES[role].check(message, path, settings.betas)
    blocks = [
        _read_block(data, f"{path}.content.{position}", role, settings)
        for position, data in enumerate(as_blocks(message["content"]))
    ]
    if role == "system":
        _check_system_message(message, blocks, index, settings)
    if not blocks and not message.get("output_config"):
        raise Refusal(f"{path}: all messages must have non-empty content")
    if blocks and blocks[-1].kind in THINKING_KINDS:
        raise Refusal(f"{path}: The final block in an assistant message cannot be `thinking`.")
    return blocks


def _read_block(data: Any, path: str, role: str, settings: Settings) -> Block:
    kind = shapes.tag(data, path)
    # A kind that the server has no shape for is the model's own: `Notary.verify` knows which it sent.
    if role != "assistant" or any(kind in known for known in (*shapes.BLOCKS.values(), shapes.RESULT_PARTS)):
        check_variant(data, shapes.BLOCKS[role], path, settings.betas)
    if kind == "text":
        _check_text(data, path, role)
    elif kind == "tool_result":
        _check_result(data, path)
    elif kind == "tool_use" and not _CALL_ID.fullmatch(data["id"]):
        raise Refusal(f"{path}.tool_use.id: String should match pattern '^{_CALL_ID.pattern}$'")
    elif kind == "web_search_tool_result" and isinstance(data["content"], list):
        if not all(isinstance(hit, dict) and hit.get("encrypted_content") for hit in data["content"]):
            raise Refusal(f"{path}.content: encrypted_content: Field required")
    elif role == "system":
        check_variant(data["tool"], shapes.CHANGED_TOOLS, f"{path}.tool", settings.betas)
    return measure(data, path, role, settings)


def _check_text(data: Json, path: str, role: str) -> None:
    if not data["text"]:
        raise Refusal(f"{path}: text content blocks must be non-empty")
    if data["text"].isspace():
        raise Refusal(f"{path}: text content blocks must contain non-whitespace text")
    if role != "assistant" and data.get("citations") is not None:
        raise Refusal(f"{path}.text.citations: Extra inputs are not permitted")


def _check_result(data: Json, path: str) -> None:
    content = data.get("content")
    if data.get("is_error") and not content:
        raise Refusal(f"{path}.tool_result: content cannot be empty if `is_error` is true")
    if not isinstance(content, list):
        return
    for index, part in enumerate(content):
        where = f"{path}.content.{index}"
        if check_variant(part, shapes.RESULT_PARTS, where)["type"] == "text":
            _check_text(part, where, "user")
        if part.get("cache_control"):
            raise Refusal(f"{where}: cache_control may not be specified within `tool_result.content`")
    kinds = {part["type"] for part in content}
    if data.get("is_error") and kinds != {"text"}:
        raise Refusal(f"{path}.tool_result: all content must be type `text` if `is_error` is true")
    if "tool_reference" in kinds and len(kinds) > 1:
        raise Refusal(f"{path}.tool_result: `tool_reference` blocks cannot be mixed with other content")


def _check_system_message(message: Json, blocks: list[Block], index: int, settings: Settings) -> None:
    path = f"messages.{index}"
    if not settings.model.system_role:
        raise Refusal(f"{path}: role 'system' is not supported on this model")
    if index == 0:
        raise Refusal(f"{path}: role 'system' cannot be first: use the top-level `system` parameter")
    if message.get("clear_at"):
        check_choice(message["clear_at"], ["next_user_message"], f"{path}.clear_at")
        if any(block.kind != "text" or block.ttl for block in blocks):
            raise Refusal(f"{path}: a message with `clear_at` may hold only text, without cache_control")
    if config := message.get("output_config"):
        if not settings.model.message_effort:
            raise Refusal(f"{path}.output_config: per-message effort is not supported on this model")
        shapes.OUTPUT_CONFIG.check(config, f"{path}.output_config")
        check_choice(config.get("effort"), settings.model.efforts, f"{path}.output_config.effort")
