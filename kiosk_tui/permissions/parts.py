"""What the analysis of a shell command finds, before any rule is applied."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Span = tuple[int, int]
Use = Literal[
    "mention",  # handed to a program that is not understood
    "list",  # names and sizes only
    "read",
    "tree",  # all that is in a folder
    "links",  # the same, following links
    "index",  # the files that git tracks there
    "history",  # whatever git ever held there
    "write",
    "remove",  # a write to all that is in a folder
]
Kind = Literal[
    "reads",  # does nothing beyond its touches
    "edits",  # the same, but it needs a rule or acceptEdits mode
    "runs",  # may do anything
    "exact",  # the same, and no wildcard approves it
    "unclear",  # could not be analysed
    "hidden",  # run by another part, which answers for it; deny and ask rules still see it
]
MAX_PATH = 1_000
WRITES = ("write", "remove")
_STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr")
_PER_PROCESS = re.compile(r"/+(proc/(self|thread-self|\d+)|dev/(fd|stdin|tcp|udp))(/|$)")


class Unclear(Exception):
    """The shell might read this differently than the analysis would."""


class Word(NamedTuple):
    """One argument, as the program would receive it."""

    value: str | None  # None if it is known only when the command runs
    raw: str
    span: Span
    globbed: bool = False

    @property
    def text(self) -> str:
        return self.raw if self.value is None else self.value


class Touch(NamedTuple):
    use: Use
    path: Path | None  # None if it is known only when the command runs
    only: tuple[str, ...] = ()  # the file names that a search is limited to


@dataclass(slots=True)
class Part:
    """One simple command or one redirection."""

    span: Span
    kind: Kind = "reads"
    why: str = ""  # what is said of it in a prompt
    touches: list[Touch] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)  # the command inside any wrappers
    plain: list[Word] = field(default_factory=list)  # the command inside harmless wrappers
    names: set[str] = field(default_factory=set)  # spellings that an allow rule may match
    aliases: set[str] = field(default_factory=set)  # those that deny and ask rules match
    stem: str | None = None  # how it starts, if the rest is known only when it runs
    scripts: list[str | None] = field(default_factory=list)  # shell code that it runs
    named: list[Path] = field(default_factory=list)
    repository: Path | None = None  # in which it runs git
    moves_links: bool = False  # later paths may not lead where they do now

    def distrust(self, why: str = "", kind: Kind = "runs") -> None:
        if self.kind in ("reads", "edits") or (self.kind, kind) == ("runs", "exact"):
            self.kind, self.why = kind, why

    def touch(self, use: Use, name: str | None, cwd: Path | None, only: tuple[str, ...] = ()) -> None:
        if use == "remove" or (name not in _STREAMS and (name, use) != ("/dev/stdin", "read")):
            self.touches.append(Touch(use, locate(name, cwd), only))


def locate(name: str | None, cwd: Path | None) -> Path | None:
    """None if the path cannot be known, or would lead elsewhere for the command than for Kiosk."""
    if name is None or len(name) > MAX_PATH or not (cwd or name.startswith("/")):
        return None
    path = cwd / name if cwd else Path(name)
    return None if _PER_PROCESS.match(os.path.normpath(path)) else path


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """What a command would find there: nothing, if it cannot be opened."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except OSError:
        return []
