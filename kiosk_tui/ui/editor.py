"""The user's own editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import decode
from kiosk_tui.model.client import child_environment


def edit_file(path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        subprocess.run([*shlex.split(editor), path], env=child_environment(), check=True)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        raise KioskError(f"The editor {editor!r} failed, so nothing changed: {error}. Set EDITOR.") from error


def edit_text(text: str) -> str:
    with tempfile.TemporaryDirectory(prefix="kiosk-") as folder:
        path = Path(folder, "text.md")
        path.write_text(text, "utf-8", "replace")
        edit_file(path)
        return decode(path.read_bytes())
