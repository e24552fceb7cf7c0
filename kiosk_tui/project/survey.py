"""One pass over the places where instructions live: what loads, in which order, and why."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path

from kiosk_tui.contracts.text import short_path, visible
from kiosk_tui.permissions.patterns import within
from kiosk_tui.project import frontmatter, markdown, places
from kiosk_tui.project.disk import Disk, FileFault, read_text
from kiosk_tui.project.memory import INDEX_BYTES, INDEX_LINES, loaded_part
from kiosk_tui.project.places import below, lineage
from kiosk_tui.project.touched import Scope, Touched
from kiosk_tui.store.folders import claude_folder

MAX_BYTES = 256 * 1024
MAX_INDEX_BYTES = 4 * 1024 * 1024  # only its start loads
MAX_PATHS = 2000  # files, imports and rule folders together
MAX_HOPS = 4
FOR_RULE = "rule for "
FOR_FOLDER = "instructions for "
MEMORY = "the model's memory"

CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
AGENTS_FILES = ("AGENTS.md", ".claude/AGENTS.md")
RULES = ".claude/rules"

as_path = lru_cache(2 * MAX_PATHS)(Path)  # making them anew would be most of a survey's work


@dataclass(frozen=True)
class InstructionFile:
    path: Path  # the real one
    label: str
    why: str
    text: str


@dataclass(frozen=True)
class WaitingRule:
    path: Path
    label: str
    patterns: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class Criteria:
    may_read: Callable[[Path], bool]
    permits: Callable[[str], bool]  # given a line as in `Settings.grants`
    excludes: tuple[str, ...] = ()
    kinds: str = "claude-md-or-agents-md"
    every_rule: bool = False  # as if each rule's paths had been touched
    memory_index: str | None = None
    own_excludes: tuple[str, ...] = ()  # those of `excludes` that are not the project's


@dataclass(frozen=True)
class Document:
    text: str = ""
    imports: dict[str, int] = field(default_factory=dict)
    patterns: tuple[str, ...] = ()
    fault: FileFault | None = None
    broken: bool = False


class State:
    """What outlasts a survey."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.touched = Touched(root)
        self.disk = Disk()
        self.last_good: dict[str, Document] = {}
        self.restored: dict[str, str] = {}  # a rule's real path: why it is in force

    @cached_property
    def checkouts(self) -> tuple[str, str]:
        return places.checkouts(self.root)

    @cached_property
    def users_folders(self) -> set[str]:
        """They lie above most projects, but what they hold is not the project's."""
        folders = (str(claude_folder()), os.path.expanduser("~/.claude"))
        return {
            os.path.join(os.path.realpath(os.path.dirname(each)), os.path.basename(each)) for each in folders
        }


def _read_plain(path: str) -> Document:
    return _read(path, lambda text: ((), text))


def _read_rule(path: str) -> Document:
    def unwrap(text: str) -> tuple[tuple[str, ...], str]:
        block, body = frontmatter.split(text)
        return tuple(frontmatter.parse(block).strings("paths")), body

    return _read(path, unwrap)


def _read_index(path: str) -> Document:
    """It imports nothing, because the model writes it unasked."""
    whole = _read(path, lambda text: ((), frontmatter.split(text)[1]), MAX_INDEX_BYTES)
    if (start := loaded_part(whole.text)) == whole.text:
        return Document(start, fault=whole.fault)
    cut = f"only the first {INDEX_LINES} lines or {INDEX_BYTES // 1000} KB load. Move details to other files."
    return Document(f"{start}\n[The file goes on, but {cut}]", fault=FileFault(cut))


def _read(
    path: str, unwrap: Callable[[str], tuple[tuple[str, ...], str]], limit: int = MAX_BYTES
) -> Document:
    try:
        text, fault = read_text(path, limit)
    except FileFault as error:
        return Document(fault=error)
    try:
        patterns, body = unwrap(text)
    except FileFault as error:
        return Document(*markdown.scan(text), fault=error, broken=True)
    return Document(*markdown.scan(body, text.count("\n") - body.count("\n") + 1), patterns, fault)


def _present(folder: str) -> frozenset[str]:
    """Looked up by name, because listing a folder can take seconds."""
    names = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude", "rules")
    return frozenset(name for name in names if os.path.lexists(f"{folder}/{name}"))


def _rule_names(folder: str) -> list[str]:
    """The Markdown files in a folder, and its subfolders with a slash after them."""
    try:
        with os.scandir(folder) as entries:
            names = [f"{entry.name}/" if os.path.isdir(entry) else entry.name for entry in entries]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError:
        return [""]  # stands for the folder itself, which is then reported
    return sorted(name for name in names if name.lower().endswith((".md", "/")) and name[0] != ".")


