"""Which hooks an event is for, and what they are told about it."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import Outcome
from kiosk_tui.permissions.policy import Policy, judge
from kiosk_tui.permissions.rules import names_tool, parse_rule, tool_key
from kiosk_tui.project.hooks import EVENTS, NAME_LIST, Hook

MATCH_SECONDS = 0.05

Fit = Literal["yes", "no", "maybe", "slow"]  # maybe: `if` cannot see into the command


def fit(hook: Hook, payload: Json, access: Access | None, root: Path) -> Fit:
    field = EVENTS[hook.event].match
    matched = _match(hook.matcher, str(payload.get(field) or "")) if field else "yes"
    if matched != "yes" or not hook.condition:
        return matched
    rule = parse_rule(hook.condition, "deny", hook.source, root)
    if not names_tool(rule, str(payload.get("tool_name"))):
        return "no"
    if access is None:
        return "maybe"
    # As a deny rule, it sees each part of a command and each spelling of a path.
    verdict = judge(access, Policy(root, (rule,), "bypassPermissions"))
    if verdict.decision == "deny":
        return "yes"
    is_doubted = verdict.decision == "ask" and verdict != judge(access, Policy(root, (), "bypassPermissions"))
    return "maybe" if is_doubted else "no"


@lru_cache(4096)
def _match(matcher: str, name: str) -> Fit:
    if matcher in ("", "*"):
        return "yes"
    if NAME_LIST.fullmatch(matcher):
        names = {tool_key(each.strip()) for each in re.split("[|,]", matcher)}
        return "yes" if tool_key(name) in names else "no"
    import regex  # unlike `re`, it can give up

    spellings = [name, "Task"] if name == "Agent" and re.search(r"\bTask\b", matcher) else [name]
    try:
        found = any(regex.search(matcher, each, timeout=MATCH_SECONDS) for each in spellings)
    except (TimeoutError, regex.error):
        return "slow"
    return "yes" if found else "no"


def with_absolute_paths(value: Any, root: Path, name: str = "") -> Any:
    """Guards compare whole paths, however the model spelled them. An MCP server's paths are its own."""
    if isinstance(value, dict) and not str(value.get("tool_name")).startswith("mcp__"):
        return {key: with_absolute_paths(item, root, key) for key, item in value.items()}
    if name == "tool_calls":
        return [with_absolute_paths(call, root) for call in value]
    if isinstance(value, str) and name in ("file_path", "filePath", "notebook_path"):
        return os.path.normpath(os.path.join(root, os.path.expanduser(value)))
    return value


def tool_response(tool: str, input: Json, outcome: Outcome) -> Json:
    """Claude Code's object for the tool, as far as the result that the model gets can fill it."""
    text = "\n".join(block["text"] for block in outcome.content if "text" in block)
    path = input.get("file_path", "")
    if tool == "Bash":
        stdout = text.removeprefix("[No output]")
        return {"stdout": stdout, "stderr": "", "interrupted": outcome.status == "interrupted"}
    if tool in ("Edit", "Write"):
        change = {"filePath": path, "structuredPatch": _hunks(outcome.diff)}
        if tool == "Edit":
            return change | {"oldString": input.get("old_string"), "newString": input.get("new_string")}
        kind = "create" if re.search("^Created ", text, re.MULTILINE) else "update"
        return change | {"type": kind, "content": input.get("content")}
    if tool == "Read" and all("text" in block for block in outcome.content):
        lines = re.findall(r"^\d+\|(.*)", text, re.MULTILINE)
        file = {"filePath": path, "content": "\n".join(lines), "numLines": len(lines)}
        file["startLine"] = input.get("offset") or 1
        file["totalLines"] = _counted("line", outcome.summary, len(lines))
        return {"type": "text", "file": file}
    if tool in ("Glob", "Grep"):
        lists_files = " in " not in outcome.summary and input.get("output_mode") != "count"
        names = [row for row in text.split("\n") if lists_files and row and not re.fullmatch(r"\[.*\]", row)]
        return {"filenames": names, "numFiles": _counted("file", outcome.summary, 0), "content": text}
    return {"status": "completed" if outcome.status == "ok" else outcome.status, "content": outcome.content}


def _counted(noun: str, summary: str, default: int) -> int:
    found = re.search(rf"([\d,]+) {noun}s?$", summary)
    return int(found[1].replace(",", "")) if found else default


def _hunks(diff: str) -> list[Json]:
    names = ("oldStart", "oldLines", "newStart", "newLines")
    return [
        {name: int(number or 1) for name, number in zip(names, numbers, strict=True)}
        | {"lines": body.split("\n")[1:]}
        for *numbers, body in re.findall(
            r"^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@.*((?:\n[-+ \\].*)*)", diff, re.MULTILINE
        )
    ]
