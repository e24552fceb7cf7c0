"""The rules for a request's tool definitions."""

import re
from collections.abc import Iterator
from typing import Any

from kiosk_tui.demo import shapes
from kiosk_tui.demo.blocks import Block, measure
from kiosk_tui.demo.settings import Settings
from kiosk_tui.demo.wire import Json, Refusal

MAX_DEFERRED = 10_000

_NAME = re.compile("[a-zA-Z0-9_-]{1,128}")


def read_tools(tools: list[Any], settings: Settings) -> list[Block]:
    """The tools that are part of the prompt: all but the deferred."""
    for index, tool in enumerate(tools):
        _check_tool(tool, f"tools.{index}", settings)
    names = {tool["name"] for tool in tools}
    if len(names) < len(tools):
        raise Refusal("tools: Tool names must be unique.")
    if (chosen := settings.tool_choice.get("name")) and chosen not in names:
        raise Refusal(f"tool_choice: Tool {chosen!r} not found in provided tools")
    limit = 256 if settings.model.version >= 5.6 else 20
    if sum(bool(tool.get("strict")) for tool in tools) > limit:
        raise Refusal(f"tools: Too many strict tools. The maximum is {limit}.")
    loaded = [
        measure(tool, f"tools.{index}", "tools", settings)
        for index, tool in enumerate(tools)
        if not tool.get("defer_loading")
    ]
    if tools and not loaded:
        raise Refusal("tools: At least one tool must have defer_loading=false.")
    if len(tools) - len(loaded) > MAX_DEFERRED:
        raise Refusal(f"tools: Too many deferred tools. The maximum is {MAX_DEFERRED}.")
    return loaded


def _check_tool(tool: Any, path: str, settings: Settings) -> None:
    kind = tool.get("type") if isinstance(tool, dict) else None
    shapes.TOOLS[shapes.check_choice(kind or "custom", shapes.TOOLS, f"{path}.type")].check(tool, path)
    if not _NAME.fullmatch(tool["name"]):
        raise Refusal(f"{path}.name: String should match pattern '^{_NAME.pattern}$'")
    if tool.get("defer_loading") and tool.get("cache_control"):
        raise Refusal(f"{path}: a tool cannot have both defer_loading=true and cache_control")
    if (schema := tool.get("input_schema")) is None:
        _check_hosted(tool, path)
        return
    if schema.keys() & {"oneOf", "allOf", "anyOf"}:
        raise Refusal(f"{path}.input_schema: does not support oneOf, allOf, or anyOf at the top level")
    shapes.check_choice(schema.get("type"), ["object"], f"{path}.input_schema.type")
    for part in _subschemas(schema) if tool.get("strict") else ():
        if part.get("type") == "object" and part.get("additionalProperties") is not False:
            raise Refusal(
                f"{path}: For 'object' type, 'additionalProperties' must be explicitly set to false"
            )
        if "nullable" in part and settings.model.version >= 5.6:
            raise Refusal(f"{path}: the schema keyword 'nullable' is not supported")


def _check_hosted(tool: Json, path: str) -> None:
    shapes.check_choice(tool["name"], [tool["type"].rpartition("_")[0]], f"{path}.name")
    if tool.get("allowed_domains") is not None and tool.get("blocked_domains") is not None:
        raise Refusal(f"{path}: allowed_domains and blocked_domains cannot be used together")
    if tool.get("max_uses") is not None and tool["max_uses"] < 1:
        raise Refusal(f"{path}.max_uses: Input should be greater than 0")


def _subschemas(schema: Any) -> Iterator[Json]:
    if isinstance(schema, list):
        for item in schema:
            yield from _subschemas(item)
    elif isinstance(schema, dict):
        yield schema
        for key, value in schema.items():
            if key in ("properties", "$defs") and isinstance(value, dict):
                yield from _subschemas(list(value.values()))
            elif key in ("items", "anyOf", "allOf"):
                yield from _subschemas(value)
