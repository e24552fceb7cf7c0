"""What the command line asks for."""

import os
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.contracts.access import Mode
from kiosk_tui.contracts.errors import KioskError


@dataclass(frozen=True)
class Options:
    root: Path
    model: str | None = None
    effort: str | None = None
    mode: Mode | None = None
    allowed: tuple[str, ...] = ()
    disallowed: tuple[str, ...] = ()
    max_turns: int | None = None
    max_budget_usd: float | None = None
    append_system_prompt: str | None = None
    plugin_folders: tuple[Path, ...] = ()
    mcp_configs: tuple[str, ...] = ()
    settings: str = ""  # a full path, or JSON
    extra_folders: tuple[Path, ...] = ()
    trust: bool = False
    prompt: str = ""
    latest: bool = False  # go on with the latest conversation
    resume: str | None = None  # or with this one; empty to pick
    demo_prompts: tuple[str, ...] = ()  # what the scripted model can answer, if that is the model


def existing_folder(text: str, root: Path) -> Path:
    if not os.path.isdir(folder := root / os.path.expanduser(text)):
        raise KioskError(f"{text} is not a folder. Correct the path.")
    return folder.resolve()
