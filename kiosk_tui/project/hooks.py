"""The hooks that files configure, checked. Nothing here runs one."""

import json
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, visible
from kiosk_tui.permissions.rules import parse_rule
from kiosk_tui.project.files import Plugin, Section, as_list
from kiosk_tui.project.keys import switch

MAX_ENTRIES = 500  # in one file
MAX_MATCHER = 1_000  # characters, and repeats
MAX_TIMEOUT = 3_600


@dataclass(frozen=True)
class Event:
    match: str = ""  # the field of the input that a matcher is tried on
    blocks: bool = False
    prolongs: bool = False  # blocking it makes the model go on, so a broken hook never does
    plain: bool = False  # plain output is context
    exports: bool = False  # its commands get CLAUDE_ENV_FILE
    timeout: float = 600


EVENTS = {
    "SessionStart": Event("source", plain=True, exports=True),
    "SessionEnd": Event("reason", timeout=1.5),
    "UserPromptSubmit": Event(blocks=True, plain=True, timeout=30),
    "UserPromptExpansion": Event("command_name", blocks=True, plain=True),
    "PreToolUse": Event("tool_name", blocks=True),
    "PermissionRequest": Event("tool_name"),
    "PermissionDenied": Event("tool_name"),
    "PostToolUse": Event("tool_name", blocks=True),
    "PostToolUseFailure": Event("tool_name", blocks=True),
    "PostToolBatch": Event(blocks=True),
    "Stop": Event(blocks=True, prolongs=True),
    "StopFailure": Event("error"),
    "PreCompact": Event("trigger", blocks=True),
    "PostCompact": Event("trigger"),
    "Notification": Event("notification_type"),
    "InstructionsLoaded": Event("load_reason"),
    "ConfigChange": Event("source", blocks=True),
    "CwdChanged": Event(exports=True),
    "FileChanged": Event("file_name", exports=True),
    "WorktreeCreate": Event(blocks=True, plain=True),
    "WorktreeRemove": Event(),
    "DirectoryAdded": Event(),
    "PreModelSwitch": Event(blocks=True),
    "PostModelSwitch": Event(plain=True),
    "Interrupt": Event(),
    "SubagentStart": Event("agent_type"),
    "SubagentStop": Event("agent_type", blocks=True, prolongs=True),
    "TaskCreated": Event(blocks=True),
    "TaskCompleted": Event(blocks=True, prolongs=True),
}
NAME_LIST = re.compile(r"[\w\s,|-]*")  # any other matcher is a regular expression
_TARGETS = {"command": "command", "http": "url", "prompt": "prompt"}
_INVENTED = re.compile(r"\$\{?((?:CLAUDE_(?:TOOL|FILE)|TOOL_INPUT)\w*)")


@dataclass(frozen=True)
class Hook:
    event: str
    matcher: str
    type: str
    target: str  # the command, URL or prompt
    source: str
    project: bool = False
    managed: bool = False
    plugin: str = ""
    agent: str = ""  # it runs only for agents of this type
    variables: tuple[tuple[str, str], ...] = ()  # the plugin's
    args: tuple[str, ...] | None = None  # if given, there is no shell
    headers: tuple[tuple[str, str], ...] = ()
    allowed_variables: tuple[str, ...] = ()
    model: str = ""
    condition: str = ""
    timeout: float = 600
    status: str = ""
    once: bool = False
    background: bool = False
    rewake: bool = False
    fail_closed: bool = False
    continue_on_block: bool = False

    @property
    def summary(self) -> str:
        return visible(" ".join(" ".join((self.target, *(self.args or ()))).split()))

    @property
    def action(self) -> "Hook":
        """Equal for hooks that do the same thing, wherever they are written and whatever they match."""
        return replace(
            self, matcher="", condition="", agent="", source="", project=False, managed=False, status=""
        )

    @property
    def grant(self) -> str:
        if not self.project:
            return ""
        details = {
            "args": self.args,
            "headers": dict(self.headers),
            "allowedEnvVars": self.allowed_variables,
            "model": self.model,
            "matcher": self.matcher,
            "if": self.condition,
            "onFailure": self.fail_closed and "block",
            "asyncRewake" if self.rewake else "async": self.background,
            "agent": self.agent,
            "plugin": self.plugin,
            "in": dict(self.variables).get("CLAUDE_PLUGIN_ROOT"),
        }
        verb = {"command": "run", "http": "post to", "prompt": "ask the model"}[self.type]
        rest = "".join(f", {name} {_quoted(value)}" for name, value in details.items() if value)
        how = " with no shell" if self.args == () else ""
        return f"On {self.event}, {verb} {_quoted(self.target)}{how}{rest}"


