"""Every setting that Kiosk implements: its names, its values, and how far a project may set it."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from kiosk_tui.contracts.access import MODES

YES, NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


def fold(name: str) -> str:
    """A name without the differences that people overlook: case, dashes, underscores and spaces."""
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.strip().isprintable():
        raise ValueError("one line of text, in quotes")
    return value.strip()


def _script(value: object) -> str:
    if not isinstance(value, str) or not "".join(value.split()).isprintable():
        raise ValueError("a shell command, in quotes")
    return value


def _whole(value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", str(value)):
        raise ValueError("a whole number")
    return int(str(value))


def _rule(value: object) -> str:
    if not isinstance(value, str) or "\ufffd" in value:
        raise ValueError('a rule in quotes, such as "Bash(npm test)"')
    return value.strip()


def _one_of(*choices: str, **aliases: str) -> Callable[[object], str]:
    known = {fold(choice): choice for choice in choices} | aliases

    def read(value: object) -> str:
        if not isinstance(value, str) or fold(value) not in known:
            raise ValueError("one of " + ", ".join(choices))
        return known[fold(value)]

    return read


def switch(value: object) -> bool | None:
    """None if it is neither a yes nor a no."""
    word = str(value).strip().lower()
    return word in YES if word in YES + NO else None


def read_flag(value: object) -> bool:
    if (flag := switch(value)) is None:
        raise ValueError("true or false")
    return flag


def _url(value: object) -> str:
    if not _text(value).lower().startswith(("http://", "https://")):
        raise ValueError("an address that starts with http:// or https://")
    return _text(value)


def read_tokens(value: object) -> int:
    match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?) ?([km]?)", str(value).strip().lower())
    tokens = float(match[1]) * {"": 1, "k": 1e3, "m": 1e6}[match[2]] if match else 0
    if not 1000 <= tokens <= 1e9:
        raise ValueError("a number of tokens, at least 1000, such as 128000 or 500k")
    return round(tokens)


def _variable(pair: Any) -> tuple[str, str]:
    name, value = pair
    text = json.dumps(value) if isinstance(value, int | float) else value
    if not isinstance(text, str) or "\0" in text or not name or "=" in name or not name.isprintable():
        raise ValueError("a variable's name with a value in quotes")
    return name, text.encode(errors="replace").decode()


@dataclass(frozen=True)
class Key:
    name: str  # in Kiosk's TOML
    claude: str | None  # in Claude Code's JSON
    read: Callable[[Any], Any] = _text  # checks one value or item; its ValueError says what it expects
    shape: Literal["value", "list", "table", "section"] = "value"  # all but values add up across files
    grant: str | None = None  # from a project it waits for trust, and the dialog says this
    free: tuple[str, ...] = ()  # values that need no trust
    barred: tuple[str, ...] = ()  # values that a project can never choose
    strictest: str | None = None  # stands in for a value that cannot be read


INSTRUCTION_FILES = ("claude-md-or-agents-md", "claude-md-and-agents-md", "claude-md", "managed-only")
EFFORTS = ("low", "medium", "high", "xhigh", "max")
# Claude Code's restrictions that Kiosk lacks. Whoever sets one relies on it, so they are warned.
UNENFORCED = """
    blockReadsOutsideWorkingDirectories blockWritesOutsideWorkingDirectories denyInsteadOfPrompting
    allowManagedPermissionRulesOnly allowManagedHooksOnly allowManagedMcpServersOnly allowedMcpServers
    deniedMcpServers allowedHttpHookUrls httpHookAllowedEnvVars availableModels
"""

_TABLE = (
    Key("model", "model"),
    Key("effort", "effortLevel", _one_of(*EFFORTS)),
    Key("context_window", None, read_tokens),
    Key("autocompact", "autoCompactWindow", read_tokens),
    Key("cache_ttl", None, _one_of("auto", "5m", "1h")),
    Key("output_style", "outputStyle"),
    Key("theme", None, _one_of("dark", "light", "terminal")),
    Key("notifications", None, _one_of("terminal", "bell", "desktop", "off")),
    Key("status_line.type", "statusLine.type", _one_of("command")),
    Key("status_line.command", "statusLine.command", _script, grant="Run `{}` to draw the status line"),
    Key("status_line.padding", "statusLine.padding", _whole),
    Key("status_line.refresh_interval", "statusLine.refreshInterval", _whole),
    Key("api_key_helper", "apiKeyHelper", grant="Run `{}` to get an API key"),
    Key("memory.enabled", "autoMemoryEnabled", read_flag),
    Key("memory.directory", "autoMemoryDirectory", grant="Let the model write its memory, unasked, in {}"),
    # A section is checked by the module that knows its format.
    Key("sandbox", "sandbox", shape="section"),
    Key("keys", None, shape="section"),
    Key("hooks", "hooks", shape="section"),
    Key("disable_all_hooks", "disableAllHooks", shape="section"),
    Key("mcp.servers", "mcpServers", shape="section"),
    Key("mcp.disabled", "disabledMcpjsonServers", shape="section"),
    Key("mcp.enabled", "enabledMcpjsonServers", shape="section"),
    Key("mcp.enable_all", "enableAllProjectMcpServers", shape="section"),
    Key("lsp.servers", "lspServers", shape="section"),
    Key("plugins", "enabledPlugins", shape="section"),
    Key("skills.overrides", "skillOverrides", shape="section"),
    Key("skills.disable_shell", "disableSkillShellExecution", read_flag),
    Key("powershell", None, read_flag),
    Key("schedule.source", None, grant="Have scheduled GitHub runs install Kiosk from {}"),
    Key("endpoint", None, _one_of("anthropic"), grant="Treat the model's server as {}"),
    Key("base_url", None, _url, grant="Send your conversation and your API key to {}"),
    Key("api_key", None, grant="Use the project's API key ({})"),
    Key("webhook", None, _url, grant="Send notifications to the project's webhook ({})"),
    Key("env", "env", _variable, "table", grant="Set the environment variable {}"),
    Key("instructions.exclude", "claudeMdExcludes", shape="list"),
    Key(
        "instructions.files",
        "pluginConfigs.cc-plugin-agents-md@builtin.options.instructionFiles",
        _one_of(*INSTRUCTION_FILES),
        barred=INSTRUCTION_FILES,
    ),
    Key("permissions.allow", "permissions.allow", _rule, "list", grant="Allow {} without asking"),
    Key("permissions.ask", "permissions.ask", _rule, "list", strictest="*"),
    Key("permissions.deny", "permissions.deny", _rule, "list", strictest="*"),
    Key(
        "permissions.additional_directories",
        "permissions.additionalDirectories",
        shape="list",
        grant="Treat {} as part of the project",
    ),
    Key(
        "permissions.default_mode",
        "permissions.defaultMode",
        _one_of(*MODES, manual="default"),
        grant="Start in {} mode",
        free=("default", "plan", "dontAsk"),
        barred=("bypassPermissions", "auto"),
        strictest="default",
    ),
    Key(
        "permissions.disable_bypass_permissions_mode",
        "permissions.disableBypassPermissionsMode",
        _one_of("disable"),
        strictest="disable",
    ),
    Key(
        "permissions.disable_auto_mode",
        "permissions.disableAutoMode",
        _one_of("disable"),
        strictest="disable",
    ),
)
SECRET_KEYS = ("api_key", "webhook")  # their values are never shown
KEYS = {key.name: key for key in _TABLE}
