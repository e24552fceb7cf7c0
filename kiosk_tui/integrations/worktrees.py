"""Making and removing git worktrees. Every function blocks. No program that a repository names is run."""

import os
import re
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import decode
from kiosk_tui.model.client import child_environment

FOLDER = ".claude/worktrees"
_STATUS = "status --porcelain -unormal --ignored=matching --ignore-submodules=none"
_LOG = "log --no-show-signature --ignore-missing"
_ELSEWHERE = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
_REGROWN = re.compile(r"!! .*(__pycache__/|\.pyc|\.\w+_cache/|node_modules/|\.venv/|\.DS_Store)")
_arranging = threading.Lock()  # git trips over a worktree that is half made


def git(folder: Path, *arguments: str) -> str:
    environment = {name: value for name, value in child_environment().items() if name not in _ELSEWHERE}
    environment |= {"KIOSK_EMPTY": "", "GIT_ALLOW_PROTOCOL": "", "GIT_WORK_TREE": str(folder)}

    def run(settings: list[str], *arguments: str) -> str:
        options = [f"--config-env={name}=KIOSK_EMPTY" for name in settings]
        command = ["git", "-C", str(folder), "-c", "core.hooksPath=/dev/null", *options, *arguments]
        try:
            done = subprocess.run(command, env=environment, input=b"", capture_output=True, timeout=600)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise KioskError(f"git did not run: {error}") from None
        if done.returncode:
            raise KioskError(f"git {arguments[0]} failed: {decode(done.stderr).strip()[-500:]}")
        return os.fsdecode(done.stdout)

    # The user's own filters, such as Git LFS, stay on.
    listed = run([], "config", "--list", "--name-only", "--show-scope")
    filters = re.findall(r"(?m)^(?:local|worktree)\t(filter\..*)$", listed)
    return run(["core.fsmonitor", *filters], *arguments).rstrip("\n")


@dataclass(frozen=True)
class Worktree:
    top: Path  # of the checkout that Kiosk was started in
    path: Path

    @property
    def is_ours(self) -> bool:
        return self.path.parent == self.top / FOLDER

    @property
    def branch(self) -> str:
        return f"worktree-{self.path.name}"

    def head(self) -> str:
        return git(self.path, "rev-parse", "--abbrev-ref", "HEAD")

    def exists(self) -> bool:
        listed = git(self.top, "worktree", "list", "--porcelain").split("\n")
        return f"worktree {self.path}" in listed and (self.path / ".git").is_file()

    def create(self, beside: Path) -> None:
        """At the commit that `beside` is on."""
        if self.path.resolve() != self.path:
            raise KioskError(f"{self.path} leads elsewhere through a link. Remove the link.")
        with _arranging:
            git(beside, "worktree", "add", "--no-checkout", "-b", self.branch, str(self.path), "HEAD")
            if not os.path.lexists(ignore := self.path.with_name(".gitignore")):
                ignore.write_text("/*\n")
        try:  # apart, since other settings may hold in there
            git(self.path, "reset", "--hard", "--no-recurse-submodules")
        except KioskError:
            self.remove()
            raise

    def unsaved(self) -> list[str]:
        """What removing it would lose: files, ignored ones too, and commits that nothing else holds."""
        status = git(self.path, *_STATUS.split())
        others = (f"--exclude={self.branch}", "--branches", "--remotes", "--tags")
        span = ("HEAD", f"refs/heads/{self.branch}", "--not", git(self.top, "rev-parse", "HEAD"), *others)
        commits = git(self.path, *_LOG.split(), "--format=commit %h %s", *span, "--")
        return [line for line in f"{status}\n{commits}".split("\n") if line and not _REGROWN.fullmatch(line)]

    def remove(self) -> None:
        with _arranging:
            git(self.top, "worktree", "remove", "--force", str(self.path))
            if git(self.top, "branch", "--list", self.branch).startswith(" "):  # not in use elsewhere
                git(self.top, "branch", "-D", self.branch)