def read_hooks(sections: Sequence[Section], *, plugin: Plugin | None = None) -> tuple[list[Hook], list[str]]:
    """The hooks, and the problems with file and line."""
    found: list[Hook | str] = []
    unsupported: set[str] = set()
    for section in sections:
        entries = _Reader(section, plugin, unsupported).entries()
        found += islice(entries, MAX_ENTRIES)
        if next(entries, None):
            found.append(section.problem(f"hooks after the first {MAX_ENTRIES} are skipped. Merge some."))
    problems = dict.fromkeys(each for each in found if isinstance(each, str))
    return [each for each in found if isinstance(each, Hook)], list(problems)


def enabled(hooks: Sequence[Hook], disable_sections: Sequence[Section]) -> list[Hook]:
    """Less duplicates and what `disableAllHooks` switches off. The sections come lowest rank first."""
    top = next((each for each in reversed(disable_sections) if switch(each.value) is not None), None)
    if top and switch(top.value):
        hooks = [hook for hook in hooks if hook.managed and not top.managed]
    return list({(hook.action, hook.matcher, hook.condition, hook.agent): hook for hook in hooks}.values())


class _Fields:
    """An object's fields, in any letter case. Each is taken once, so those left are unknown."""

    def __init__(self, table: object, example: str) -> None:
        if not isinstance(table, dict):
            raise KioskError(f"write it as {example}")
        self.left = {_plain(name): (name, value) for name, value in table.items()}
        for name in ("description", "comment", "id", "name"):
            self.left.pop(name, None)

    def take(self, name: str, kind: Any = object, expected: str = "text") -> Any:
        _, value = self.left.pop(_plain(name), (name, None))
        if value is not None and not isinstance(value, kind):
            raise KioskError(f'make "{name}" {expected}')
        return value

    def text(self, name: str) -> str:
        return str(self.take(name, str) or "").strip()

    def strings(self, name: str) -> tuple[str, ...] | None:
        values = self.take(name, list, "a list")
        return None if values is None else tuple(map(str, values))

    def flag(self, name: str) -> bool:
        if (value := switch(self.take(name) or False)) is None:
            raise KioskError(f'make "{name}" true or false')
        return value

    def unknown(self) -> list[str]:
        names = (name for name, _ in self.left.values())
        return [f'"{name}" is not a field here and is ignored. Check its spelling.' for name in names]


@dataclass
class _Reader:
    section: Section
    plugin: Plugin | None
    unsupported: set[str]  # reported already

    def entries(self) -> Iterator[Hook | str]:
        if not isinstance(self.section.value, dict | None):
            yield self.section.problem('"hooks" is skipped. Make it map each event to a list.', "hooks")
            return
        events = {_plain(name): name for name in EVENTS}
        for name, groups in (self.section.value or {}).items():
            if event := events.get(_plain(name)):
                for group in as_list(groups):
                    yield from self._group(event, group, name)
            elif groups:
                yield from self._unsupported(f'the event "{name}"', name)

    def _group(self, event: str, group: Any, name: str) -> Iterator[Hook | str]:
        shape = '{"matcher": "...", "hooks": [{"type": "command", "command": "..."}]}'
        matcher = ""
        try:
            fields = _Fields(group, shape)
            matcher = fields.text("matcher")
            if (handlers := fields.take("hooks")) is None:
                raise KioskError(f"write it as {shape}")
            notes = _check_matcher(matcher) if EVENTS[event].match else []
        except KioskError as error:
            yield self.section.problem(f"a group of {event} hooks is skipped: {error}.", name, matcher)
            return
        yield from (self.section.problem(note, name, matcher) for note in notes + fields.unknown())
        for handler in as_list(handlers):
            near = [name, matcher]
            try:
                fields = _Fields(handler, '{"type": "command", "command": "..."}')
                kind = fields.text("type").lower()
                if kind in ("agent", "mcp_tool"):
                    yield from self._unsupported(f'the type "{kind}"', *near, kind)
                    continue
                if kind not in _TARGETS:
                    raise KioskError('make "type" command, http or prompt')
                near.append(target := fields.text(_TARGETS[kind]))
                hook, notes = _hook(Hook(event, matcher, kind, target, self.section.label), fields)
                yield from (self.section.problem(note, *near) for note in notes)
                yield self._placed(hook)
            except KioskError as error:
                yield self.section.problem(f"one {event} hook is skipped: {str(error).rstrip('.')}.", *near)

    def _placed(self, hook: Hook) -> Hook:
        hook = replace(hook, project=self.section.project, managed=self.section.managed)
        if not (plugin := self.plugin):
            return hook
        variables = tuple(plugin.variables.items())
        return replace(hook, project=hook.project or plugin.project, plugin=plugin.name, variables=variables)

    def _unsupported(self, what: str, *near: object) -> Iterator[str]:
        if what not in self.unsupported:
            self.unsupported.add(what)
            yield self.section.problem(f"{what} is unsupported, so its hooks do not run.", *near)


