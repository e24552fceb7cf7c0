"""Auto memory: the folder in which the model keeps its notes, and how much of their index loads."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.project import places
from kiosk_tui.project.keys import switch
from kiosk_tui.store.folders import claude_folder

if TYPE_CHECKING:
    from kiosk_tui.project.agents import AgentFile
    from kiosk_tui.project.settings import Settings

INDEX = "MEMORY.md"
INDEX_LINES, INDEX_BYTES = 200, 25_000
_SLUG_LENGTH = 200
_SWITCH = "CLAUDE_CODE_DISABLE_AUTO_MEMORY"


def memory_folder(settings: "Settings", root: Path) -> Path | None:
    """A real path, which may not exist yet. None if auto memory is off."""
    disabled = switch(settings.env.get(_SWITCH, os.environ.get(_SWITCH)))
    if disabled or settings.values.get("memory.enabled") is False:
        return None
    if chosen := settings.values.get("memory.directory"):
        folder = Path(os.path.realpath(root / os.path.expanduser(chosen)))
        # The model writes there unasked, so it may not be a folder that holds everything.
        if not (root.is_relative_to(folder) or Path.home().resolve().is_relative_to(folder)):
            return folder
    _, repository = places.checkouts(str(root))
    return Path(os.path.realpath(claude_folder() / "projects" / _slug(repository) / "memory"))


def agent_memory(agent: "AgentFile", settings: "Settings", root: Path) -> Path | None:
    """Likewise. The agent writes there unasked, so a project's link may not lead it elsewhere."""
    if not (agent.memory and memory_folder(settings, root)):
        return None
    name = re.sub(r"[^\w-]", "-", agent.name)
    if agent.memory == "user":
        return Path(os.path.realpath(claude_folder() / "agent-memory" / name))
    folder = root / ".claude" / ("agent-memory-local" if agent.memory == "local" else "agent-memory") / name
    return folder if os.path.realpath(folder) == str(folder) else None


def loaded_part(index: str) -> str:
    """Whole lines, unless the first is too long by itself."""
    data = "\n".join(index.split("\n", INDEX_LINES)[:INDEX_LINES]).encode()
    if len(data) > INDEX_BYTES:
        data = data[: INDEX_BYTES + 1].rpartition(b"\n")[0] or data[:INDEX_BYTES]
    return data.decode(errors="ignore")


def _slug(folder: str) -> str:
    """Claude Code's name for a project's folder. A long one ends in Java's string hash, in base 36."""
    slug = re.sub(r"[^A-Za-z0-9]", "-", folder)
    if len(slug) <= _SLUG_LENGTH:
        return slug
    number, digits = 0, ""
    for letter in folder:
        number = (31 * number + ord(letter)) % 2**32
    number = min(number, 2**32 - number)
    while number or not digits:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{slug[:_SLUG_LENGTH]}-{digits}"
