"""What the readers of hooks, servers, skills and plugins share: files, sections of settings, problems."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from kiosk_tui.contracts.text import short_path, visible
from kiosk_tui.project.disk import FileFault, Signature, read_text, settled, signature_of

MAX_BYTES = 1024 * 1024

T = TypeVar("T")


@dataclass(frozen=True)
class Plugin:
    """The paths are files or folders, from its manifest or the usual places. Inline parts are sections."""

    name: str
    root: Path
    data: Path
    project: bool = False  # a project's files enabled it, so what it runs waits for trust
    skills: tuple[Path, ...] = ()
    commands: tuple[Path, ...] = ()
    agents: tuple[Path, ...] = ()
    styles: tuple[Path, ...] = ()
    hooks: tuple["Section", ...] = ()  # each value maps events to their groups
    servers: tuple["Section", ...] = ()  # each value maps names to MCP servers
    language_servers: tuple["Section", ...] = ()

    @property
    def variables(self) -> dict[str, str]:
        return {"CLAUDE_PLUGIN_ROOT": str(self.root), "CLAUDE_PLUGIN_DATA": str(self.data)}


@dataclass(frozen=True)
class Section:
    """A value from a file, not yet checked."""

    value: Any
    label: str
    project: bool = False  # it came with the project
    managed: bool = False
    text: str = field(default="", repr=False)  # of the whole file

    def problem(self, cause: str, *near: object) -> str:
        """`file:line: cause`, at the line where the names and values in `near` appear one after another."""
        position = 0
        for part in near:
            written = re.escape(json.dumps(part, ensure_ascii=False, default=str).strip('"'))
            found = re.compile(rf"(?<!\w){written}(?!\w)").search(self.text, position)
            position = found.start() if found else position
        return visible(FileFault(cause, self.text.count("\n", 0, position) + 1).at(self.label))


MayLeave = Callable[[Path], bool]  # whether a link may be followed to this path outside the project
Sections = Callable[[str], Sequence[Section]]  # those of one key, lowest rank first


def as_list(value: Any) -> list[Any]:
    """People write one item where a list is due."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


@dataclass
class _Parsed:
    signature: Signature | None
    value: Any = None
    problem: str = ""


def _is_placeholder(path: Path) -> bool:
    """While a command runs, the sandbox holds some protected names with empty folders."""
    return path.name == ".mcp.json" and os.path.isdir(path)


class Files:
    """Lives as long as Kiosk runs. Each look at the project starts with `begin`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.problems: list[str] = []
        self.folders: set[Path] = set()  # in which a change could alter what was found
        self._parsed: dict[tuple[Path, object], _Parsed] = {}

    def begin(self) -> None:
        self.problems, self.folders = [], set()

    def label(self, path: Path) -> str:
        return short_path(path, self.root)

    def report(self, where: Section | str, cause: str, *near: object) -> None:
        """`where` is a section, or the label of a file that is at fault as a whole."""
        section = where if isinstance(where, Section) else Section(None, where)
        self.problems.append(section.problem(cause, *near))

    def read(self, path: Path, parse: Callable[[str], T], limit: int = MAX_BYTES) -> T | None:
        """None if there is no such file. One that stops parsing (FileFault) gives its last good value.

        It is parsed again only when it changes, so `parse` must be the same object each time.
        """
        self.watch(path.parent)
        if (signature := signature_of(str(path))) is None or _is_placeholder(path):
            self._parsed.pop((path, parse), None)
            return None
        if os.path.islink(path):
            self.watch(path.resolve().parent)
        parsed = self._parsed.setdefault((path, parse), _Parsed(None))
        if parsed.signature != signature:
            parsed.signature = signature if settled(signature) else None
            try:
                text, warning = read_text(path, limit)
                parsed.value, parsed.problem = parse(text), warning.at(self.label(path)) if warning else ""
            except FileFault as fault:
                kept = "" if parsed.value is None else " Its last good version stays in use."
                parsed.problem = visible(fault.at(self.label(path)) + kept)
        if parsed.problem:
            self.problems.append(parsed.problem)
        value: T | None = parsed.value
        return value

    def entries(self, folder: Path) -> list[Path]:
        """What a folder holds, sorted, without hidden names. Empty if it is not there."""
        self.watch(folder)
        try:
            return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]
        except OSError:
            return []

    def watch(self, folder: Path) -> None:
        """The folder or, until it exists, the nearest one above it."""
        while folder not in self.folders and not os.path.isdir(folder):
            folder = folder.parent
        self.folders.add(folder)
