"""What Kiosk tells the model about its surroundings. It is appended, so the cache holds."""

import asyncio
import contextlib
import datetime
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.contracts.records import Note
from kiosk_tui.contracts.text import decode

GIT_SECONDS = 2
STATUS_LINES = 20

INTERRUPTED = "The user interrupted you here."
CUT_OFF = "Your reply reached the output limit. Go on from where it stopped, in smaller steps."


@dataclass(frozen=True)
class GitState:
    branch: str = ""
    status: str = ""


def note(topic: str, text: str, lasting: bool = False, origin: str = "") -> Note:
    return Note(topic=topic, text=f"<kiosk-note>\n{text}\n</kiosk-note>", lasting=lasting, origin=origin)


def environment_note(root: Path, git: GitState) -> Note:
    lines = [
        f"Working directory: {root}",
        f"Platform: {os.uname().sysname}",
        f"Date: {datetime.date.today()}",
        f"Git status when Kiosk started:\n{git.status}" if git.status else "No git status is available.",
    ]
    return note("environment", "\n".join(lines), lasting=True)


async def git_state(root: Path, environment: dict[str, str], trusted: bool) -> GitState:
    """`trusted` covers the programs that the repository's settings name, but not those of its submodules."""
    if not trusted:
        return GitState()
    command = ["git", "-c", "core.fsmonitor=false", "--no-optional-locks", "status", "--short", "--branch"]
    command.append("--ignore-submodules=dirty")
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = await asyncio.to_thread(
            subprocess.run, command, cwd=root, env=environment, stdin=subprocess.DEVNULL,
            capture_output=True, check=True, timeout=GIT_SECONDS,
        )  # fmt: skip
        lines = decode(done.stdout).splitlines()
        more = [f"({len(lines) - STATUS_LINES} more)"] * (len(lines) > STATUS_LINES)
        branch = lines[0].removeprefix("## ").removeprefix("No commits yet on ").split("...")[0]
        return GitState(branch, "\n".join(lines[:STATUS_LINES] + more))
    return GitState()
