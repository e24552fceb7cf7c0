"""What a server offers, in a form that the API accepts."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, shorten, to_json

MAX_NAME = 64
MAX_TEXT = 2_048  # characters of a description, or of a server's instructions
MAX_SCHEMA = 200_000  # bytes

_PARAMETER = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_WORD = re.compile(r"""\s*(?:"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+))""")


@dataclass(frozen=True)
class RemoteTool:
    name: str
    description: str
    schema: Json
    always_load: bool


@dataclass(frozen=True)
class Prompt:
    name: str
    command: str  # what follows the slash
    description: str
    arguments: dict[str, bool]  # name: whether it is required

    @property
    def hint(self) -> str:
        return " ".join(f"<{name}>" if required else f"[{name}]" for name, required in self.arguments.items())

    def bind(self, text: str) -> dict[str, str]:
        """A word or a quoted phrase for each argument. The last takes all that is left."""
        words = list(_WORD.finditer(text))
        values = [word[word.lastindex or 0] for word in words]
        if 0 < (wanted := len(self.arguments)) < len(words):
            values[wanted - 1 :] = [text[words[wanted - 1].start() :].strip()]
        bound = dict(zip(self.arguments, values, strict=False))
        if missing := [name for name, required in self.arguments.items() if required and name not in bound]:
            raise KioskError(f"Give {' and '.join(missing)}: /{self.command} {self.hint}")
        return bound


@dataclass(frozen=True)
class Offers:
    instructions: str = ""
    tools: tuple[RemoteTool, ...] = ()
    prompts: tuple[Prompt, ...] = ()
    resources: bool = False
    problems: tuple[str, ...] = ()


def full_name(server: str, name: str) -> str:
    """What rules and hooks call it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{name}")


def alias(server: str, name: str) -> str:
    """For a full name that is too long or not unique. It depends on nothing else, so it never changes."""
    digest = hashlib.sha256(json.dumps([server, name]).encode()).hexdigest()[:8]
    return f"{full_name(server[:24], name)[: MAX_NAME - 9]}_{digest}"


def capped(text: str | None) -> str:
    return shorten((text or "").strip(), MAX_TEXT)


def adapt(schema: Any) -> Json:
    """An input schema that the API takes; the server still holds calls to its own. Else a ValueError."""
    from jsonschema import Draft202012Validator

    if len(to_json(schema)) > MAX_SCHEMA:
        raise ValueError(f"its schema is over {MAX_SCHEMA:,} bytes")
    try:
        flat = _flatten(schema or {}, schema)
        flat.pop("$schema", None)
        fault = next(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(flat), None)
    except (AttributeError, LookupError, TypeError, RecursionError):
        raise ValueError("its schema does not describe an object") from None
    if fault:
        raise ValueError(f"its schema is not JSON Schema 2020-12 at {fault.json_path[:100]}")
    if odd := [name for name in flat["properties"] if not _PARAMETER.fullmatch(name)]:
        raise ValueError(f'the API refuses the parameter name "{odd[0][:100]}"')
    return flat


def _flatten(schema: Json, root: Any) -> Json:
    """One object with the properties of every branch, since the API takes no choice at the top."""
    flat = {key: value for key, value in schema.items() if value is not None}
    if "object" not in flat.get("type", "object"):
        raise TypeError
    properties, required = dict(flat.get("properties") or {}), list(flat.pop("required", ()))
    if reference := flat.pop("$ref", None):
        target = root
        for step in reference.split("/")[1:]:
            target = target[step]
        flat["allOf"] = [*flat.get("allOf", ()), target]
    for keyword in ("allOf", "anyOf", "oneOf"):
        branches = [_flatten(each, root) for each in flat.pop(keyword, ()) if each.get("type") != "null"]
        for name in dict.fromkeys(name for branch in branches for name in branch["properties"]):
            forms = [branch["properties"][name] for branch in branches if name in branch["properties"]]
            forms = list({json.dumps(form): form for form in forms}.values())
            properties.setdefault(name, forms[0] if len(forms) == 1 else {"anyOf": forms})
        needs = [branch.get("required", []) for branch in branches]
        choice = keyword != "allOf"
        required += [name for need in needs for name in need if not choice or all(name in n for n in needs)]
        if choice and all(needs) and len(options := dict.fromkeys(map(" + ".join, needs))) > 1:
            flat["description"] = f"{flat.get('description', '')} Give {', or '.join(options)}.".strip()
    flat |= {"type": "object", "properties": properties}
    return flat | ({"required": list(dict.fromkeys(required))} if required else {})