def _hook(bare: Hook, fields: _Fields) -> tuple[Hook, list[str]]:
    """The hook with the rest of its fields, and what is odd about it."""
    if not bare.target:
        raise KioskError(f'give it a "{_TARGETS[bare.type]}"')
    if bare.type == "http" and not re.match(r"https?://[^/\s]", bare.target, re.IGNORECASE):
        raise KioskError('start "url" with http:// or https://')
    if fields.text("shell").lower() not in ("", "bash", "sh"):
        raise KioskError('make "shell" bash; others are unsupported')
    if condition := fields.text("if"):
        if EVENTS[bare.event].match != "tool_name":
            raise KioskError('remove "if", which only tool events can meet')
        try:
            parse_rule(condition, "deny", bare.source, Path())
        except KioskError as error:
            raise KioskError(f'"if" is not valid: {str(error).partition(" is not valid: ")[2]}') from error
    timeout, notes = _timeout(bare, fields.take("timeout"))
    if (on_failure := fields.text("onFailure").lower()) not in ("", "continue", "block"):
        notes.append('"onFailure" is read as "block". Make it "block" or "continue".')
    invented = bare.type == "command" and _INVENTED.search(bare.target)
    if invented and f"{invented[1]}=" not in bare.target:
        notes.append(f"${invented[1]} is never set. Read the JSON on stdin.")
    headers: Json = fields.take("headers", dict, "an object") or {}
    rewake = fields.flag("asyncRewake")
    hook = replace(
        bare,
        args=fields.strings("args"),
        headers=tuple((str(name), str(value)) for name, value in headers.items()),
        allowed_variables=fields.strings("allowedEnvVars") or (),
        model=fields.text("model"),
        condition=condition,
        timeout=timeout,
        status=visible(fields.text("statusMessage")),
        once=fields.flag("once"),
        background=fields.flag("async") or rewake,
        rewake=rewake,
        fail_closed=on_failure not in ("", "continue") or bare.event == "WorktreeCreate",
        continue_on_block=fields.flag("continueOnBlock"),
    )
    return hook, notes + fields.unknown()


def _timeout(hook: Hook, value: object) -> tuple[float, list[str]]:
    default = min(EVENTS[hook.event].timeout, 30 if hook.type == "prompt" else math.inf)
    if value is None:
        return default, []
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", str(value)) or not (seconds := float(str(value))):
        return default, [f'"timeout" is read as {default:g}. Make it a number of seconds.']
    if seconds > MAX_TIMEOUT:
        note = f'"timeout" is in seconds, not milliseconds. It is read as {MAX_TIMEOUT}, the most.'
        return MAX_TIMEOUT, [note]
    return seconds, []


def _check_matcher(matcher: str) -> list[str]:
    # A counted repeat is unrolled when the expression is compiled, which no timeout covers.
    counts = (max(int(digits), 1) for digits in re.findall(r"\{(\d+)", matcher))
    if len(matcher) > MAX_MATCHER or math.prod(counts) > MAX_MATCHER:
        raise KioskError(f"its matcher has over {MAX_MATCHER:,} characters or repeats; shorten it")
    if NAME_LIST.fullmatch(matcher):
        servers = [name for name in re.findall(r"mcp__[\w-]+", matcher) if name.count("__") == 1]
        return [f'"{name}" matches no tool. Write "{name}__.*".' for name in servers]
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile("" if matcher == "*" else re.sub(r"\(\?<(?=\w)", "(?P<", matcher))
    except (re.error, RecursionError, OverflowError) as error:
        raise KioskError(f"its matcher is not a regular expression ({error}); correct it") from error
    is_rule = re.match(r"(Bash|Edit|Write|Read)\(.*[ *.]", matcher)
    return ['a matcher sees only the name of a tool. Move this rule to "if".'] if is_rule else []


@lru_cache(256)
def _plain(name: object) -> str:
    return re.sub(r"[-_$\s]", "", str(name)).lower()


def _quoted(value: object) -> str:
    return visible(json.dumps(value, ensure_ascii=False))
