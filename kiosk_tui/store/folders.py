"""Where Kiosk and Claude Code keep a user's files."""

import hashlib
import os
from pathlib import Path


def config_folder() -> Path:
    """Holds the `config.toml` that the user writes."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "kiosk"


def data_folder() -> Path:
    """Holds all that Kiosk writes."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "kiosk"


def project_folder(root: Path) -> Path:
    """What Kiosk keeps about one project, outside it, so that a clone cannot bring approvals along."""
    digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:12]
    return data_folder() / "projects" / f"{root.name[:40]}-{digest}"


def claude_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def make_private(folder: Path) -> Path:
    """Create a folder, and any missing parent, that only the user can open."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder
