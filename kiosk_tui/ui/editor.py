"""The user's own editor."""

import os
import shlex
import subprocess
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.model.client import child_environment


def run_editor(path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        subprocess.run([*shlex.split(editor), path], env=child_environment(), check=True)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        raise KioskError(f"The editor {editor!r} failed, so nothing changed: {error}. Set EDITOR.") from error
