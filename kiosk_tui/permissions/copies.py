"""A worktree holds a copy of each file, and what the rules say of the file holds for the copy."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kiosk_tui.permissions.policy import Policy

_LAST_WORKTREE = re.compile(r"(?si)(.*)/\.claude/worktrees/[^/]+")


def originals(path: str) -> list[str]:
    """The path, and then what it is a copy of in each checkout around it."""
    match = _LAST_WORKTREE.match(path) if "/.claude/worktrees/" in path.lower() else None
    return [path, *originals(match[1] + path[match.end() :])] if match else [path]


def seen_from(root: Path | None, policy: "Policy") -> "Policy":
    """The policy for work in a worktree: that is the project, and the launch folder is only free to read."""
    if root is None or root == (launch := policy.root):
        return policy

    def with_copies(paths: tuple[Path, ...]) -> tuple[Path, ...]:
        return (*paths, *(root / path.relative_to(launch) for path in paths if path.is_relative_to(launch)))

    moves = ("allow", launch)
    box = policy.sandbox
    return replace(
        policy,
        root=root,
        rules=tuple(replace(r, anchor=root) if (r.decision, r.anchor) == moves else r for r in policy.rules),
        free_reads=(*policy.free_reads, launch),
        sandbox=replace(box, deny_read=with_copies(box.deny_read), deny_write=with_copies(box.deny_write)),
    )
