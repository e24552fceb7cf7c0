"""The folders that configuration comes from. Paths are strings here: they are used before every request."""

import os
import sys
from pathlib import PurePath

from kiosk_tui.permissions.patterns import within
from kiosk_tui.project.disk import FileFault, read_text

MANAGED = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"


def lineage(folder: str) -> list[str]:
    """Every folder from the filesystem's root down to this one."""
    return [*map(str, reversed(PurePath(folder).parents)), folder]


def below(path: str, folder: str) -> str:
    """The path from the folder; empty unless it lies below it."""
    return path[len(folder.rstrip("/")) + 1 :] if within(path, folder) else ""


def checkouts(folder: str) -> tuple[str, str]:
    """The git checkout that holds a folder, and the main one, which differs for a linked worktree."""
    top = next((each for each in reversed(lineage(folder)) if os.path.exists(f"{each}/.git")), folder)
    try:
        pointer, _ = read_text(f"{top}/.git", 8192)
    except FileFault:  # the usual case: it is a folder
        return top, top
    private = os.path.realpath(os.path.join(top, pointer.removeprefix("gitdir:").strip()))
    main, linked, _ = private.rpartition("/.git/worktrees/")
    return top, main if linked else top
