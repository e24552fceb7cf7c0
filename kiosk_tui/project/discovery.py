"""Finding the Markdown files of skills, commands and agents: each real file once, within bounds."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from kiosk_tui.permissions.patterns import within
from kiosk_tui.project import places
from kiosk_tui.project.disk import Signature, settled, signature_of
from kiosk_tui.project.fields import Fields, Origin, Place
from kiosk_tui.project.files import Files, MayLeave, Plugin
from kiosk_tui.store.folders import claude_folder

MAX_BYTES = 512 * 1024
MAX_ENTRIES = 5000  # below one folder of skills, commands or agents
MAX_DEPTH = 6

T = TypeVar("T")


def own_origins(root: Path) -> tuple[Origin, Origin]:
    """The administrator's and the user's."""
    managed = Origin("managed", f"{places.MANAGED}/.claude", root)
    return managed, Origin("user", str(claude_folder()), root)


def launch_folders(root: Path) -> list[str]:
    """From the project up to the top of its repository."""
    above = places.lineage(str(root))
    return above[above.index(places.checkouts(str(root))[0]) :][::-1]


def project_origins(root: Path, folders: Iterable[str]) -> list[Origin]:
    users = (claude_folder(), Path.home() / ".claude")
    homes = {os.path.realpath(each.parent) for each in users if each.name == ".claude"}
    return [
        Origin("project", os.path.join(folder, ".claude"), root, project=True)
        for folder in folders
        if folder not in homes and (folder == str(root) or os.path.isdir(f"{folder}/.claude"))
    ]


def plugin_origin(plugin: Plugin, root: Path) -> Origin:
    variables = tuple(plugin.variables.items())
    return Origin(f"plugin {plugin.name}", str(plugin.root), root, plugin.project, plugin.name, variables)


@dataclass(frozen=True)
class _Parser:
    """Equal from one look to the next, so that `Files` keeps what it built."""

    build: Callable[[Fields], object]
    place: Place

    def __call__(self, text: str) -> tuple[object, list[str]]:
        fields = Fields(text, self.place)
        return self.build(fields), fields.problems


@dataclass
class _Look:
    """What one folder gave, and all that it depended on."""

    seen_before: set[str]
    signatures: dict[str, Signature | None] = field(default_factory=dict)
    allowed: dict[Path, bool] = field(default_factory=dict)  # what `outside` answered
    settled: bool = True
    seen: set[str] = field(default_factory=set)
    found: list[Any] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    folders: set[Path] = field(default_factory=set)


_LOOKS: WeakKeyDictionary[Files, dict[object, _Look]] = WeakKeyDictionary()


class Finder:
    """One look at one kind of file. Read the origins best first."""

    def __init__(self, files: Files, outside: MayLeave) -> None:
        self._files, self._outside = files, outside
        self._look = _Look(set())
        self._budget = MAX_ENTRIES

    def read(
        self,
        origin: Origin,
        starts: Iterable[Path],
        build: Callable[[Fields], T | None],
        skills: bool = False,
    ) -> Iterator[T]:
        """What `build` makes of each Markdown file in `starts` or, with `skills`, of each SKILL.md."""
        files, looks = self._files, _LOOKS.setdefault(self._files, {})
        for start in starts:
            if not os.path.lexists(start):
                files.entries(start)  # so that its arrival is noticed
                continue
            real, seen = os.path.realpath(start), self._look.seen
            key = (origin, start, real, build)
            if (earlier := looks.pop(key, None)) and earlier.seen_before == seen and self._holds(earlier):
                look = self._look = looks[key] = earlier
            else:
                look = self._look = _Look(seen, seen=set(seen))
                problems, folders = files.problems, files.folders
                files.problems, files.folders = look.problems, look.folders
                look.found += self._read(origin, start, real, build, skills)
                files.problems, files.folders = problems, folders
                if look.settled:
                    looks[key] = look
            files.problems += look.problems
            files.folders |= look.folders
            yield from look.found

    def _holds(self, look: _Look) -> bool:
        same = all(signature_of(path) == signature for path, signature in look.signatures.items())
        return same and all(self._outside(path) == answer for path, answer in look.allowed.items())

    def _read(
        self, origin: Origin, start: Path, real: str, build: Callable[[Fields], object], skills: bool
    ) -> Iterator[object]:
        self._budget = MAX_ENTRIES
        self._depend(str(start))
        if not self._may_follow(origin, start, real, ""):
            return
        found = [(start, real, "")] if os.path.isfile(real) else self._walk(origin, start, real, (), skills)
        for path, target, name in found:
            if target not in self._look.seen:
                self._look.seen.add(target)
                place = Place(origin, str(path), target, name or (path.parent.name if skills else path.stem))
                built, problems = self._files.read(path, _Parser(build, place), MAX_BYTES) or (None, [])
                self._files.problems += problems
                if built is not None:
                    yield built

    def _depend(self, path: str) -> None:
        """Called before the path is read, so that a write in between shows at the next look."""
        self._look.signatures[path] = signature = signature_of(path)
        self._look.settled &= settled(signature)

    def _walk(
        self, origin: Origin, folder: Path, real: str, trail: tuple[str, ...], skills: bool
    ) -> Iterator[tuple[Path, str, str]]:
        """Each file's path as written, its real path, and the name that its place gives it."""
        if real in self._look.seen:
            return
        self._look.seen.add(real)
        if skills and trail and (main := self._resolve(origin, folder, real, "SKILL.md")):
            if target := main[0]:
                yield folder / "SKILL.md", target, trail[-1]
            return
        entries = self._files.entries(folder)
        if not entries and not (skills and trail) and os.path.exists(real) and not os.access(real, os.R_OK):
            self._report(folder, "this folder cannot be read. Check its permissions.")
        if skills and trail:
            entries = [path for path in entries if path.name.lower() == "skill.md"] or entries
        for path in entries:
            self._budget -= 1
            if self._budget == -1:
                cause = f"files past the first {MAX_ENTRIES:,} are skipped. Move some elsewhere."
                self._report(folder, cause)
            if self._budget < 0:
                return
            name = path.name
            target, is_folder = self._resolve(origin, folder, real, name) or ("", False)
            if not target or name == "node_modules":
                continue
            if is_folder and len(trail) < MAX_DEPTH:
                yield from self._walk(origin, path, target, (*trail, name), skills)
            elif is_folder:
                self._report(path, f"this is over {MAX_DEPTH} folders deep, so it is skipped. Move it up.")
            elif not name.lower().endswith(".md"):
                continue
            elif not skills:
                yield path, target, ":".join((*trail, name[:-3]))
            elif name.lower() == "skill.md":
                yield path, target, folder.name
            elif not trail and not name[:-3].isupper() and name.lower() != "readme.md":
                self._report(path, f"a skill needs a folder of its own. Move it to {name[:-3]}/SKILL.md.")

    def _resolve(self, origin: Origin, folder: Path, real: str, name: str) -> tuple[str, bool] | None:
        """An entry's real path, empty if it is to be skipped, and whether it is a folder. None if absent."""
        self._depend(target := f"{real}/{name}")
        try:
            mode = os.lstat(target).st_mode
        except OSError as error:
            if isinstance(error, PermissionError):
                self._report(folder / name, "this cannot be read. Check its folder's permissions.")
            return None
        if not stat.S_ISLNK(mode):
            return target, stat.S_ISDIR(mode)
        target = os.path.realpath(target)
        is_folder = os.path.isdir(target)
        wanted = not os.path.isfile(target) or name.lower().endswith(".md")
        return target if wanted and self._may_follow(origin, folder / name, target, real) else "", is_folder

    def _may_follow(self, origin: Origin, path: Path, real: str, admitted: str) -> bool:
        """`admitted` is the real folder that holds the link."""
        if real in self._look.seen:
            return False
        if not os.path.exists(real):
            self._report(path, "this link leads nowhere. Correct or remove it.")
            return False
        if not origin.project and not origin.plugin:
            return True
        homes = [origin.folder] if origin.plugin else [str(origin.root), os.path.dirname(origin.folder)]
        if os.path.isfile(real) and not real.lower().endswith(".md"):
            # Its first lines would reach the model as a description, and it may be `.env`.
            cause = "this leads to a file that is not Markdown, so it is skipped. Link to a .md file."
        elif any(home and within(real, home) for home in (*homes, admitted)):
            return True
        elif origin.plugin:
            cause = "this leads out of the plugin, so it is skipped. Copy it into the plugin."
        elif self._look.allowed.setdefault(Path(real), self._outside(Path(real))):
            return True
        else:
            cause = "this leads out of the project, so it waits for your trust. Trust the project, or copy it here."
        self._report(path, cause)
        return False

    def _report(self, path: Path, cause: str) -> None:
        self._files.report(self._files.label(path), cause)
