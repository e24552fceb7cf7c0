"""The paths that a conversation has touched, and the rules that they match."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from kiosk_tui.project.places import below

_WILDCARD = re.compile(r"[*?\[\]{}\\]")


class Scope:
    """Globs that start at one folder."""

    def __init__(self, base: str, patterns: tuple[str, ...]) -> None:
        self._base = base.rstrip("/") + "/"
        self.tried = 0  # how many of the touched paths
        self.match: str | None = None
        self._patterns = [each for pattern in patterns for each in _spellings(pattern)]
        self._compiled: Callable[[str], bool] | None = None
        # Most paths fail on a pattern's literal ends, which spares importing and compiling anything.
        literals = [_WILDCARD.split(each) for each in self._patterns if not each.startswith("!")]
        self._ends = {(self._base + parts[0], parts[-1].lstrip("/")) for parts in literals or [[""]]}

    def first(self, paths: list[str]) -> str | None:
        likely = {p for start, end in self._ends for p in paths if p.endswith(end) and p.startswith(start)}
        if not likely:
            return None
        matches = self._compiled = self._compiled or _compile(self._patterns)
        return next((path for path in paths if path in likely and matches(path[len(self._base) :])), None)


def split_glob(pattern: str) -> tuple[str, str]:
    """The `!` that it may start with, and the rest without a leading `./` or `/`."""
    return "!" if pattern.startswith("!") else "", pattern.removeprefix("!").removeprefix("./").lstrip("/")


def _spellings(pattern: str) -> list[str]:
    """A pattern as a glob from its base. One that ends in a plain name also covers a folder of that name."""
    glob = "".join(split_glob(pattern))
    if glob.endswith("/"):
        return [glob + "**"]
    return [glob] if "*" in glob.rpartition("/")[2] else [glob, glob + "/**"]


def _compile(patterns: list[str]) -> Callable[[str], bool]:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.NEGATE | glob.NEGATEALL
    try:
        return glob.compile(patterns, flags=flags, limit=1000).match
    except Exception:  # wcmatch exports none of its errors; an invalid glob matches nothing
        return lambda _: False


class Touched:
    def __init__(self, root: str) -> None:
        self._root = root
        self._given: set[str] = set()
        self._paths: list[str] = []  # a folder ends in a slash
        self._scopes: dict[tuple[str, tuple[str, ...]], Scope] = {}
        self._asked: dict[tuple[str, ...], Scope] = {}  # apart, or asking would use up `newly_matched`
        self.folders: dict[str, None] = {}  # those below the root, parents first

    def add(self, path: Path) -> bool:
        """Note a path, as spelled and with its links resolved. True if that may bring a file into force."""
        given = str(path)
        if given in self._given:
            return False
        self._given.add(given)
        spelled = os.path.normpath(os.path.join(self._root, given))
        ending = "/" if os.path.isdir(spelled) else ""
        try:
            real = os.path.realpath(spelled)
        except ValueError:  # no file can have this name
            return False
        news = False
        for name in dict.fromkeys((spelled, real)):
            self._paths.append(name + ending)
            news |= self.add_folder(name if ending else os.path.dirname(name))
        return news

    def add_folder(self, folder: str) -> bool:
        new = []
        while folder not in self.folders and below(folder, self._root):
            new.append(folder)
            folder = os.path.dirname(folder)
        self.folders.update(dict.fromkeys(reversed(new)))
        return bool(new)

    def match(self, base: str, patterns: tuple[str, ...]) -> str | None:
        """The first touched path that matches."""
        if (base, patterns) not in self._scopes:
            self._scopes[base, patterns] = Scope(base, patterns)
        scope = self._scopes[base, patterns]
        self._catch_up(scope)
        return scope.match

    def matches(self, patterns: tuple[str, ...]) -> bool:
        """Like `match` from the root, for patterns that are no rule's."""
        scope = self._asked[patterns] = self._asked.get(patterns) or Scope(self._root, patterns)
        self._catch_up(scope)
        return scope.match is not None

    def newly_matched(self) -> bool:
        """Whether patterns that `match` turned down would match by now."""
        return sum(map(self._catch_up, self._scopes.values())) > 0

    def _catch_up(self, scope: Scope) -> bool:
        if scope.match or scope.tried == len(self._paths):
            return False
        scope.match = scope.first(self._paths[scope.tried :])
        scope.tried = len(self._paths)
        return scope.match is not None
