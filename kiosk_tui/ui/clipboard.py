"""Putting text on the user's clipboard, and saying no more than is known of whether it got there."""

import asyncio
import os
import subprocess
import sys
from typing import Any

from textual.app import App

from kiosk_tui.contracts.text import count
from kiosk_tui.model.client import child_environment

PATIENCE = 3  # seconds


async def copy(app: App[Any], text: str) -> str:
    """Returns what to tell the user."""
    text = text.replace("\x1b", r"\x1b").encode(errors="replace").decode()  # it could end a bracketed paste
    size, data = count(len(text), "character"), text.encode()
    for program in _programs():
        if await asyncio.to_thread(_feed, program, data):
            return f"Copied {size}."
    # By default tmux ignores a program's OSC 52, but sends its own.
    if "TMUX" in os.environ and await asyncio.to_thread(_feed, "tmux load-buffer -w -", data):
        return f"Sent {size} to tmux's buffer and the terminal's clipboard."
    if os.environ.get("TERM_PROGRAM") == "Apple_Terminal":
        return "Not copied: Terminal has no clipboard for Kiosk. Use /export."
    app.copy_to_clipboard(text)
    return f"Sent {size} to the terminal. If none paste, allow OSC 52."


def _programs() -> list[str]:
    """Over SSH, this machine's own clipboard is not the user's; a forwarded X display is."""
    local = "SSH_CONNECTION" not in os.environ
    return [
        *["pbcopy"] * (local and sys.platform == "darwin"),
        *["wl-copy"] * (local and "WAYLAND_DISPLAY" in os.environ),
        *["xclip -selection clipboard", "xsel --clipboard --input"] * ("DISPLAY" in os.environ),
    ]


def _feed(program: str, data: bytes) -> bool:
    try:
        subprocess.run(
            program.split(),
            input=data,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=child_environment() | {"LC_CTYPE": "UTF-8"},  # for pbcopy
            timeout=PATIENCE,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True
