"""What Kiosk saves for the user: settings, rules and trust, in private files outside any project."""

import contextlib
import fcntl
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from kiosk_tui.contracts.access import Decision
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json
from kiosk_tui.permissions.rules import parse_rule
from kiosk_tui.project.disk import FileFault, read_text
from kiosk_tui.project.keys import KEYS
from kiosk_tui.project.layers import MAX_BYTES, VERSION, parse_table, unwrap_saved
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.folders import data_folder, make_private, project_folder


def settings_file(root: Path | None = None) -> Path:
    """The saved settings of one project, or those for all."""
    return (project_folder(root.resolve()) if root else data_folder()) / "settings.toml"


def _trust_file(root: Path) -> Path:
    return settings_file(root).with_name("trust.toml")


def save_setting(name: str, value: object) -> None:
    """Save a value for all projects. None removes it."""
    key = KEYS.get(name)
    if key is None or key.shape != "value":
        raise KioskError(f'"{name}" is not a setting that Kiosk can save. Check its spelling.')
    try:
        checked = None if value is None else key.read(value)
    except ValueError as expected:
        raise KioskError(f'"{name}" was not saved. Make it {expected}.') from expected
    with _editing(settings_file()) as table:
        table.pop(name, None)
        if checked is not None:
            table[name] = checked


def save_rules(root: Path, decision: Decision, texts: Iterable[str]) -> None:
    """Save rules for this project: all of them or, if one is malformed, none."""
    new = [parse_rule(text, decision, str(settings_file(root)), root).text for text in texts]
    save_items(root, f"permissions.{decision}", new)


def save_items(root: Path, name: str, new: Iterable[str]) -> None:
    """Add to a list among this project's settings."""
    path = settings_file(root)
    with _editing(path) as table:
        table[name] = list(dict.fromkeys([*_strings(path, table, name), *new]))


def remove_rule(root: Path, decision: Decision, text: str) -> None:
    path, name = settings_file(root), f"permissions.{decision}"
    with _editing(path) as table:
        rules = _strings(path, table, name)
        if text not in rules:
            raise KioskError(f"Kiosk did not save the rule {text}. Remove it from the file that holds it.")
        table[name] = [rule for rule in rules if rule != text]


def save_server(root: Path | None, name: str, entry: Json | None) -> None:
    """Add an MCP server for one project, or for all. None removes it."""
    with _editing(path := settings_file(root)) as table:
        if not isinstance(servers := table.setdefault("mcp.servers", {}), dict):
            raise KioskError(f'{path}:1: "mcp.servers" is not a table. Correct or remove the file.')
        if entry is None:
            servers.pop(name, None)
        else:
            servers[name] = entry


def saved_servers(root: Path | None) -> list[str]:
    servers = _load(settings_file(root)).get("mcp.servers")
    return list(servers) if isinstance(servers, dict) else []


def save_trust(root: Path, grants: Iterable[str]) -> None:
    """Trust the project for exactly these."""
    with _editing(_trust_file(root)) as table:
        table["grants"] = list(grants)


def note_subfolder(root: Path, folder: str) -> None:
    """Have the trust dialog cover the instructions of a subfolder, which Kiosk does not search for."""
    _, noted = load_trust(root)
    if folder not in noted:
        with _editing(_trust_file(root)) as table:
            table["subfolders"] = [*noted, folder]


def load_trust(root: Path) -> tuple[list[str], list[str]]:
    """The grants that the user agreed to, and the noted subfolders."""
    path = _trust_file(root)
    table = _load(path)
    return _strings(path, table, "grants"), _strings(path, table, "subfolders")


def _strings(path: Path, table: Json, name: str) -> list[str]:
    value = table.get(name, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise KioskError(f'{path}:1: "{name}" is not a list of text. Correct or remove the file.')
    return value


def _load(path: Path) -> Json:
    try:
        text, warning = read_text(path, MAX_BYTES)
        if warning:
            raise warning
        return unwrap_saved(parse_table(text, path.suffix))
    except FileFault as fault:
        raise KioskError(f"{fault.at(str(path))} Until then, Kiosk saves nothing to it.") from fault


@contextlib.contextmanager
def _editing(path: Path) -> Iterator[Json]:
    import tomli_w

    try:
        lock = os.open(make_private(path.parent), os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)  # another Kiosk may be saving too
            table = _load(path)
            yield table
            data = tomli_w.dumps({"version": VERSION, **table}).encode()
            if len(data) > MAX_BYTES:
                raise ValueError("it would be too large to read back")
            replace_file(path, data, 0o600)
        finally:
            os.close(lock)
    except (OSError, ValueError) as error:
        raise KioskError(f"{path} could not be saved: {error}. Correct that and try again.") from error
