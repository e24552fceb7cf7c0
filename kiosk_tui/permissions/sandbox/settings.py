"""The sandbox's settings, and the form in which each system is told what to allow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kiosk_tui.permissions.rules import Rule

# Real paths, from `/` down. Each level holds for all below its path, until a deeper entry changes it.
Level = Literal["write", "read", "hide"]
Layout = dict[Path, Level]


@dataclass(frozen=True)
class SandboxSettings:
    enabled: bool = False  # contain commands in every mode, not just in auto
    fail_if_unavailable: bool = False
    auto_allow: bool = False
    allow_unsandboxed: bool = True
    allow_unix_sockets: bool = False
    allow_local_binding: bool = False  # for macOS, where the loopback is the host's
    allowed_domains: tuple[str, ...] = ()  # host patterns; with none, there is no proxy
    denied_domains: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()  # command patterns
    allow_write: tuple[Path, ...] = ()
    allow_read: tuple[Path, ...] = ()
    deny_write: tuple[Path, ...] = ()
    deny_read: tuple[Path, ...] = ()
    patterns: tuple[Rule, ...] = ()  # the entries of those two that have wildcards
    proxy_port: int = 0  # that of one command, once it is open
    damaged: bool = False  # a restriction could not be read, so containment spares no prompt


def level_of(path: Path, layout: Layout) -> Level:
    return next(layout[each] for each in (path, *path.parents) if each in layout)


def pinned(layout: Layout) -> list[Path]:
    """Writable folders that hold a restricted path. Renaming one would free it for the next command."""
    above = {folder for path, level in layout.items() if level != "write" for folder in path.parents}
    return sorted(folder for folder in above - layout.keys() if level_of(folder, layout) == "write")
