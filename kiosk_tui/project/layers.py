"""Reading one settings file, JSON or TOML, into checked entries."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, short_path, visible
from kiosk_tui.permissions.rules import parse_rule, split_rules
from kiosk_tui.project.disk import FileFault, read_text
from kiosk_tui.project.files import Section
from kiosk_tui.project.keys import KEYS, UNENFORCED, Key, fold, switch

MAX_BYTES = 1024 * 1024
MAX_PROBLEMS = 20  # reported for one file
VERSION = 1  # of the files that Kiosk saves

_DECISIONS = {"permissions.allow": "allow", "permissions.ask": "ask", "permissions.deny": "deny"}
_TOOL = re.compile(r"\s*(Bash|Read|Edit|Write|WebFetch|WebSearch|Skill|Agent|mcp__\w+)\b")
_STRING = r'"(?:[^"\\\n]|\\.)*"|\'[^\'\n]*\''
_DENY_LIST = re.compile(rf"deny[\"']?\s*[:=]\s*\[((?:{_STRING}|#.*|//.*|[\s,])*)", re.IGNORECASE)


def _index(names: Iterable[tuple[str | None, Key]]) -> dict[str, Key]:
    index = {fold(name): key for name, key in names if name}
    # A restriction holds even where it is misplaced.
    for name in ("ask", "deny"):
        index[name] = index[f"permission.{name}"] = KEYS[f"permissions.{name}"]
    index["disableautomode"] = KEYS["permissions.disable_auto_mode"]
    return index


_JSON_KEYS = _index((key.claude, key) for key in KEYS.values())
_TOML_KEYS = _index((name, key) for key in KEYS.values() for name in (key.name, key.claude))


def _keep_repeats(pairs: Iterable[tuple[str, Any]], table: Json) -> Json:
    """Join what a JSON object says twice, where the parser would drop the first, deny rules and all."""
    for name, value in pairs:
        earlier = table.get(name)
        if isinstance(earlier, list) and isinstance(value, list):
            earlier += value
        elif isinstance(earlier, dict) and isinstance(value, dict):
            _keep_repeats(value.items(), earlier)
        else:
            table[name] = value
    return table


def parse_table(text: str, suffix: str) -> Json:
    if not text.strip():
        return {}
    try:
        if suffix == ".json":
            table = json.loads(text, object_pairs_hook=lambda pairs: _keep_repeats(pairs, {}))
        else:
            import tomllib

            table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise _syntax_fault(str(error), text, suffix) from error
    if not isinstance(table, dict):
        raise FileFault(
            "this is not a JSON object, so the file is skipped. Put the settings between { and }."
        )
    return table


def _syntax_fault(error: str, text: str, suffix: str) -> FileFault:
    lines = text.split("\n")
    place = re.search(r"line (\d+)", error)
    number = min(int(place[1]), len(lines)) if place else len(lines)
    cause = re.sub(r":? \(?(at line|line \d|at end).*", "", error)
    if re.search("[\xa0“”‘’]", lines[number - 1]):
        advice = "Retype this line's no-break spaces and curly quotes as plain ones."
    elif suffix == ".json":
        advice = "Make it valid JSON, which has no comments or trailing commas."
    else:
        advice = "Make it valid TOML."
    return FileFault(f"{cause}, so the file is skipped. {advice}", number)


def unwrap_saved(table: Json) -> Json:
    """The content of a file that Kiosk saved, if this Kiosk can read its format."""
    if table and table.pop("version", None) != VERSION:
        raise FileFault("this is not in a format that this Kiosk saves. Upgrade Kiosk, or remove the file.")
    return table


@dataclass
class Layer:
    """One settings file. `read` fills in what it says."""

    path: Path
    root: Path
    project: bool = False  # it came with the project, rather than from the user
    saved: bool = False
    managed: bool = False
    anchor: Path | None = None  # where a rule's `/path` starts, if not at the root
    given: str | None = None  # its text, if that comes from no file
    text: str | None = field(default=None, repr=False)
    entries: list[tuple[Key, Any]] = field(default_factory=list)  # one for each item of a list or table
    unsupported: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    fault: str = ""  # why it could not be read at all

    def __post_init__(self) -> None:
        self.label = short_path(self.path, self.root)
        self._keys = _TOML_KEYS if self.path.suffix == ".toml" else _JSON_KEYS

    def read(self) -> None:
        try:
            self.text, warning = (self.given, None) if self.given else read_text(self.path, MAX_BYTES)
            table = parse_table(self.text, ".json" if self._keys is _JSON_KEYS else ".toml")
            self._read_table(unwrap_saved(table) if self.saved else table, "")
        except FileFault as fault:
            self.fault = visible(fault.at(self.label))
            self.problems.append(self.fault + self._fail_safe())
            return
        if warning:
            self.problems.append(warning.at(self.label))

    def report(self, cause: str, *near: object) -> None:
        """Report a problem at the line where the names and values in `near` appear, one after another."""
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(self._section(None).problem(cause, *near))

    def _section(self, value: Any) -> Section:
        return Section(value, self.label, self.project, self.managed, self.text or "")

    def _read_table(self, table: Json, prefix: str) -> None:
        for name, value in table.items():
            dotted = prefix + name
            if key := self._keys.get(fold(dotted)):
                self._read_key(key, name, value)
            elif isinstance(value, dict) and any(each.startswith(fold(dotted) + ".") for each in self._keys):
                self._read_table(value, dotted + ".")
            elif fold(dotted) == "permissions" and value:
                self.report(f'"{name}" must hold lists named allow, ask and deny.{self._fail_safe()}', name)
            elif self._keys is _TOML_KEYS:
                self.report(f'"{dotted}" is not a setting. Check its spelling and its [section].', name)
            elif name != "$schema":
                self.unsupported.append(dotted)
                if fold(name) in UNENFORCED.lower().split() and switch(value) is not False:
                    cause = f'Kiosk does not enforce "{name}". Use deny rules or the sandbox instead.'
                    self.report(cause, name)

    def _read_key(self, key: Key, name: str, value: Any) -> None:
        if value is None or value == "":
            return
        if key.shape == "section":
            self.entries.append((key, self._section(value)))
            return
        if key.shape == "table" and not isinstance(value, dict):
            self.report(f'"{name}" is skipped. Make it a table of names and values.', name)
            return
        items = [value]
        if key.shape == "table":
            items = list(value.items())
        elif key.shape == "list" and isinstance(value, list):
            items = value
        elif key.name in _DECISIONS and isinstance(value, str):
            items = split_rules(value)
        elif self.project and fold(str(value)) in map(fold, key.barred):
            self.report(f'a project cannot set "{name}" to {value}. Choose that in your own settings.', name)
            return
        for item in items:
            near = item[0] if key.shape == "table" else item
            try:
                self._add(key, key.read(item))
            except ValueError as expected:
                what = f'"{name}"' if key.shape == "value" else f'An entry of "{name}"'
                self.report(f"{what} is skipped. Make it {expected}.{self._stand_in(key, item)}", name, near)
            except KioskError as error:
                self.report(f"{error}{self._stand_in(key, item)}", name, near)

    def _add(self, key: Key, value: Any) -> None:
        if key.name in _DECISIONS:
            decision: Any = _DECISIONS[key.name]
            value = parse_rule(value, decision, self.label, self.anchor or self.root)
        elif key.name == "permissions.additional_directories":
            value = Path(os.path.realpath(self.root / os.path.expanduser(value)))
        self.entries.append((key, value))

    def _stand_in(self, key: Key, broken: object) -> str:
        """Put the strictest reading in the place of a restriction that cannot be read, and say so."""
        if key.strictest is None or broken == "":
            return ""
        if key.name not in _DECISIONS:
            self._add(key, key.strictest)
            return ""
        named = _TOOL.match(str(broken))
        self._add(KEYS["permissions.ask"], named[1] if named else key.strictest)
        return f" Until then, Kiosk asks before every {named[1] if named else 'tool'} call."

    def _fail_safe(self) -> str:
        """Keep whatever restrictions a file that does not parse may hold, and say so."""
        text, notes = self.text, {""}
        for key in KEYS.values():
            word = key.name.rpartition(".")[2].replace("_", "[_-]?")
            mention = re.compile(rf"\b{word}\b(?![\"']?\s*[:=]\s*\[\s*\])", re.IGNORECASE)
            if key.strictest and (text is None or mention.search(text)):
                notes.add(self._stand_in(key, None))
        for items in _DENY_LIST.findall(text or ""):
            for quoted in re.findall(_STRING, items):
                try:
                    self._add(KEYS["permissions.deny"], quoted[1:-1])
                except KioskError:
                    continue  # asking before every call covers it
        return max(notes)  # they are all empty or the same
