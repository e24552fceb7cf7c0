"""The paths that a Read or Edit rule covers: gitignore syntax, from the rule's anchor."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from kiosk_tui.permissions.copies import originals
from kiosk_tui.permissions.rules import Rule

_ALTERNATIVES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def expand_braces(text: str) -> list[str]:
    """`a.{b,c}` is `a.b` and `a.c`."""
    if not (match := _ALTERNATIVES.search(text)):
        return [text]
    endings = expand_braces(text[match.end() :])
    return [text[: match.start()] + choice + ending for choice in match[1].split(",") for ending in endings]


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@dataclass(frozen=True)
class Place:
    """A folder or file, and a pattern for what lies in it."""

    base: str
    pattern: str
    case_blind: bool  # as macOS is, so that `.ENV` does not slip past `.env`

    def covers(self, path: str, *, contents: bool) -> bool:
        """With `contents`, what is inside a matching folder matches too, and `x/**` matches `x`."""
        names = originals(path.lower()) if self.case_blind else [path]
        return any(self._covers(name, contents) for name in names)

    def _covers(self, path: str, contents: bool) -> bool:
        if not within(path, self.base):
            return False
        rest = path[len(self.base) :].lstrip("/")
        if not self.pattern or not rest:
            return (contents and self.pattern in ("", "**")) or self.pattern == rest
        return bool(_compile(self.pattern, contents).match(rest))


@lru_cache(maxsize=4096)
def _compile(pattern: str, contents: bool) -> re.Pattern[str]:
    from wcmatch import glob

    stem = pattern.removesuffix("/**")
    patterns = [stem, f"{stem}/**"] if contents else [pattern]
    return re.compile("|".join(glob.translate(patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE)[0]))


def is_relative(rule: Rule) -> bool:
    return not rule.specifier.startswith(("/", "~"))


@lru_cache(maxsize=4096)
def places(rule: Rule, folders: tuple[Path, ...]) -> tuple[Place, ...]:
    """`folders` are the working directories, the project first."""
    restricts = rule.decision != "allow"
    specifier = rule.specifier.removeprefix("!") or "//"
    if is_relative(rule) and rule.specifier:
        anchors = (*map(Path, originals(str(folders[0]))), *folders[1:]) if restricts else folders[:1]
    else:
        anchors = (Path("/") if specifier.startswith("//") else rule.anchor,)
    found = set()
    # A bracket may be a set of letters or, as in `app/[id]`, part of a name.
    for spelling in {*expand_braces(specifier), re.sub(r"(?<!\\)\[", r"\\[", specifier)}:
        names = [name for name in re.sub("^~(?=/|$)", "", spelling).split("/") if name not in ("", ".")]
        readings = [names]
        if names and names[0] not in ("..", "**") and is_relative(rule):
            is_bare = "/" not in spelling.rstrip("/")
            if is_bare or (restricts and names[1:] in ([], ["**"])):
                readings.append(["**", *names])
        for reading in readings:
            fixed = next((i for i, name in enumerate(reading) if re.search(r"[*?[\\]", name)), len(reading))
            pattern = "/".join(reading[fixed:])
            for anchor in anchors:
                base = os.path.normpath(os.path.join(os.path.realpath(anchor), *reading[:fixed]))
                # A link inside a project must not widen what a rule allows.
                trusts_links = restricts or specifier.startswith(("//", "~"))
                for start in (base, os.path.realpath(base) if trusts_links else base):
                    found.add(
                        Place(start.lower(), pattern.lower(), True)
                        if restricts
                        else Place(start, pattern, False)
                    )
    return tuple(found)


def covers(rule: Rule, path: str, folders: tuple[Path, ...], *, contents: bool = True) -> bool:
    if rule.decision == "allow" and re.search(r"(?<!\*)\*[^*/]*$", rule.specifier):
        contents = False  # `src/*` allows one level
    return any(place.covers(path, contents=contents) for place in places(rule, folders))


def sieve(rules: tuple[Rule, ...], folders: tuple[Path, ...]) -> Callable[[str], object]:
    """A test for many paths: quick, and false only for a path that none of these deny or ask rules covers."""
    fixed = [
        max(re.split(r"(?s)\[.*|\\.?|[*?/]", place.pattern), key=len) or place.base
        for rule in rules
        for place in places(rule, folders)
    ]
    search = re.compile("|".join(map(re.escape, fixed)) or "(?!)").search
    return lambda path: any(map(search, originals(path.lower())))


def first_covering(rules: tuple[Rule, ...], path: str, folders: tuple[Path, ...]) -> Rule | None:
    """The first deny or ask rule that covers the path and that no later `!` rule lifts."""
    for index, rule in enumerate(rules):
        if rule.specifier.startswith("!") or not covers(rule, path, folders):
            continue
        lifts = [
            later
            for later in rules[index + 1 :]
            if later.specifier.startswith("!")
            and (later.source, later.decision) == (rule.source, rule.decision)
        ]
        if not (lifts and rule.specifier and is_relative(rule)):
            return rule
        # As in git, a file cannot be let out of a folder that is itself blocked.
        levels = map(str, (path, *Path(path).parents))
        blocked = [level for level in levels if covers(rule, level, folders, contents=False)] or [path]
        if not all(any(covers(lift, level, folders, contents=False) for lift in lifts) for level in blocked):
            return rule
    return None
