"""All that surrounds one contained command, from before its start until after its end."""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from kiosk_tui.contracts.text import short_path
from kiosk_tui.permissions.git import repository
from kiosk_tui.permissions.policy import Policy
from kiosk_tui.permissions.sandbox import system
from kiosk_tui.permissions.sandbox.layout import Survey
from kiosk_tui.permissions.sandbox.proxy import Proxy, Resolver
from kiosk_tui.permissions.sandbox.settings import level_of
from kiosk_tui.store.folders import make_private, project_folder

# Kiosk or git acts on these as soon as they appear, so their places are held while a command runs.
_HELD = (".git", ".claude", ".kiosk", ".mcp.json")
_CACHES = {"PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv", "npm_config_cache": "npm", "GOCACHE": "go-build"}
# Tools install into these parts of the user's cache, and could not fetch them again without a network.
_INSTALLS = ("pypoetry", "pre-commit", "ms-playwright", "puppeteer", "Cypress", "node", "huggingface")
_SECRET = re.compile(
    r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS|(API|ACCESS|PRIVATE)_?KEY)(_|$)", re.IGNORECASE
)
_REFUSAL = re.compile(
    r"read-only file system|not permitted|permission denied|resource busy|unreachable|name resolution|resolve host"
    r"|connection refused|(failed to|couldn't) connect|dns error|bwrap:|EROFS|EPERM|EACCES|EAI_AGAIN|ENOTFOUND",
    re.IGNORECASE,
)


class Sandbox:
    """What one conversation's contained commands share."""

    def __init__(self, resolve: Resolver) -> None:
        self._resolve = resolve
        self._temporary = tempfile.TemporaryDirectory(prefix="kiosk-", ignore_cleanup_errors=True)
        self._survey: Survey | None = None
        self._opened: set[Enclosure] = set()

    def prepare(self, policy: Policy, environment: dict[str, str]) -> "Enclosure":
        """This blocks, and leaves nothing to undo."""
        if not self._survey or self._survey.policy != policy:
            self._survey = Survey(policy)
        temporary, proxy = make_private(Path(self._temporary.name)), Proxy(policy.sandbox, self._resolve)
        return Enclosure(self._survey, temporary, environment, self._opened, proxy)

    def close(self) -> None:
        for enclosure in list(self._opened):
            enclosure.close()
        self._temporary.cleanup()


class Enclosure:
    def __init__(
        self,
        survey: Survey,
        temporary: Path,
        environment: dict[str, str],
        opened: set["Enclosure"],
        proxy: Proxy,
    ) -> None:
        self._survey, self._policy, self._opened, self._undo = survey, survey.policy, opened, ExitStack()
        self._proxy = proxy
        caches = make_private(project_folder(self._policy.root) / "caches")
        shared = Path(environment.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        for name in _INSTALLS:
            if os.path.isdir(shared / name) and not os.path.lexists(caches / name):
                with suppress(FileExistsError):
                    (caches / name).symlink_to(shared / name)
        self.environment = (
            {name: value for name, value in environment.items() if not _SECRET.search(name)}
            | {name: str(caches / folder) for name, folder in _CACHES.items()}
            | {"TMPDIR": str(temporary), "XDG_CACHE_HOME": str(caches)}
        )
        self._held = {
            folder: [folder / name for name in _HELD if name != ".git" or not repository(folder.parent)]
            for folder in self._policy.folders  # below a repository's top, a `.git` would mislead tools
        }
        held = [path for paths in self._held.values() for path in paths if not os.path.islink(path)]
        guarded = survey.guarded()
        self._before = {(path, os.path.realpath(path)) for path in (*guarded, *held)}
        self._layout = survey.layout(guarded, (temporary, caches), held)

    def open(self) -> tuple[list[str], list[int]]:
        """What goes before the command's arguments, and the descriptors to pass. Follow this with `close`."""
        self._opened.add(self)
        for folder, paths in self._held.items():
            self._undo.enter_context(_hold(folder, paths))
        port, lead, passed = self._proxy.open(self._undo) if self._proxy.is_needed else (0, [], [])
        argv, descriptors = system.wrap(self._layout, replace(self._policy.sandbox, proxy_port=port))
        for descriptor in descriptors:
            self._undo.callback(os.close, descriptor)
        return argv + lead, descriptors + passed

    def close(self) -> None:
        self._opened.discard(self)
        self._undo.close()

    def set_aside(self) -> str:
        """Rename the protected paths that have appeared, and say so. A mount can guard only what exists."""
        moved: list[Path] = []
        for path, guard in self._survey.guarded().items():
            is_new = (path, os.path.realpath(path)) not in self._before
            is_barred = guard == "read" or self._survey.is_protected(str(path))
            if is_new and is_barred and level_of(path.parent, self._layout) == "write":
                aside = f"{path}.blocked"
                with suppress(FileNotFoundError):
                    if not os.access(path.parent, os.W_OK):
                        path.parent.chmod(path.parent.stat().st_mode | 0o200)
                    path.rename(f"{aside}-{os.urandom(4).hex()}" if os.path.lexists(aside) else aside)
                    moved.append(path)
        names = ", ".join(short_path(path, self._policy.root) for path in moved[:10])
        return names and f"The sandbox may not create protected paths, so .blocked was added to: {names}."

    def advice(self, output: str) -> str:
        notes = "".join(f"{note} " for note in self._proxy.notes)
        if not notes and not _REFUSAL.search(output):
            return ""
        way = "send it again with dangerouslyDisableSandbox: true, which asks the user"
        if not self._policy.sandbox.allow_unsandboxed:
            way = "tell the user: their settings let no command out"
        reach = "only the listed hosts, no" if self._proxy.is_needed else "no network or"
        return (
            f"{notes}This ran in the sandbox: {reach} Unix sockets, and writes only to the project (not .git) "
            f"and $TMPDIR. If it needs more, {way}."
        )


@contextmanager
def _hold(folder: Path, paths: list[Path]) -> Iterator[None]:
    """Empty folders serve as mount points. The last command to end, in any Kiosk, removes them."""
    with open(make_private(project_folder(folder)) / "held", "a+") as record:
        fcntl.flock(record, fcntl.LOCK_SH)
        try:
            for path in paths:
                if not os.path.lexists(path) and os.access(folder, os.W_OK):
                    print(path.name, file=record, flush=True)
                    path.mkdir(exist_ok=True)
            yield
        finally:
            fcntl.flock(record, fcntl.LOCK_UN)
            with suppress(BlockingIOError):
                fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
                record.seek(0)
                for name in record.read().split():
                    with suppress(OSError):  # someone has put it to use
                        (folder / name).rmdir()
                record.truncate(0)