class Survey:
    def __init__(self, criteria: Criteria, state: State) -> None:
        self._root, self._criteria, self._state = state.root, criteria, state
        self._ask = state.disk.ask
        self._excluded = Scope("/", criteria.excludes)
        self._budget = MAX_PATHS
        self._walked: set[str] = set()
        self._source = self._root  # the folder whose instructions are being read
        self._own = ""  # "managed" or "your" while they are not the project's
        self.files: dict[str, InstructionFile] = {}
        self.waiting: dict[str, WaitingRule] = {}
        self.problems: list[str] = []
        self.faulty: dict[Path, str] = {}  # the real path and the label of each file with a problem
        self.outside: dict[str, str] = {}  # a grant that the project needs: the folder that needs it
        self.folders: set[str] = set()  # where a change to one of these files would show
        state.disk.begin()
        self._read_own("managed", places.MANAGED)
        if criteria.kinds != "managed-only":
            self._watch(str(claude_folder()))
            self._read_own("your", str(claude_folder()))
            self._read_project()
        if index := criteria.memory_index:
            self._own = "your"
            if real := self._admit(index):
                self._add(index, real, MEMORY, self._document(_read_index, index), 0)

    def _read_own(self, whose: str, folder: str) -> None:
        self._own = whose
        names = self._ask(_present, folder)
        if "CLAUDE.md" in names:
            self._load(f"{folder}/CLAUDE.md", f"{whose} instructions")
        if "rules" in names:
            self._rules(f"{folder}/rules", self._root, f"{whose} rule")
        self._own = ""

    def _read_project(self) -> None:
        above = {folder: self._entries(folder) for folder in lineage(self._root)}
        kinds = self._criteria.kinds
        has_claude = any(name in CLAUDE_FILES for names in above.values() for name in names)
        agents = kinds == "claude-md-and-agents-md" or (kinds != "claude-md" and not has_claude)
        worktree, main = self._state.checkouts
        for folder, names in above.items():
            # A worktree inside its main checkout has its own copy of the files.
            if below(worktree, folder) and within(folder, main):
                twin = self._entries(worktree + folder[len(main) :])
                names = [name for name in names if name not in twin]
            self._folder(folder, names, agents, "project instructions", "project rule")
        for folder in self._state.touched.folders:
            if names := self._entries(folder):
                why = f"{FOR_FOLDER}{self._label(folder)}/"
                self._folder(folder, names, agents, why, why)

    def _entries(self, folder: str) -> list[str]:
        """The instruction files and the rules folder that one folder holds, in the order that they load."""
        names = set(self._ask(_present, folder))
        if not names or folder in self._state.users_folders:
            return []
        inner = os.path.join(folder, ".claude")
        if ".claude" in names and inner not in self._state.users_folders:
            self._watch(inner)
            names |= {f".claude/{name}" for name in self._ask(_present, inner)}
        return [name for name in (*CLAUDE_FILES, *AGENTS_FILES, RULES) if name in names]

    def _folder(self, folder: str, names: list[str], agents: bool, why: str, why_rule: str) -> None:
        self._source = folder
        if self._criteria.kinds != "claude-md-and-agents-md" and set(names) & set(CLAUDE_FILES):
            agents = False
        for name in names:
            if name == RULES:
                self._rules(os.path.join(folder, name), folder, why_rule)
            elif agents or name in CLAUDE_FILES:
                self._load(os.path.join(folder, name), why)

    def _rules(self, folder: str, base: str, why: str) -> None:
        real = self._ask(os.path.realpath, folder)
        if real in self._walked or not self._spend(folder):
            return
        self._walked.add(real)
        self._watch(real)
        for name in self._ask(_rule_names, folder):
            if not name:
                self._report(folder, FileFault("this folder cannot be read. Check its permissions."))
            elif name.endswith("/"):
                self._rules(f"{folder}/{name[:-1]}", base, why)
            else:
                self._rule(f"{folder}/{name}", base, why)

    def _rule(self, path: str, base: str, why: str) -> None:
        real = self._admit(path)
        if real is None or real in self.waiting:
            return
        state = self._state
        rule = self._document(_read_plain if self._criteria.every_rule else _read_rule, path)
        if rule.broken:
            rule = state.last_good.get(real, rule)
        elif rule.text:
            state.last_good[real] = rule
        if rule.patterns and real in state.restored:
            why = state.restored[real]
        elif rule.patterns and (match := state.touched.match(base, rule.patterns)):
            why = FOR_RULE + self._label(match.rstrip("/"))
        elif rule.patterns:
            self.waiting[real] = WaitingRule(as_path(real), self._label(path), rule.patterns, rule.text)
            return
        self._add(path, real, why, rule, 0)

    def _load(self, path: str, why: str, hops: int = 0) -> None:
        if real := self._admit(path):
            self._add(path, real, why, self._document(_read_plain, path), hops)

    def _add(self, path: str, real: str, why: str, document: Document, hops: int) -> None:
        if not document.text:
            return
        label = self._label(path)
        self.waiting.pop(real, None)
        self.files[real] = InstructionFile(as_path(real), label, why, document.text)
        for written, line in document.imports.items():
            if not self._spend(path):
                return
            target = self._find_import(written, path, real)
            if target is None:
                # Anything else may be a person's handle or a package, and a file in a home is optional.
                if written.lower().endswith(".md") and not written.startswith("~"):
                    self._report(path, FileFault(f"@{written} does not exist. Correct the path.", line))
            elif hops < MAX_HOPS:
                self._load(target, f"imported by {label}", hops + 1)
            elif self._ask(os.path.realpath, target) not in self.files:
                cause = f"@{written} is over {MAX_HOPS} imports deep, so it is skipped. Import it sooner."
                self._report(path, FileFault(cause, line))

    def _find_import(self, written: str, path: str, real: str) -> str | None:
        """An import starts at the file that holds it or, failing that, at the link to that file."""
        name = os.path.expanduser(written) if written.startswith("~/") else written
        for importer in (real, path):
            target = os.path.normpath(os.path.join(os.path.dirname(importer), name))
            if self._ask(os.path.isfile, target):
                return target
            if "." in os.path.basename(target):
                self._watch(os.path.dirname(target))
        return None

    def _admit(self, path: str) -> str | None:
        """The real path of a file that may load and has not yet."""
        if not self._spend(path):
            return None
        real = self._ask(os.path.realpath, path)
        self._watch(os.path.dirname(path))
        if real != path:
            self._watch(os.path.dirname(real))
        if self._own != "managed" and self._criteria.excludes and self._is_excluded(path, real):
            return None
        grant = None
        if not self._own and not within(real, self._root) and not within(real, self._source):
            grant = visible(f"Load {self._label(real)}, from outside the project, as instructions")
            self.outside[grant] = self._source
        if real in self.files:
            return None
        if not all(self._criteria.may_read(as_path(name)) for name in {path, real}):
            cause = "a permission rule keeps this file from the model. Change the rule to load it."
        elif grant and not self._criteria.permits(grant):
            cause = (
                "this lies outside the project, so it waits for your trust. "
                "Start Kiosk again and trust the project when asked, or pass --trust."
            )
        elif real != path and not self._ask(os.path.exists, path):
            cause = "this link leads nowhere. Correct or remove it."
        else:
            return real
        self._report(path, FileFault(cause))
        return None

    def _is_excluded(self, path: str, real: str) -> bool:
        """A project needs trust to exclude what is not its own."""
        if not self._excluded.first([path, real]):
            return False
        is_projects = not self._own and any(within(self._source, top) for top in self._state.checkouts)
        if is_projects or Scope("/", self._criteria.own_excludes).first([path, real]):
            return True
        grant = visible(f"Switch off your instructions in {self._label(path)}")
        self.outside[grant] = self._source
        return self._criteria.permits(grant)

    def _document(self, read: Callable[[str], Document], path: str) -> Document:
        document = self._ask(read, path)
        if document.fault:
            self._report(path, document.fault)
        return document

    def _spend(self, path: str) -> bool:
        self._budget -= 1
        if self._budget == -1:
            cause = f"there are over {MAX_PATHS:,} rules and imports, so the rest are skipped. Remove some."
            self._report(path, FileFault(cause))
        return self._budget >= 0

    def _watch(self, folder: str) -> None:
        """Watch a folder or, until it exists, the nearest one above it."""
        if not self._ask(os.path.isdir, folder):
            above = lineage(os.path.abspath(folder))
            *_, folder = takewhile(lambda each: self._ask(os.path.isdir, each), above)
        self.folders.add(folder)

    def _label(self, path: str) -> str:
        return below(path, self._root) or short_path(Path(path), Path(self._root))

    def _report(self, path: str, fault: FileFault) -> None:
        problem = fault.at(self._label(path))
        if problem not in self.problems:
            self.problems.append(problem)
            self.faulty[as_path(self._ask(os.path.realpath, path))] = self._label(path)
