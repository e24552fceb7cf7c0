"""Whether what a command touches reaches, at any depth, a file that a rule keeps from it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.contracts.access import Verdict
from kiosk_tui.contracts.text import short_path
from kiosk_tui.permissions import files, git
from kiosk_tui.permissions.copies import originals
from kiosk_tui.permissions.parts import WRITES, Touch, entries
from kiosk_tui.permissions.patterns import first_covering, places, sieve, within
from kiosk_tui.permissions.rules import Rule

if TYPE_CHECKING:
    from kiosk_tui.permissions.policy import Policy

MAX_ENTRIES = 50_000  # looked at for one command
Doubt = str  # it cannot be ruled out that the touch reaches such a file


class Reach:
    def __init__(self, policy: "Policy") -> None:
        self._policy = policy
        self._entries = 0
        self.links: dict[Touch, list[Path | None]] = {}  # those that each touch follows

    def check(self, touch: Touch) -> Iterator[Verdict | Doubt]:
        policy, (use, path, _) = self._policy, touch
        rules = policy.write_limits if use in WRITES else policy.read_limits
        if use in ("list", "mention") and not any(rule.specifier for rule in rules):
            return
        if path is None:
            if rules and use != "list":
                yield f"may reach what {rules[0].text} covers"
            return
        is_folder = os.path.isdir(path)
        if (is_folder or use != "list") and (limit := files.restriction(path, policy, writing=use in WRITES)):
            yield replace(limit, decision="ask") if use == "mention" else limit
        elif is_folder and use == "links":
            yield from self._walk(touch, os.path.realpath(path), rules)
        elif is_folder and rules and use in ("tree", "remove", "index", "history"):
            folder = os.path.realpath(path)
            if near := next((rule for rule in rules if self._is_near(rule, folder.lower())), None):
                walks = use in ("tree", "remove")
                yield from self._walk(touch, folder, rules) if walks else self._git(touch, folder, near)

    def _is_near(self, rule: Rule, folder: str) -> bool:
        bases = [place.base for place in places(rule, self._policy.folders)]
        is_near = any(within(b, name) or within(name, b) for b in bases for name in originals(folder))
        return rule.specifier[:1] != "!" and (is_near or folder.endswith(("/.claude", "/.claude/worktrees")))

    def _git(self, touch: Touch, folder: str, near: Rule) -> Iterator[Verdict | Doubt]:
        policy, names = self._policy, git.tracked(Path(folder))
        for name in filter(sieve(policy.read_limits, policy.folders), names or ()):
            if within(name, folder) and (rule := first_covering(policy.read_limits, name, policy.folders)):
                reason = f"git may show {short_path(Path(name), policy.root)}: {rule.verdict.reason}"
                yield Verdict("ask", f"{reason}; name the files, or use --stat")
                return
        if names is None or touch.use == "history":
            yield f"may show from git's history what {near.text} covers"

    def _walk(self, touch: Touch, folder: str, rules: tuple[Rule, ...]) -> Iterator[Verdict | Doubt]:
        policy, links = self._policy, self.links.setdefault(touch, [])
        folders, removes = policy.folders, touch.use == "remove"
        pending, seen, is_suspect = [folder], {folder}, sieve(rules, folders)
        while pending:
            for entry in entries(pending.pop()):
                self._entries += 1
                if self._entries > MAX_ENTRIES:
                    if rules:
                        yield f"reaches over {MAX_ENTRIES:,} files, too many to check"
                    else:
                        links.append(None)
                    return
                follows = touch.use == "links" and entry.is_symlink()
                if follows:
                    links.append(Path(entry.path))
                if os.path.isdir(entry) if follows else entry.is_dir(follow_symlinks=False):
                    target = os.path.realpath(entry) if follows else entry.path
                    pending += [] if target in seen else [target]
                    seen.add(target)
                elif touch.only and not any(fnmatchcase(entry.name, name) for name in touch.only):
                    continue
                covered = follows or (is_suspect(entry.path) and first_covering(rules, entry.path, folders))
                if covered and (limit := files.restriction(Path(entry.path), policy, writing=removes)):
                    advice = "name narrower paths" + ("" if removes else ", or use Grep")
                    yield replace(limit, reason=f"it reaches {limit.reason}; {advice}")
                    return
