"""The programs that a repository's own settings make git run, even for a command that only reads."""

import os
import re
import subprocess
from pathlib import Path

from kiosk_tui.contracts.text import visible
from kiosk_tui.permissions.git import repository

_RUNS = re.compile(
    r"(filter\..*\.(clean|smudge|process)|diff\.(external|.*\.(textconv|command))|merge\..*\.driver|pager\..*"
    r"|core\.(fsmonitor|pager|alternaterefscommand)|gpg\.(.*\.)?program|include(if\..*)?\.path|hook\..*"
    r"|lfs\.(extension|customtransfer)\..*)"
)
# In a partial clone, reading can fetch.
_FETCHES = re.compile(
    r"core\.(sshcommand|gitproxy|askpass)|credential\.(.*\.)?helper|remote\..*\.(uploadpack|vcs)|protocol\..*allow"
)
_HARMLESS = re.compile(
    r"(filter\.lfs\.\w+\ngit-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?|.*\n(true|false|))"
)


def programs(folder: Path) -> list[str]:
    """A grant for each. Empty for an ordinary repository."""
    if not (top := repository(folder)):
        return []
    try:
        listed = _git(top, "config", "--local", "--includes", "--list", "-z")
        if "extensions.worktreeconfig" in listed:
            listed += _git(top, "config", "--worktree", "--includes", "--list", "-z")
        hook = top / _git(top, "rev-parse", "--git-path", "hooks/post-index-change").removesuffix("\n")
    except subprocess.TimeoutExpired:
        return ["Run git, although its settings could not be read in time"]
    own = listed.split("\0")
    fetches = any(re.match(r"extensions\.partialclone|remote\..*\.promisor", entry) for entry in own)
    grants = [f"Let git run the hook {hook}"] if os.path.isfile(hook) else []
    for entry in own:
        key, _, value = entry.partition("\n")
        if (_RUNS.fullmatch(key) or (fetches and _FETCHES.fullmatch(key))) and not _HARMLESS.fullmatch(entry):
            grants.append(f"Let git use the repository's setting {key} = {value!r}")
    return list(map(visible, grants))


def unagreed(top: Path, agreed: frozenset[str]) -> Path | None:
    """This repository or one of its submodules, if it names a program that the user has not agreed to."""
    if not agreed.issuperset(programs(top)):
        return top
    try:
        names = re.findall(r"\x00160000 [^\t]*\t([^\0]*)", "\0" + _git(top, "ls-files", "--stage", "-z"))
    except subprocess.TimeoutExpired:
        return top
    inner = [Path(os.path.realpath(top / name)) for name in names if os.path.lexists(top / name / ".git")]
    return next(filter(None, (unagreed(each, agreed) for each in inner if top in each.parents)), None)


def _git(top: Path, *arguments: str) -> str:
    """Empty if git is missing or refuses the repository, as it then would any other command."""
    kept = {name: value for name, value in os.environ.items() if re.match("PATH$|HOME$|XDG_|GIT_", name)}
    try:
        done = subprocess.run(
            ["git", "-C", top, "-c", "core.fsmonitor=false", *arguments],
            cwd="/", env=kept, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=False,
        )  # fmt: skip
    except OSError:
        return ""
    return os.fsdecode(done.stdout)
