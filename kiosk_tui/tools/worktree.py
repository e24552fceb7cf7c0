"""EnterWorktree and ExitWorktree."""

import os
import shutil
from pathlib import Path
from typing import Protocol

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.permissions.git import repository
from kiosk_tui.tools.paths import absolute
from kiosk_tui.tools.schema import BOOLEAN, STRING, inputs


class Mover(Protocol):
    async def enter(self, name: str, path: Path | None) -> Outcome: ...

    async def leave(self, remove: bool, discard: bool) -> Outcome: ...


class _WorktreeTool(Tool):
    deferred = alone = True

    def __init__(self, workspace: Workspace, mover: Mover) -> None:
        super().__init__(workspace)
        self.mover = mover

    @staticmethod
    def obstacle(workspace: Workspace) -> str:
        return "" if shutil.which("git") and repository(workspace.root) else "it needs git and a repository"

    def access(self, input: Json) -> Access:
        return Access(
            self.name, input, harmless=True
        )  # the mover asks before anything of the user's is at stake


class EnterWorktree(_WorktreeTool):
    name, main_input = "EnterWorktree", "name"
    schema = inputs({}, {"name": STRING, "path": STRING})

    async def run(self, input: Json, progress: Progress) -> Outcome:
        if input.get("name") and input.get("path"):
            raise ToolError("Give a name or a path, not both.")
        path = absolute(input["path"], self.workspace.root) if input.get("path") else None
        return await self.mover.enter(input.get("name") or os.urandom(3).hex(), path)


class ExitWorktree(_WorktreeTool):
    name, main_input = "ExitWorktree", "action"
    schema = inputs({"action": STRING | {"enum": ["keep", "remove"]}}, {"discard_changes": BOOLEAN})

    async def run(self, input: Json, progress: Progress) -> Outcome:
        return await self.mover.leave(input["action"] == "remove", input.get("discard_changes", False))
