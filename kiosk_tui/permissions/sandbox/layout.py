"""What a contained command may write, may only read, and cannot see."""

import glob
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import decode
from kiosk_tui.permissions import files
from kiosk_tui.permissions.copies import originals
from kiosk_tui.permissions.patterns import expand_braces, first_covering, places
from kiosk_tui.permissions.policy import Policy, may_read
from kiosk_tui.permissions.sandbox.settings import Layout, level_of
from kiosk_tui.store.folders import claude_folder

MAX_FOLDERS = 100_000
MAX_MOUNTS = 1_000
_CREDENTIALS = """
    .{ssh,gnupg,aws,azure,kube,docker,oci,password-store,netrc,git-credentials,npmrc,pypirc,pgpass,my.cnf}
    .{vault-token,claude.json,claude.json.backup,mozilla} .{bash,zsh}_history .gem/credentials .m2/settings.xml
    .cargo/credentials{,.toml} .terraform.d/credentials.tfrc.json .cache/huggingface/{token,stored_tokens}
    .config/{gh,glab-cli,gcloud,op,rclone,sops,anthropic,git/credentials,google-chrome,chromium}
    .local/share/keyrings Library/{Keychains,Cookies}
"""
_INSTALLED = ("node_modules", "site-packages")  # huge, and full of names that only look secret
Guard = Literal["hide", "read"]


class Survey:
    """The guarded paths under one policy. A folder is listed again only when it has changed."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        # Kiosk's own folders are hidden whole, and checking each file against them is slow.
        self._limits = replace(policy, rules=policy.sandbox.patterns + policy.rules, protected=())
        self._rules = {*self._limits.read_limits, *self._limits.write_limits}
        self._places = {place for rule in self._rules for place in places(rule, policy.folders)}
        self._unwritable = set(map(str, policy.sandbox.deny_write))
        self._listed: dict[str, tuple[int, list[str], dict[Path, Guard]]] = {}

    def guarded(self) -> dict[Path, Guard]:
        """Those in the working folders, at any depth, and directly in the other writable ones."""
        found = {folder: guard for folder in self.policy.folders if (guard := self._guard(str(folder)))}
        for granted in self.policy.sandbox.allow_write:
            found |= self._list(str(granted))[1]
        pending = [*map(str, self.policy.folders), *originals(str(self.policy.root))[1:]]
        for folder in pending:  # it grows as it goes
            below, here = self._list(folder)
            pending += below
            found |= here
            if len(pending) > MAX_FOLDERS:
                raise KioskError(f"The sandbox cannot check over {MAX_FOLDERS:,} folders.")
        return found

    def layout(self, guarded: dict[Path, Guard], private: Iterable[Path], absent: Iterable[Path]) -> Layout:
        policy, settings, home = self.policy, self.policy.sandbox, Path.home()
        secrets = [home / name for names in _CREDENTIALS.split() for name in expand_braces(names)]
        layout: Layout = {Path("/"): "read"}
        claude = claude_folder()
        layout |= dict.fromkeys(_real([*secrets, claude, *policy.protected, *settings.deny_read]), "hide")
        shared = (*policy.free_reads, *policy.free_writes, claude / "skills", claude / "plugins")
        allowed = [path for path in settings.allow_read if path == _resolve(path) and may_read(path, policy)]
        layout |= {path: "read" for path in (*_real(shared), *allowed) if level_of(path, layout) == "hide"}
        # These were resolved when they were granted: one that has since become a link leads elsewhere.
        granted = [
            path for path in settings.allow_write if path == _resolve(path) and not self._guard(str(path))
        ]
        layout |= dict.fromkeys((*policy.folders, *granted), "write")
        guarded = guarded | dict(self._beyond()) | dict.fromkeys(_git_folders(guarded), "read")
        layout |= dict.fromkeys(_real(path for path, guard in guarded.items() if guard == "hide"), "hide")
        for path in sorted({*_real([*guarded, *settings.deny_write]), *absent}):
            if level_of(path, layout) == "write":
                layout[path] = "read"
        for path in (*policy.folders, *granted):
            if layout[path] == "write" and any(map(path.is_relative_to, settings.deny_write)):
                layout[path] = "read"
        layout |= dict.fromkeys(_real(private), "write")
        if len(layout) > MAX_MOUNTS:
            raise KioskError(
                f"The sandbox cannot guard over {MAX_MOUNTS:,} paths; deny their folders instead."
            )
        return layout

    def is_protected(self, path: str) -> bool:
        is_head = path.endswith("/HEAD")  # it makes git take a folder for a repository
        return is_head or files.is_protected(path, self._limits) or path in self._unwritable

    def _guard(self, path: str) -> Guard | None:
        policy = self._limits
        if any(place.covers(path, contents=True) for place in self._places):
            if first_covering(policy.read_limits, path, policy.folders):
                return "hide"
            if first_covering(policy.write_limits, path, policy.folders):
                return "read"
        return "read" if self.is_protected(path) else None

    def _list(self, folder: str) -> tuple[list[str], dict[Path, Guard]]:
        below: list[str] = []
        found: dict[Path, Guard] = {}
        try:
            changed = os.stat(folder).st_ctime_ns
            if (known := self._listed.get(folder)) and known[0] == changed:
                return known[1:]
            # Two changes in one tick of the file clock would look like one.
            is_settled = time.time_ns() - changed > (2e7 if changed % 10**9 else 2e9)
            inherited = self._guard(folder)
            for entry in list(os.scandir(folder)):
                guard = self._guard(entry.path)
                if guard and (guard != inherited or entry.is_symlink()):
                    found[Path(entry.path)] = guard
                is_searched = guard != "hide" and entry.name not in (".git", *_INSTALLED)
                if is_searched and entry.is_dir(follow_symlinks=False):
                    below.append(entry.path)
        except PermissionError:  # its owner could open it up again from inside
            return [], {Path(folder): "hide"}
        except OSError:
            return [], {}
        self._listed[folder] = (changed if is_settled else 0, below, found)
        return below, found

    def _beyond(self) -> Iterator[tuple[Path, Guard]]:
        """What rules name outright, or cover outside the working folders."""
        policy = self._limits
        for rule in self._rules:
            # The places of an allow rule keep their letter case.
            for place in places(replace(rule, decision="allow"), policy.folders):
                names = [place.base]
                pattern = "" if place.pattern == "**" else place.pattern.removesuffix("/**")
                if pattern and not any(map(Path(place.base).is_relative_to, policy.folders)):
                    is_wide = Path.home().is_relative_to(place.base)  # too much to search for each command
                    pattern = pattern.replace("**/", "") if is_wide else pattern
                    pattern = f"{glob.escape(place.base)}/{pattern}"
                    names = glob.glob(pattern, recursive=True, include_hidden=True)
                yield from ((Path(name), guard) for name in names if (guard := self._guard(name)))


def _resolve(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _real(paths: Iterable[Path]) -> list[Path]:
    return [_resolve(path) for path in paths if os.path.exists(path)]


def _git_folders(guarded: Iterable[Path]) -> Iterator[Path]:
    """Where the `.git` files of worktrees and submodules lead."""
    for path in guarded:
        if path.name == ".git" and os.path.isfile(path):
            with suppress(OSError, ValueError), open(path, "rb") as file:
                folder = _resolve(path.parent / decode(file.read(4096)).removeprefix("gitdir:").strip())
                yield folder.parent.parent if folder.parent.name == "worktrees" else folder
