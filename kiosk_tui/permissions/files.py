"""Verdicts on reading or writing one path."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.contracts.access import Verdict
from kiosk_tui.contracts.text import short_path
from kiosk_tui.permissions.patterns import covers, expand_braces, first_covering, within
from kiosk_tui.permissions.rules import tool_key

if TYPE_CHECKING:
    from kiosk_tui.permissions.policy import Policy

# Writing one of these can make a later, innocent command run something.
_PROTECTED_NAMES = """
    .git .config/git .vscode .idea .husky .cargo .devcontainer .yarn .mvn .claude .kiosk
    .gitconfig .gitmodules .bashrc .bash_{profile,login,aliases,logout} .zshrc .zprofile .zshenv .zlogin
    .zlogout .profile .envrc .npmrc .yarnrc{,.yml} .pnp.cjs .pnp.loader.mjs .pnpmfile.cjs {,.}bunfig.toml
    .bazelrc .bazelversion .bazeliskrc .pre-commit-config.yaml {,.}lefthook.{yml,yaml}
    {gradle,maven}-wrapper.properties .devcontainer.json .ripgreprc pyrightconfig.json .mcp.json .claude.json
"""
_PROTECTED = re.compile(
    "|".join(re.escape(f"/{name}/") for names in _PROTECTED_NAMES.split() for name in expand_braces(names))
)


def spellings(path: Path) -> tuple[str, str, str]:
    """The path as written, the directory entry that it names, and where that entry leads."""
    folder, name = os.path.split(path)
    entry = os.path.normpath(os.path.join(os.path.realpath(folder), name))
    target = entry
    if entry != str(path) or os.path.islink(entry):
        for _ in range(40):  # at a loop of links, `realpath` leaves the rest unresolved
            earlier, target = target, os.path.realpath(target)
            if target == earlier:
                break
    return os.path.normpath(path), entry, target


def restriction(path: Path, policy: "Policy", *, writing: bool) -> Verdict | None:
    """What stands against the access whatever the allow rules say."""
    rules = policy.write_limits if writing else policy.read_limits
    if not rules and not writing:
        return None
    names = spellings(path)
    found = [rule for name in set(names) if (rule := first_covering(rules, name, policy.folders))]
    rule = min(found, key=rules.index, default=None)
    may_ask = writing and policy.mode != "bypassPermissions" and not (rule and rule.decision == "deny")
    protects = may_ask and any(is_protected(name, policy) for name in set(names))
    if protects and not _among(names[-1], policy.free_writes):
        return Verdict("ask", f"{_shown(names, policy)} is a protected path")
    return replace(rule.verdict, reason=f"{_shown(names, policy)}: {rule.verdict.reason}") if rule else None


def permission(path: Path, policy: "Policy", tool: str, *, writing: bool) -> Verdict:
    """Whether an access that nothing restricts needs a prompt."""
    names = spellings(path)
    target = names[-1]
    inside = any(within(target, str(folder)) for folder in policy.folders)
    if inside and not writing:
        return Verdict("allow", "reads inside the project")
    if _among(target, policy.free_writes if writing else policy.free_reads + policy.free_writes):
        return Verdict("allow", "one of Kiosk's own files")
    if writing and policy.mode == "plan":
        return Verdict("deny", "plan mode changes no files until the plan is approved")
    # A glob could hand `-x` to a program as a flag, and `HEAD` makes git take a folder for a repository.
    is_risky = re.fullmatch("-.*|HEAD", path.name, re.DOTALL)
    if inside and policy.mode in ("acceptEdits", "auto") and not is_risky:
        return Verdict("allow", "edits inside the project are accepted")
    tools = ("edit", tool_key(tool)) if writing else ("edit", "read", tool_key(tool))
    rules = [rule for rule in policy.path_allows if rule.tool in tools]
    needed = {
        name: next((rule for rule in rules if covers(rule, name, policy.folders)), None)
        for name in names[1:]
        if writing or not within(name, str(policy.root))
    }
    if all(needed.values()) and (rule := needed[target]):
        return rule.verdict
    reason = f"{'writes' if writing else 'reads'} {_shown(names, policy)}"
    wanted = [_specifier(Path(name), policy.root) for name, rule in needed.items() if not rule]
    return Verdict(
        "ask",
        reason if inside else f"{reason}, outside the project",
        suggestions=tuple(f"{'Edit' if writing else 'Read'}({text})" for text in wanted if text),
    )


def _among(target: str, paths: tuple[Path, ...]) -> bool:
    return any(within(target, os.path.realpath(path)) for path in paths)


def is_protected(path: str, policy: "Policy") -> bool:
    text = f"{path.lower()}/".replace("/.claude/worktrees/", "/")
    return (
        bool(_PROTECTED.search(text))
        or path.lower() in policy.scripts
        or any(within(path.lower(), os.path.realpath(folder).lower()) for folder in policy.protected)
    )


def _shown(names: tuple[str, str, str], policy: "Policy") -> str:
    entry = short_path(Path(names[1]), policy.root)
    return entry if names[1] == names[2] else f"{entry} (a link to {short_path(Path(names[2]), policy.root)})"


def _specifier(path: Path, root: Path) -> str:
    """Empty for a folder so wide that no prompt should offer it."""
    if within(str(root), str(path)) or within(os.path.expanduser("~"), str(path)):
        return ""
    text = re.sub(r"[*?[\\]", r"\\\g<0>", short_path(path, root))
    prefix = "./" if within(str(path), str(root)) else "/" if text.startswith("/") else ""
    return prefix + text + ("/**" if os.path.isdir(path) else "")
