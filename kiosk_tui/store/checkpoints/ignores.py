"""Which new names in a folder are left out, as git would have it, in a repository or not."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from kiosk_tui.contracts.text import decode
from kiosk_tui.store.checkpoints.disk import read, stamp_of
from kiosk_tui.store.checkpoints.git import Git

FILE_NAME = ".gitignore"
MAX_STARS = 5  # a pattern with more could take minutes to match, so it ignores nothing

_USUAL = "node_modules/\n.venv/\n.tox/\n*.swp"
_SPECIAL = re.compile(r"[*?[\\]")
_Test = Callable[[str], object]


@dataclass(frozen=True, slots=True)
class Ignores:
    layers: tuple[tuple[str, str], ...] = ()  # folders and their patterns, the weightiest first
    top: str = ""  # of the repository
    index: str = ""
    closed: bool = False  # the folder itself is ignored

    @classmethod
    def above(cls, root: str) -> "Ignores":
        """What the repository around the project says, unless it ignores the whole project."""
        ignores = usual = cls((("", _USUAL),))
        parents = Path(root).parents
        depth = next((i + 1 for i, each in enumerate(parents) if os.path.lexists(each / ".git")), 0)
        for folder in reversed(parents[:depth]):
            names = [name for name in (".git", FILE_NAME) if os.path.lexists(folder / name)]
            ignores = ignores.inside(str(folder).rstrip("/"), names)
        return usual if ignores.closed or ignores._match(root, True) else ignores

    def inside(self, folder: str, names: Collection[str]) -> "Ignores":
        ignores = self
        if ".git" in names:
            repository = f"{folder}/.git"
            if pointer := _text(repository):  # a worktree or a submodule
                repository = os.path.join(folder, pointer.removeprefix("gitdir:").strip().replace("\0", ""))
            layers = ((folder, _text(f"{repository}/info/exclude")), ("", _USUAL))
            ignores = Ignores(layers, folder, f"{repository}/index")
        elif self.closed or self._match(folder, True):
            return replace(self, closed=True)
        if FILE_NAME in names:
            ignores = replace(ignores, layers=((folder, _text(f"{folder}/{FILE_NAME}")), *ignores.layers))
        return ignores

    def hide(self, path: str, is_folder: bool, git: Git) -> bool:
        matched = self.closed or self._match(path, is_folder)
        return matched and not (self.index and git.tracks(self.index, path[len(self.top) + 1 :]))

    def _match(self, path: str, is_folder: bool) -> bool:
        name = path.rpartition("/")[2]
        for folder, patterns in self.layers:
            for ignored, by_name, by_path in _compile(patterns, is_folder):
                if by_name(name) or by_path(path[len(folder) + 1 :]):
                    return ignored
        return False


def _text(path: str) -> str:
    return decode(read(path, stamp_of(path))[1])


@lru_cache(maxsize=1024)
def _compile(text: str, for_folder: bool) -> list[tuple[bool, _Test, _Test]]:
    """One pair of tests for each run of patterns that ignore, or that let back in; the last first."""
    lines = [line.rstrip(" ") for line in text.splitlines()]
    lines = [f"{line} " if line.endswith("\\") else line for line in lines]  # that space was escaped
    lines = [line for line in lines if line and line[0] != "#" and (for_folder or line[-1] != "/")]
    runs = []
    for ignored, run in groupby(reversed(lines), lambda line: line[0] != "!"):
        patterns = [line.removeprefix("!").removesuffix("/") for line in run]
        by_name = _any_of([pattern for pattern in patterns if "/" not in pattern], names=True)
        by_path = _any_of([pattern.removeprefix("/") for pattern in patterns if "/" in pattern], names=False)
        runs.append((ignored, by_name, by_path))
    return runs


def _any_of(patterns: list[str], *, names: bool) -> _Test:
    """Most patterns are a plain name or `*.suffix`, and those need no regular expression."""
    plain = {each for each in patterns if not _SPECIAL.search(each)}
    starred = {each for each in patterns if names and each[:1] == "*" and not _SPECIAL.search(each[1:])}
    endings = tuple(each[1:] for each in starred)
    rest = [each for each in {*patterns} - plain - starred if len(re.findall(r"\*+", each)) <= MAX_STARS]
    if not rest:
        return lambda text: text in plain or text.endswith(endings)
    from wcmatch import glob

    expressions = glob.translate(rest, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE, limit=0)[0]
    match = re.compile("|".join(expressions)).match
    return lambda text: text in plain or text.endswith(endings) or match(text)
