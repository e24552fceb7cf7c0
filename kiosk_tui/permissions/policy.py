"""The verdict on a call: deny rules, then ask rules, then allow rules, then the mode."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.contracts.access import MODES, Access, Mode, Verdict
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import visible
from kiosk_tui.permissions import files
from kiosk_tui.permissions.copies import seen_from
from kiosk_tui.permissions.patterns import covers
from kiosk_tui.permissions.rules import (
    FAMILY,
    Rule,
    host_of,
    matches_call,
    names_tool,
    parse_rule,
    split_rules,
    subject_of,
    tool_key,
)
from kiosk_tui.permissions.sandbox import placement
from kiosk_tui.permissions.sandbox.settings import SandboxSettings

if TYPE_CHECKING:
    from kiosk_tui.permissions.commands import Command

MAX_COMMAND = 100_000
MAX_SUGGESTIONS = 5
MAX_SUGGESTION = 120
_UNUSABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # what the system cannot be handed


@dataclass(frozen=True)
class Policy:
    root: Path  # the launch folder, resolved
    rules: tuple[Rule, ...] = ()
    mode: Mode = "default"
    extra_folders: tuple[Path, ...] = ()  # additional working directories
    free_reads: tuple[Path, ...] = ()  # Kiosk's own folders that need no prompt to read
    free_writes: tuple[Path, ...] = ()  # files or folders that need no prompt to write, in plan mode too
    protected: tuple[Path, ...] = ()  # beyond the built-in names
    scripts: frozenset[str] = frozenset()  # protected too, but not hidden from commands; in lower case
    agreed: frozenset[str] | None = None  # the grants that the user has agreed to; None for all
    modes: tuple[Mode, ...] = MODES  # those that may be chosen
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    sandbox_missing: str = "Kiosk has not looked for one yet"  # the answer of `sandbox.missing`

    @cached_property
    def folders(self) -> tuple[Path, ...]:
        return (self.root, *(Path(os.path.realpath(folder)) for folder in self.extra_folders))

    @cached_property
    def limits(self) -> tuple[Rule, ...]:
        """Deny rules, then ask rules."""
        return tuple(rule for kind in ("deny", "ask") for rule in self.rules if rule.decision == kind)

    @cached_property
    def read_limits(self) -> tuple[Rule, ...]:
        return tuple(
            rule
            for rule in self.limits
            if rule.tool == "read" or (rule.specifier and FAMILY.get(rule.tool) == "read")
        )

    @cached_property
    def write_limits(self) -> tuple[Rule, ...]:
        """A file that is denied to Read cannot be changed either."""
        return tuple(
            rule
            for rule in self.limits
            if rule.tool == "edit"
            or (
                rule.specifier
                and rule.tool in FAMILY
                and (FAMILY[rule.tool], rule.decision) != ("read", "ask")
            )
        )

    @cached_property
    def path_allows(self) -> tuple[Rule, ...]:
        return tuple(rule for rule in self.rules if rule.decision == "allow" and rule.tool in FAMILY)


def hides(tool: str, policy: Policy) -> bool:
    """A bare deny hides the tool from the model."""
    return any(
        rule.decision == "deny" and not rule.specifier and names_tool(rule, tool) for rule in policy.limits
    )


def may_read(path: Path, policy: Policy) -> bool:
    """False if a deny or ask Read rule covers the path or what it links to."""
    if not policy.read_limits:
        return True
    return not _UNUSABLE.search(str(path)) and not files.restriction(path, policy, writing=False)


def keeps_to(access: Access, rules: tuple[Rule, ...], policy: Policy) -> bool:
    """Whether these allow rules cover all of a call, even what would need no rule."""
    policy = seen_from(access.root, replace(policy, rules=rules))
    rules = policy.rules
    if access.command is not None:
        from kiosk_tui.permissions.commands import Command

        command = Command(access.command, access.cwd or policy.root)
        alone = Policy(policy.root, rules, extra_folders=policy.folders)
        matches = command.matches_throughout([rule.specifier for rule in rules])
        return matches and _decide(access, command, alone).decision == "allow"
    if paths := [files.spellings(path)[-1] for path in access.reads + access.writes]:
        return all(any(covers(rule, path, policy.folders) for rule in rules) for path in paths)
    return any(matches_call(rule, access) for rule in rules)


def judge(access: Access, policy: Policy) -> Verdict:
    if _UNUSABLE.search("".join(map(str, (access.command, *access.reads, *access.writes)))):
        return Verdict("deny", "it holds a NUL or half a character, which no command or path can")
    if len(access.command or "") > MAX_COMMAND:
        return Verdict("deny", f"the command is over {MAX_COMMAND:,} characters; put it in a file")
    policy = seen_from(access.root, policy)
    command, placed, mode = None, None, policy.mode
    if access.command is not None:
        from kiosk_tui.permissions.commands import Command

        command = Command(access.command, access.cwd or policy.root)
        if placement.wanted(policy):
            policy, placed = placement.place(access, command, policy)
    verdict = _decide(access, command, policy)
    if placed:
        verdict = placement.combine(verdict, placed)
    if verdict.decision == "ask" and mode == "dontAsk":
        verdict = replace(verdict, decision="deny", reason=f"{verdict.reason}, and dontAsk mode never asks")
    if verdict.suggestions and not _would_pass(verdict.suggestions, access, command, policy):
        return replace(verdict, suggestions=())
    return verdict


def _would_pass(texts: tuple[str, ...], access: Access, command: "Command | None", policy: Policy) -> bool:
    """Whether these rules are few, plain and valid, and the call would pass with them."""
    if len(texts) > MAX_SUGGESTIONS or not all(
        len(text) <= MAX_SUGGESTION and text.isprintable() and split_rules(f"{text} x") == [text, "x"]
        for text in texts
    ):
        return False
    try:
        added = tuple(parse_rule(text, "allow", "a suggestion", policy.root) for text in texts)
    except KioskError:
        return False
    return _decide(access, command, replace(policy, rules=added + policy.rules)).decision == "allow"


def _decide(access: Access, command: "Command | None", policy: Policy) -> Verdict:
    limits = [rule.verdict for rule in policy.limits if matches_call(rule, access)]
    needs = []
    for paths, writing in ((access.reads, False), (access.writes, True)):
        for path in paths:
            if limit := files.restriction(path, policy, writing=writing):
                limits.append(limit)
            needs.append(files.permission(path, policy, access.tool, writing=writing))
    if not needs and not command:
        needs.append(_other_tool(access, policy))
    if policy.mode == "bypassPermissions":
        needs = [
            Verdict("allow", "bypassPermissions mode") if need.decision == "ask" else need for need in needs
        ]
    if command:
        needs += command.findings(policy)
    findings = limits + needs
    decision = min((finding.decision for finding in findings), key=("deny", "ask", "allow").index)
    deciding = [finding for finding in findings if finding.decision == decision]
    looks_up = tool_key(access.tool) in ("webfetch", "websearch")
    only_reads = not access.writes and (bool(access.reads) or access.harmless or looks_up)
    return Verdict(
        decision,
        visible(_summary(finding.reason for finding in deciding)),
        read_only=command.read_only if command else only_reads,
        named=command.named if command else (),
        written=command.written if command else (),
        spans=tuple(sorted({span for finding in deciding for span in finding.spans})),
        suggestions=tuple(dict.fromkeys(text for finding in deciding for text in finding.suggestions)),
    )


def _summary(reasons: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(reasons))
    return "; ".join(distinct[:2]) + (f"; and {len(distinct) - 2} more" if len(distinct) > 2 else "")


def _other_tool(access: Access, policy: Policy) -> Verdict:
    if access.harmless:
        return Verdict("allow", "changes nothing")
    tool = tool_key(access.tool)
    if policy.mode == "plan" and tool not in ("webfetch", "websearch", "skill", "agent"):
        return Verdict("ask", f"{access.tool} may change things, and this is plan mode")
    if tool == "webfetch" and not host_of(access):
        return Verdict("ask", "the address names no clear host")
    for rule in policy.rules:
        if rule.decision == "allow" and matches_call(rule, access):
            return rule.verdict
    wanted = access.tool
    if tool == "webfetch":
        wanted = f"WebFetch(domain:{host_of(access)})"
    elif tool in ("skill", "agent"):
        wanted = f"{access.tool}({subject_of(access)}{' *' if tool == 'skill' else ''})"
    is_narrow = wanted.count("*") == (1 if tool == "skill" else 0)  # the name itself holds no wildcard
    return Verdict("ask", f"no rule allows {wanted}", suggestions=(wanted,) if is_narrow else ())
