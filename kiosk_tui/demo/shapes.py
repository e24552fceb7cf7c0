"""The keys and value types of each object in a request."""

from collections.abc import Collection
from dataclasses import dataclass, field
from types import UnionType
from typing import Any

from kiosk_tui.demo.wire import Json, Refusal

Betas = frozenset[str]
Keys = dict[str, type | UnionType]


@dataclass(frozen=True)
class Shape:
    required: Keys
    optional: Keys = field(default_factory=dict)  # these may also be null
    beta: dict[str, str] = field(default_factory=dict)  # key: the header that it needs

    def check(self, value: Any, path: str, betas: Betas = frozenset()) -> Json:
        if not isinstance(value, dict):
            raise Refusal(f"{path or 'body'}: Input should be a valid dictionary")
        prefix = f"{path}." if path else ""
        for key, item in value.items():
            expected = self.required.get(key) or self.optional.get(key)
            if expected is None or (key in self.beta and self.beta[key] not in betas):
                raise Refusal(f"{prefix}{key}: Extra inputs are not permitted")
            if not isinstance(item, expected) and (item is not None or key in self.required):
                raise Refusal(
                    f"{prefix}{key}: Input should be a valid {getattr(expected, '__name__', expected)}"
                )
        for key in self.required:
            if key not in value:
                raise Refusal(f"{prefix}{key}: Field required")
        return value


def check_choice(value: Any, choices: Collection[str], path: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise Refusal(f"{path}: Input should be {' or '.join(map(repr, choices))}")
    return value


def tag(value: Any, path: str, key: str = "type") -> str:
    """The field that tells which shape an object has."""
    if not isinstance(value, dict) or not isinstance(found := value.get(key), str):
        raise Refusal(f"{path}.{key}: Field required")
    return found


def check_variant(value: Any, shapes: dict[str, Shape], path: str, betas: Betas = frozenset()) -> Json:
    return shapes[check_choice(tag(value, path), shapes, f"{path}.type")].check(value, path, betas)


def _typed(required: Keys | None = None, **optional: type | UnionType) -> Shape:
    return Shape({"type": str, **(required or {})}, optional)


def _cacheable(required: Keys, **optional: type | UnionType) -> Shape:
    return _typed(required, cache_control=dict, **optional)


COUNT_REQUEST = Shape(
    {"model": str, "messages": list},
    {
        "system": str | list,
        "tools": list,
        "tool_choice": dict,
        "thinking": dict,
        "output_config": dict,
        "cache_control": dict,
        "speed": str,
        "context_management": dict,
        "compaction": dict,
    },
    {"context_management": "context-management-2025-06-27", "compaction": "compact-2026-09-04"},
)
REQUEST = Shape(
    COUNT_REQUEST.required | {"max_tokens": int},
    COUNT_REQUEST.optional
    | {
        "stream": bool,
        "stop_sequences": list,
        "metadata": dict,
        "diagnostics": dict,
        "service_tier": str,
        "inference_geo": str,
        "container": str | dict,
    },
    COUNT_REQUEST.beta,
)
OUTPUT_CONFIG = Shape({}, {"effort": str, "format": dict})
OPTIONS = {
    "output_config": OUTPUT_CONFIG,
    "metadata": Shape({}, {"user_id": str}),
    "diagnostics": Shape({}, {"previous_message_id": str}),
}
THINKING = {
    "adaptive": Shape(
        {"type": str},
        {"display": str, "block_binding": dict},
        {"block_binding": "thinking-binding-controls-2026-08-01"},
    ),
    "enabled": _typed({"budget_tokens": int}, display=str),
    "disabled": _typed(),
    "between_tools": _typed(),
}
TOOL_CHOICES = {
    "auto": _typed(disable_parallel_tool_use=bool),
    "any": _typed(disable_parallel_tool_use=bool),
    "tool": _typed({"name": str}, disable_parallel_tool_use=bool),
    "none": _typed(),
}
MARKERS = {"ephemeral": _typed(ttl=str)}

_ANY_TOOL: Keys = {"cache_control": dict, "defer_loading": bool, "strict": bool, "allowed_callers": list}
_WEB_TOOL = _ANY_TOOL | {"max_uses": int, "allowed_domains": list, "blocked_domains": list}
_SEARCH = _typed({"name": str}, **_WEB_TOOL, user_location=dict)
_FETCH = _typed({"name": str}, **_WEB_TOOL, max_content_tokens=int, citations=dict)
TOOLS = {
    "custom": Shape(
        {"name": str, "input_schema": dict},
        _ANY_TOOL | {"type": str, "description": str, "eager_input_streaming": bool, "input_examples": list},
    ),
    **{f"web_search_{date}": _SEARCH for date in (20250305, 20260209, 20260318)},
    **{f"web_fetch_{date}": _FETCH for date in (20250910, 20260209, 20260309, 20260318)},
    **{f"tool_search_tool_{way}_20251119": _typed({"name": str}, **_ANY_TOOL) for way in ("regex", "bm25")},
}

_MESSAGE = Shape({"role": str, "content": str | list})
MESSAGES = {
    "user": _MESSAGE,
    "assistant": _MESSAGE,
    "system": Shape(
        _MESSAGE.required,
        {"clear_at": str, "output_config": dict},
        {
            "clear_at": "mid-conversation-system-clear-at-2026-08-21",
            "output_config": "mid-conversation-output-config-2026-07-01",
        },
    ),
}

TEXT = {"text": _cacheable({"text": str}, citations=list)}
_INPUT = TEXT | {
    "image": _cacheable({"source": dict}),
    "document": _cacheable({"source": dict}, title=str, context=str, citations=dict),
    "search_result": _cacheable({"source": str, "title": str, "content": list}, citations=dict),
}
_CALL = _cacheable({"id": str, "name": str, "input": dict}, caller=dict)
_HOSTED_RESULT = _cacheable({"tool_use_id": str, "content": list | dict}, caller=dict)
_TOOL_CHANGE = Shape(
    {"type": str, "tool": dict}, {"cache_control": dict}, {"tool": "mid-conversation-tool-changes-2026-07-01"}
)
RESULT_PARTS = _INPUT | {"tool_reference": _cacheable({"tool_name": str})}
BLOCKS = {
    "user": _INPUT | {"tool_result": _cacheable({"tool_use_id": str}, content=str | list, is_error=bool)},
    "assistant": TEXT
    | {
        "thinking": _typed({"thinking": str, "signature": str}),
        "redacted_thinking": _typed({"data": str}),
        "tool_use": _CALL,
        "server_tool_use": _CALL,
        "web_search_tool_result": _HOSTED_RESULT,
        "web_fetch_tool_result": _HOSTED_RESULT,
        "tool_search_tool_result": _HOSTED_RESULT,
    },
    "system": TEXT | {"tool_addition": _TOOL_CHANGE, "tool_removal": _TOOL_CHANGE},
}
CHANGED_TOOLS = {
    "tool_reference": _typed({"name": str}),
    "tool_definition": Shape(
        {"type": str, "definition": dict}, beta={"definition": "inline-tools-2026-09-15"}
    ),
}

_INLINE = _typed({"media_type": str, "data": str})
_SOURCES = {"base64": _INLINE, "url": _typed({"url": str}), "file": _typed({"file_id": str})}
SOURCES = {
    "image": _SOURCES,
    "document": _SOURCES | {"text": _INLINE, "content": _typed({"content": str | list})},
}
