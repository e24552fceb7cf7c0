"""The MCP servers that are configured. Nothing here runs or contacts one."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kiosk_tui.contracts.text import Json, visible
from kiosk_tui.project import places, saved
from kiosk_tui.project.disk import FileFault
from kiosk_tui.project.fields import grant_line
from kiosk_tui.project.files import Files, Plugin, Section, Sections, as_list
from kiosk_tui.project.keys import fold, switch
from kiosk_tui.project.layers import parse_table

PROJECT_FILE = ".mcp.json"
MAX_STATE_BYTES = 256 * 1024 * 1024  # of ~/.claude.json, which also holds history

_TYPES = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
_SECRET = re.compile(
    r"((?:key|token|secret|password|authorization)[=: ]+(?:bearer |basic )?|\?(?=[^ =]{1,99}=))[^ ]+"
    r"|(://)[^ /]+(?=@)|\w{32,}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Server:
    """Its variables are not yet expanded. Two are equal if they would run or contact the same thing."""

    name: str
    type: str  # stdio, http or sse
    command: tuple[str, ...] = field(default=(), repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    url: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    oauth: dict[str, str] = field(default_factory=dict, repr=False)  # by folded name
    variables: dict[str, str] = field(default_factory=dict)  # its plugin's
    timeout: float | None = field(default=None, compare=False)  # seconds
    always_load: bool = field(default=False, compare=False)
    scope: str = field(default="", compare=False)  # managed, flag, local, project, user or plugin
    source: str = field(default="", compare=False)
    plugin: str = field(default="", compare=False)
    grant: str = field(default="", compare=False, repr=False)

    @property
    def summary(self) -> str:
        """The command or URL, less whatever looks like a secret."""
        return visible(_SECRET.sub(r"\1\2…", " ".join((self.url or " ".join(self.command)).split())))


def read_servers(
    files: Files, sections: Sections, plugins: Sequence[Plugin], configs: Sequence[str]
) -> list[Server]:
    """Best first, shadowed and untrusted ones included."""
    user, local = _claude_scopes(files)
    settings = list(reversed(sections("mcp.servers")))
    saved_here = files.label(saved.settings_file(files.root))
    ranked = {
        "managed": [each for each in settings if each.managed],
        "flag": [_flag(files, value) for value in reversed(configs)],
        "local": [each for each in settings if each.label == saved_here] + [_part(local, "mcpServers")],
        "project": [each for each in settings if each.project] + [_file(files, files.root / PROJECT_FILE)],
        "user": [each for each in settings if not (each.managed or each.project or each.label == saved_here)]
        + [_part(user, "mcpServers")],
    }
    servers: list[Server] = []
    for scope, found in ranked.items():
        servers += [server for each in found for server in _servers(files, each, scope)]
    for plugin in plugins:
        servers += [server for each in plugin.servers for server in _servers(files, each, "plugin", plugin)]
    return _switched_on(files, servers, sections, local)


def parse_server(name: str, entry: object) -> Server:
    """A ValueError says what to correct."""
    if not isinstance(entry, dict) or not name.strip():
        raise ValueError('Give it a name, and a table with a "command" or a "url"')
    entry = {fold(key): value for key, value in entry.items() if value is not None}
    if "type" not in entry and "url" in entry and "command" not in entry:
        raise ValueError('Add "type": "http" beside its "url"')
    if not (kind := _TYPES.get(fold(str(entry.get("type", "stdio"))))):
        raise ValueError('Make its "type" stdio, http or sse')
    timeout, always_load = _seconds(entry.get("timeout")), bool(switch(entry.get("alwaysload")))
    server = Server(name.strip(), kind, timeout=timeout, always_load=always_load)
    key = "command" if kind == "stdio" else "url"
    if not isinstance(target := entry.get(key), str) or not (target := target.strip()):
        raise ValueError(f'Give it a "{key}", as text')
    if kind != "stdio":
        if not target.lower().startswith(("http://", "https://", "${")):
            raise ValueError('Start its "url" with https:// or http://')
        oauth = {fold(key): value for key, value in _table(entry, "oauth").items()}
        return replace(server, url=target, headers=_table(entry, "headers"), oauth=oauth)
    if not isinstance(arguments := entry.get("args", []), list):
        raise ValueError('Make "args" a list')
    command = (target, *(_text(argument, "args") for argument in arguments))
    return replace(server, command=command, env=_table(entry, "env"))


def _table(entry: Json, key: str) -> dict[str, str]:
    if not isinstance(table := entry.get(key) or {}, dict):
        raise ValueError(f'Make "{key}" a table of names and values')
    return {name: _text(value, key) for name, value in table.items() if value is not None}


def _text(value: object, key: str) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError(f'Make each value in "{key}" text')
    return value if isinstance(value, str) else json.dumps(value)


def _seconds(milliseconds: object) -> float | None:
    """A small number was meant as seconds, for another client, and would fail every call."""
    try:
        seconds = float(str(milliseconds)) / 1000
    except ValueError:
        return None
    return seconds if 1 <= seconds < 1e9 else None


def _servers(files: Files, section: Section, scope: str, plugin: Plugin | None = None) -> Iterator[Server]:
    if section.value and not isinstance(section.value, dict):
        files.report(section, "the MCP servers are skipped. Make them a table, by name.")
        return
    for name, entry in (section.value or {}).items():
        given = replace(section, value=entry)
        if switch(_part(given, "disabled").value):
            continue
        try:
            server = replace(parse_server(name, entry), scope=scope, source=section.label)
        except ValueError as advice:
            files.report(section, f'the MCP server "{name}" is skipped. {advice}.', name)
            continue
        if _part(given, "headersHelper").value:
            cause = f'Kiosk does not run the "headersHelper" of "{name}". Use "headers" with a ${{VARIABLE}}.'
            files.report(section, cause, name, "headersHelper")
        if _part(given, "timeout").value and not server.timeout:
            cause = f'the "timeout" of "{name}" is ignored. Make it milliseconds, 1000 or more.'
            files.report(section, cause, name, "timeout")
        if plugin:
            name = f"plugin_{plugin.name}_{server.name}"
            server = replace(server, name=name, plugin=plugin.name, variables=plugin.variables)
        needs_trust = plugin.project if plugin else scope == "project"
        yield replace(server, grant=_grant(server)) if needs_trust else server


def _grant(server: Server) -> str:
    parts = {
        "run": server.command,
        f"contact, over {server.type},": server.url,
        "with env": server.env,
        "with headers": server.headers,
        "with oauth": server.oauth,
        "from": server.variables.get("CLAUDE_PLUGIN_ROOT"),
    }
    return grant_line(f"the MCP server {json.dumps(server.name, ensure_ascii=False)}", parts)


def _switched_on(files: Files, servers: list[Server], sections: Sections, local: Section) -> list[Server]:
    """Claude Code's lists speak of .mcp.json alone: they can let a user's server of that name through."""

    def names(*lists: Section) -> set[str]:
        return {str(name) for each in lists if each.value for name in as_list(each.value)}

    disabled, switches = sections("mcp.disabled"), sections("mcp.enable_all")
    own = [each for each in disabled if each.label.endswith(".toml") and not each.project]
    off = names(*own, _part(local, "disabledMcpServers"))
    refused = names(*disabled, _part(local, "disabledMcpjsonServers"))
    chosen = names(*sections("mcp.enabled"), _part(local, "enabledMcpjsonServers"))
    only_chosen = chosen and switches and not switch(switches[-1].value)
    kept = []
    for server in servers:
        if server.name in off or (server.source == PROJECT_FILE and server.name in refused):
            continue
        if server.source == PROJECT_FILE and only_chosen and server.name not in chosen:
            cause = f'the MCP server "{server.name}" stays off. To use it, add it to "enabledMcpjsonServers".'
            files.report(switches[-1], cause, "enableAllProjectMcpServers")
        else:
            kept.append(server)
    return kept


def _part(section: Section, key: str) -> Section:
    table = section.value if isinstance(section.value, dict) else {}
    return replace(section, value=next((table[name] for name in table if fold(name) == fold(key)), None))


def _parse(text: str) -> Section:
    try:
        table = json.loads(text)  # of two servers with one name, `parse_table` would make a mixture
    except (ValueError, RecursionError):
        table = None
    return Section(table if isinstance(table, dict) else parse_table(text, ".json"), "", text=text)


def _parse_list(text: str) -> Section:
    whole = _parse(text)
    servers = _part(whole, "mcpServers")
    if servers.value is None and any(isinstance(value, dict | list) for value in whole.value.values()):
        raise FileFault('no server is read from this. Put the servers in a table named "mcpServers".')
    return servers


def _file(files: Files, path: Path) -> Section:
    return replace(files.read(path, _parse_list) or Section(None, ""), label=files.label(path))


def _flag(files: Files, value: str) -> Section:
    try:
        if value.lstrip().startswith("{"):
            return replace(_parse_list(value), label="--mcp-config")
        if os.path.exists(path := files.root / os.path.expanduser(value)):
            return _file(files, path)
        raise FileFault(f"there is no file {value}. Give a JSON file, or the JSON itself.")
    except FileFault as fault:
        files.problems.append(visible(f"--mcp-config: {fault}"))
        return Section(None, "")


def _claude_scopes(files: Files) -> tuple[Section, Section]:
    """All of ~/.claude.json, and its entry for this project."""
    path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
    state = replace(files.read(path, _parse, MAX_STATE_BYTES) or Section({}, ""), label=files.label(path))
    projects: Any = state.value.get("projects")
    folders = (str(files.root), *places.checkouts(str(files.root))) if isinstance(projects, dict) else ()
    entries = [replace(state, value=projects[folder]) for folder in folders if folder in projects]
    with_servers = [entry for entry in entries if _part(entry, "mcpServers").value]
    return state, next(iter(with_servers + entries), Section(None, ""))
