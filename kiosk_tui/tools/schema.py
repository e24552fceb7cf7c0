"""Writing a tool's input schema, and holding a call to it."""

import contextlib
import json
import reprlib

from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import ToolError

STRING: Json = {"type": "string"}
BOOLEAN: Json = {"type": "boolean"}
COUNT: Json = {"type": "integer", "minimum": 0}

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "array": (list,),
    "object": (dict,),
}


def inputs(required: Json, optional: Json | None = None) -> Json:
    """An object schema from two maps of name to schema."""
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def check_input(schema: Json, input: Json) -> Json:
    """A copy of the input with harmless slips put right. One ToolError names all that is still wrong."""
    properties = schema.get("properties", {})
    given = {name: value for name, value in input.items() if value is not None}
    checked = {name: _mend(properties[name], value) for name, value in given.items() if name in properties}
    problems = [f"`{name}` is required." for name in schema.get("required", ()) if name not in given]
    for name, value in checked.items():
        if expected := _unmet(properties[name], value):
            problems.append(f"`{name}` must be {expected}, not {reprlib.repr(given[name])}.")
    if unknown := [name for name in given if name not in properties]:
        problems.append(f"Unknown input: {', '.join(unknown)}. Valid: {', '.join(properties) or 'none'}.")
    if problems:
        raise ToolError(" ".join(problems))
    return checked


def _mend(schema: Json, value: object) -> object:
    kind = schema.get("type", "string")
    if kind == "string":
        return str(value) if type(value) is int and "type" in schema else value
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value.lower() if kind == "boolean" else value)
    return int(value) if kind == "integer" and isinstance(value, float) and value.is_integer() else value


def _unmet(schema: Json, value: object) -> str:
    if "type" in schema and type(value) not in _TYPES[schema["type"]]:
        return f"of type {schema['type']}"
    if "enum" in schema and value not in schema["enum"]:
        return f"one of {', '.join(map(str, schema['enum']))}"
    if "minimum" in schema and value < schema["minimum"]:
        return f"at least {schema['minimum']}"
    return ""
