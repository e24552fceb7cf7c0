"""Verdicts on the parts of a shell command."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.contracts.access import Verdict
from kiosk_tui.contracts.text import short_path, shorten
from kiosk_tui.permissions import files, git_settings
from kiosk_tui.permissions.parts import WRITES, Part, Span, Touch
from kiosk_tui.permissions.reach import Reach
from kiosk_tui.permissions.rules import Rule, matches_command
from kiosk_tui.permissions.sandbox.placement import INSIDE
from kiosk_tui.permissions.shell import analyse
from kiosk_tui.permissions.suggest import suggest

if TYPE_CHECKING:
    from kiosk_tui.permissions.policy import Policy

MAX_JUDGED = 10_000  # a longer command asks
READ_ONLY = "read-only command"
_OPENS = ("read", "tree", *WRITES)


class Command:
    """One command, analysed once and then judged under any policy."""

    def __init__(self, text: str, cwd: Path) -> None:
        self._text, self._cwd = text, cwd
        self._unagreed = cache(git_settings.unagreed)
        analysis = analyse(text, cwd)
        self._parts = analysis.parts
        if len(text) > MAX_JUDGED:
            self._parts.append(Part((0, len(text)), "unclear", f"is over {MAX_JUDGED:,} characters"))
        touches = [touch for part in self._parts for touch in part.touches]
        self.written = _tidy(touch.path for touch in touches if touch.use in WRITES)
        opened = [touch.path for touch in touches if touch.use in _OPENS and touch.path != cwd]
        self.named = _tidy([path for part in self._parts for path in part.named] + opened)
        self.read_only = not analysis.moves and all(
            part.kind == "reads" and all(touch.use not in WRITES for touch in part.touches)
            for part in self._parts
        )

    def matches(self, patterns: Iterable[str]) -> bool:
        return any(matches_command(pattern, *part.names) for pattern in patterns for part in self._parts)

    def matches_throughout(self, patterns: list[str]) -> bool:
        runs = [part for part in self._parts if part.words and part.kind != "hidden"]
        return all(any(matches_command(pattern, *part.names) for pattern in patterns) for part in runs)

    def opens_guarded(self, policy: "Policy") -> bool:
        """Whether it plainly reads or writes a path that the sandbox would keep from it."""
        return any(
            files.restriction(touch.path, policy, writing=touch.use in WRITES)
            for part in self._parts
            for touch in part.touches
            if touch.path and touch.use in _OPENS
        )

    def findings(self, policy: "Policy") -> list[Verdict]:
        found = list(self._findings(policy))
        # Beside anything else, a part that only reads is not worth a word.
        return [each for each in found if each.reason != READ_ONLY] or [Verdict("allow", READ_ONLY)]

    def _findings(self, policy: "Policy") -> Iterator[Verdict]:
        text = self._text.strip()
        limits = [rule for rule in policy.limits if rule.tool == "bash" and rule.specifier]
        allows = [rule for rule in policy.rules if rule.tool == "bash" and rule.decision == "allow"]
        exact = next((rule for rule in allows if rule.specifier == text and "*" not in text), None)
        reach, is_caught = Reach(policy), False
        for part in self._parts:
            found = list(self._limits(part, limits, policy, reach, is_exact=bool(exact)))
            is_caught |= bool(found)
            if part.kind != "hidden":
                found += self._needs(part, allows, exact, policy, reach)
            yield from (
                each if each.decision == "allow" else replace(each, spans=(part.span,)) for each in found
            )
        for rule in limits:
            if matches_command(rule.specifier, text) and (not is_caught or rule.decision == "deny"):
                yield replace(rule.verdict, spans=() if is_caught else ((0, len(self._text)),))

    def _limits(
        self, part: Part, limits: list[Rule], policy: "Policy", reach: Reach, *, is_exact: bool
    ) -> Iterator[Verdict]:
        """What stands against a part whatever the mode and the wildcards allow."""
        doubts = []
        is_contained = policy.mode == "auto"  # the sandbox then guards the paths, but not git's history
        for rule in limits:
            if matches_command(rule.specifier, *part.aliases):
                yield rule.verdict
            elif part.stem and rule.specifier.startswith(part.stem):
                doubts.append(f"may turn out to match {rule.text}")
        guards_paths = not is_contained and (policy.read_limits or policy.write_limits)
        if part.kind == "unclear" and (limits or guards_paths):
            doubts.append(part.why)
        is_free = is_contained or policy.mode == "bypassPermissions"
        if part.repository and policy.agreed is not None and not is_free:
            top = self._unagreed(part.repository, policy.agreed)
            why = "can run programs that git's settings name"
            if top and policy.root.is_relative_to(top):
                yield Verdict("ask", f"{self._quote(part.span)} {why}; /trust lists them")
            elif top:  # no dialog lists another repository's
                doubts.append(f"{why} in {short_path(top, policy.root)}")
        if self._is_critical(part, policy):
            risk = "could remove the project, your home or a system folder"
            yield Verdict("ask", f"{self._quote(part.span)} {risk}")
        for touch in dict.fromkeys(part.touches):
            for found in reach.check(touch):
                if isinstance(found, Verdict):
                    yield found
                elif not is_contained or touch.use in ("index", "history"):
                    doubts.append(found)
        for doubt in () if is_exact else doubts:
            yield Verdict("ask", f"{self._quote(part.span)} {doubt}", suggestions=self._exact_rule())

    def _needs(
        self, part: Part, allows: list[Rule], exact: Rule | None, policy: "Policy", reach: Reach
    ) -> list[Verdict]:
        """What a part needs from the allow rules or the mode."""
        if policy.mode == "bypassPermissions":
            return [Verdict("allow", "bypassPermissions mode")]
        if policy.mode == "auto":
            return [Verdict("allow", INSIDE)]
        refusal = f"{self._quote(part.span)} {part.why or 'is not a read-only command'}"
        writes = [touch for touch in part.touches if touch.use in WRITES]
        if policy.mode == "plan" and part.kind != "reads":
            return [Verdict("ask", refusal)]
        if part.kind == "unclear":
            return [exact.verdict if exact else Verdict("ask", refusal)]
        is_understood = part.kind == "reads" or (part.kind == "edits" and policy.mode == "acceptEdits")
        links = [Touch("read", link) for touch in part.touches for link in reach.links.get(touch, ())]
        touches = dict.fromkeys(part.touches + links if is_understood else ())
        needs = {touch: self._permission(part, touch, policy) for touch in touches}
        if is_understood and all(need.decision == "allow" for need in needs.values()):
            return [needs[touch] for touch in writes] or [Verdict("allow", READ_ONLY)]
        if policy.mode == "plan" and writes:
            return list(needs.values())
        for rule in allows:
            if rule is exact or not rule.specifier:
                return [rule.verdict]
            is_barred = (part.kind == "exact" and "*" in rule.specifier) or (part.kind == "reads" and writes)
            if not is_barred and matches_command(rule.specifier, *part.names):
                return [rule.verdict]
        return list(needs.values()) or [Verdict("ask", refusal, suggestions=suggest(part))]

    def _permission(self, part: Part, touch: Touch, policy: "Policy") -> Verdict:
        if touch.path is None:
            return Verdict("ask", f"{self._quote(part.span)} uses a path that is known only when it runs")
        return files.permission(touch.path, policy, "Bash", writing=touch.use in WRITES)

    def _is_critical(self, part: Part, policy: "Policy") -> bool:
        if not part.words or os.path.basename(part.words[0].text) not in ("rm", "rmdir"):
            return False
        dear = (policy.root, Path(os.path.realpath(self._cwd)), Path(os.path.realpath(Path.home())))
        removed = [Path(os.path.realpath(t.path)) for t in part.touches if t.use == "remove" and t.path]
        if any(len(path.parts) <= 2 or any(d.is_relative_to(path) for d in dear) for path in removed):
            return True
        return any(re.fullmatch(r'(~|"?\$[^/]*)/"?\*?', word.raw) for word in part.words)

    def _exact_rule(self) -> tuple[str, ...]:
        return () if re.search("[*$`]", self._text) else (f"Bash({self._text.strip()})",)

    def _quote(self, span: Span) -> str:
        text = " ".join(self._text[span[0] : span[1]][:200].split())
        return f"`{shorten(text, 50)}`"


def _tidy(paths: Iterable[Path | None]) -> tuple[Path, ...]:
    tidy = (Path(os.path.normpath(path)) if ".." in path.parts else path for path in paths if path)
    return tuple(dict.fromkeys(tidy))
