"""The demo: a temporary copy of Kiosque, and a server with the scripted model."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.demo.guide import PROMPTS, respond
from kiosk_tui.demo.logs import write_logs
from kiosk_tui.demo.replies import Reply
from kiosk_tui.demo.server import KEY, MessagesServer, Script

READING_PAUSE = 0.04  # seconds between deltas: about 400 characters a second

_GIT_SETTINGS = ("init.defaultBranch=main", "user.name=Kiosk demo", "user.email=", "maintenance.auto=false")


@dataclass(frozen=True)
class Demo:
    root: Path
    url: str
    key: str
    prompts: tuple[str, ...]


@contextmanager
def demo() -> Iterator[Demo]:
    with (
        tempfile.TemporaryDirectory(prefix="kiosk-demo-", ignore_cleanup_errors=True) as folder,
        MessagesServer(script(READING_PAUSE)) as server,
    ):
        yield Demo(copy_kiosque(Path(folder).resolve() / "kiosque"), server.url, KEY, PROMPTS)


def script(pause: float) -> Script:
    return lambda request: Reply(*respond(request), pause=pause)


def copy_kiosque(dest: Path) -> Path:
    """Makes `dest` the sample project: a repository with one commit, if git works here."""
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(__file__).parent / "kiosque", dest, ignore=ignore, dirs_exist_ok=True)
    write_logs(dest)
    # With no HOME and no GIT_ variables, the user's hooks, signing and ignore rules cannot apply.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", *(word for setting in _GIT_SETTINGS for word in ("-c", setting))]
    with suppress(OSError, subprocess.CalledProcessError):
        for arguments in (["init", "--template="], ["add", "."], ["commit", "-m", "Open the kiosk"]):
            subprocess.run([*git, *arguments], cwd=dest, env=environment, capture_output=True, check=True)
    return dest
