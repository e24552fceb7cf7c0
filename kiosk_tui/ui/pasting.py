"""Files that are dropped on the terminal, and images from the clipboard."""

import contextlib
import hashlib
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import short_path
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.folders import make_private, project_folder

MAX_DROP = 10_000  # characters
KEPT_IMAGES = 50
CLIPBOARD_SECONDS = 5

_PNG = b"\x89PNG"
_READERS = (
    ("wl-paste", "--type", "image/png"),
    ("xclip", "-selection", "clipboard", "-target", "image/png", "-out"),
    ("osascript", "-e", "the clipboard as «class PNGf»"),
)


def mention(name: str) -> str:
    return f"@{name}" if re.fullmatch(r"\S*[\w/]", name) else f'@"{name}"'


def dropped_files(pasted: str, root: Path) -> str:
    """Their mentions, if the paste is only files' paths, in any of the ways that terminals quote them."""
    if len(pasted) <= MAX_DROP and pasted.lstrip("'\"").startswith(("/", "file://")):
        with contextlib.suppress(ValueError):
            words = [pasted.strip()] if os.path.isfile(pasted.strip()) else shlex.split(pasted)
            paths = [unquote(word[7:]) if word.startswith("file://") else word for word in words]
            if all(os.path.isabs(path) and os.path.isfile(path) and '"' not in path for path in paths):
                return "".join(f"{mention(short_path(Path(path), root))} " for path in paths)
    return ""


def clipboard_image(root: Path, environment: dict[str, str]) -> Path:
    """Saved outside the project. Pillow's own reader would hand these programs the model's credentials."""
    readers = [reader for reader in _READERS if shutil.which(reader[0])]
    if not readers:
        raise KioskError("Reading the clipboard needs wl-paste or xclip. Or drop the image's file here.")
    for reader in readers:
        with contextlib.suppress(subprocess.SubprocessError, ValueError):
            data = subprocess.run(
                reader, env=environment, input=b"", capture_output=True, timeout=CLIPBOARD_SECONDS
            ).stdout
            if in_hex := re.match(rb"\W+data PNGf([0-9A-F]+)", data):
                data = bytes.fromhex(in_hex[1].decode())
            if data.startswith(_PNG):
                return _save(data, project_folder(root) / "output" / "pasted")
    raise KioskError("The clipboard holds no image. For text, use your terminal's paste key.")


def _save(image: bytes, folder: Path) -> Path:
    for old in sorted(make_private(folder).iterdir(), key=os.path.getmtime)[: 1 - KEPT_IMAGES]:
        old.unlink(missing_ok=True)
    replace_file(path := folder / f"{hashlib.sha256(image).hexdigest()[:8]}.png", image, 0o600)
    return path
