"""`kiosk mcp add|list|remove`. None of them starts a server."""

import argparse
import json
import sys
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, short_path, visible
from kiosk_tui.project import saved
from kiosk_tui.project.files import Files
from kiosk_tui.project.plugins import read_plugins
from kiosk_tui.project.servers import PROJECT_FILE, Server, parse_server, read_servers
from kiosk_tui.project.settings import load_settings


def main(arguments: list[str], root: Path) -> int:
    """`arguments` are those after `mcp`. A failure is a KioskError."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    actions = {"add": _add, "list": _list, "remove": _remove}
    top = argparse.ArgumentParser(prog="kiosk mcp", description="Configure MCP servers.")
    top.add_argument("action", choices=actions, help="each has its own --help")
    action = top.parse_args(arguments[:1]).action
    options = _parser(action).parse_intermixed_args(arguments[1:split])
    options.command = [*getattr(options, "command", ()), *arguments[split + 1 :]]
    actions[action](options, root.resolve())
    return 0


def _parser(action: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"kiosk mcp {action}", allow_abbrev=False)
    add = parser.add_argument
    if action != "list":
        add("name")
        add("-s", "--scope", choices=("local", "user", "project"), help="local, the default, is this project")
    if action == "add":
        add("command", nargs="*", metavar="URL | -- COMMAND", help="where the server is, or what starts it")
        add("-t", "--transport", choices=("stdio", "http", "sse"), help="default: http for a URL, else stdio")
        add("-e", "--env", action="append", default=[], metavar="NAME=VALUE")
        add("-H", "--header", action="append", default=[], metavar='"NAME: VALUE"')
    return parser


def _add(options: argparse.Namespace, root: Path) -> None:
    name, entry = options.name.strip(), _entry(options)
    try:
        server = parse_server(name, entry)
    except ValueError as advice:
        raise KioskError(f'"{name}" was not added. {advice}.') from advice
    if options.scope == "project":
        print(f"Kiosk does not rewrite {PROJECT_FILE}. Merge this into it:", file=sys.stderr)
        print(json.dumps({"mcpServers": {name: entry}}, indent=2))
        return
    where = None if options.scope == "user" else root
    if name in saved.saved_servers(where):
        raise KioskError(
            f'There is already a server named "{name}". Remove it first: kiosk mcp remove {name}'
        )
    saved.save_server(where, name, entry)
    print(visible(f"Added {name} for {'this project' if where else 'all projects'}: {server.summary}"))


def _entry(options: argparse.Namespace) -> Json:
    if not options.command:
        raise KioskError("Give a URL, or `--` and a command: kiosk mcp add time -- uvx mcp-server-time")
    target, *rest = options.command
    kind = options.transport or ("http" if target.lower().startswith(("http://", "https://")) else "stdio")
    env, headers = _pairs(options.env, "=", "-e"), _pairs(options.header, ":", "-H")
    if kind == "stdio" and headers:
        raise KioskError("-H is for a server at a URL. For a command, use -e NAME=VALUE.")
    if kind != "stdio" and (env or rest):
        raise KioskError('A server at a URL takes no -e and no arguments. Use -H "NAME: VALUE".')
    entry = {"type": kind, "command" if kind == "stdio" else "url": target}
    optional = {"args": rest, "env": env, "headers": headers}
    return entry | {key: value for key, value in optional.items() if value}


def _pairs(texts: list[str], separator: str, flag: str) -> dict[str, str]:
    parts = [text.partition(separator) for text in texts]
    if not all(name.strip() and found for name, found, _ in parts):
        raise KioskError(f"Each {flag} needs a name and a value: {flag} NAME{separator}VALUE")
    return {name.strip(): value.strip() for name, _, value in parts}


def _remove(options: argparse.Namespace, root: Path) -> None:
    name, scopes = options.name, {"local": root, "user": None}
    holding = [
        each for each in scopes if options.scope in (None, each) and name in saved.saved_servers(scopes[each])
    ]
    if len(holding) > 1:
        raise KioskError(f'"{name}" is in two scopes. Choose with --scope local or --scope user.')
    if not holding:
        if sources := [server.source for server in _configured(root)[0] if server.name == name]:
            raise KioskError(f'"{name}" comes from {" and ".join(sources)}. Remove it there.')
        raise KioskError(f'There is no server named "{name}". See `kiosk mcp list`.')
    saved.save_server(scopes[holding[0]], name, None)
    print(visible(f"Removed {name} from {short_path(saved.settings_file(scopes[holding[0]]), root)}"))


def _list(options: argparse.Namespace, root: Path) -> None:
    servers, untrusted = _configured(root)
    in_use: set[str] = set()
    for server in servers:
        waits = server.grant in untrusted
        note = ", needs trust" if waits else ", shadowed" if server.name in in_use else ""
        if not waits:
            in_use.add(server.name)
        about = f"{server.type}, {server.scope}, {server.source}{note}"
        print(visible(f"{server.name}: {server.summary} ({about})"))
    if not servers:
        print("No MCP server is configured. Add one with `kiosk mcp add`.")


def _configured(root: Path) -> tuple[list[Server], set[str]]:
    """The servers, and those of their grants that the user has not agreed to."""
    settings, files = load_settings(root), Files(root)
    plugins = read_plugins(files, settings.sections("plugins"), ())
    servers = read_servers(files, settings.sections, plugins, ())
    for problem in (*settings.problems, *files.problems):
        print(problem, file=sys.stderr)
    return servers, {server.grant for server in servers} - {"", *saved.load_trust(root)[0]}
