"""Where one conversation works: in the launch folder, or in a git worktree of it."""

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.contracts.access import Verdict
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import PermissionRequest
from kiosk_tui.contracts.text import text_block
from kiosk_tui.contracts.tool import Outcome, ToolError
from kiosk_tui.engine import notes
from kiosk_tui.engine.background import Background
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.configuration import Configuration
from kiosk_tui.integrations.tasks import finish
from kiosk_tui.integrations.worktrees import FOLDER, Worktree
from kiosk_tui.project.places import checkouts

TOPIC = "worktree"
LISTED = 30


@dataclass(frozen=True)
class _FromHook(Worktree):
    branch: str = ""  # the one that it was made on


@dataclass
class Worktrees:
    configuration: Configuration
    runner: CallRunner
    background: Background
    inherited: Worktree | None  # where an agent's parent is
    isolated: bool  # an agent that is to have its own
    current: Worktree | None = None

    def follow(self) -> None:
        """Be where the conversation says, after it is resumed or rewound."""
        said = re.search(
            r'in the git worktree (".*")\.', self.runner.conversation.window.notes.get(TOPIC, "")
        )
        tree = self._at(Path(json.loads(said[1]))) if said else self.inherited
        if tree and not (tree.path / ".git").is_file():
            self.runner.conversation.tell(
                f"The worktree {tree.path} is gone, so work goes on outside it.", "warning"
            )
            tree = None
        if said or tree or self.current:
            self.move(tree)

    def move(self, tree: Worktree | None) -> None:
        workspace, root = self.runner.workspace, self.configuration.options.root
        text = f"You have left the worktree. Relative paths and the shell start at {root} again."
        if tree:  # launched in a subfolder, it works in that subfolder's copy
            root = tree.path / root.relative_to(tree.top)
            root = root if root.resolve() == root else tree.path
            root.mkdir(parents=True, exist_ok=True)
            text = (
                f"You are now in the git worktree {json.dumps(str(tree.path))}. Relative paths and the shell start "
                f"at {root}. Change only the files in there. Uncommitted and ignored files were not copied to it."
            )
        self.current, workspace.root, workspace.cwd = tree, root, root
        if self.runner.hooking.agent:
            self.runner.hooking.agent["cwd"] = str(root)
        self.runner.rewinder.move(root, self.configuration.checkpoints_at(root))
        self.runner.conversation.update(notes.note(TOPIC, text, lasting=True))

    async def enter(self, name: str, path: Path | None) -> Outcome:
        tree = self._at(Path(os.path.realpath(path))) if path else self._named(name)
        if not await finish(tree.exists):
            if path:
                raise ToolError(
                    f"{path} is not a linked worktree of this repository. See `git worktree list`."
                )
            await self._prepare_change()
            tree = await self._create(tree)
        elif not tree.is_ours:
            self._check_rules_follow(tree)
            if refusal := await self._ask("EnterWorktree", f"Work in {tree.path}", f"it is outside {FOLDER}"):
                return refusal
        branch = await finish(tree.head)
        self.move(tree)
        return Outcome([text_block(f"Entered {tree.path}, on the branch {branch}.")], branch)

    async def leave(self, remove: bool, discard: bool) -> Outcome:
        if not (tree := self.current):
            raise ToolError("You are not in a worktree that EnterWorktree entered.")
        if remove:
            if not (tree.is_ours or isinstance(tree, _FromHook)):
                raise ToolError(f"Only a worktree in {FOLDER} can be removed. Leave this one with keep.")
            if running := self.background.running:
                raise ToolError(f"{running[0].id} may be working in there. Stop it, or leave with keep.")
            await self._prepare_change()
            agreed: list[str] = []
            while (lost := await asyncio.to_thread(tree.unsaved)) and lost != agreed:  # it can grow meanwhile
                more = [f"and {len(lost) - LISTED:,} more"] * (len(lost) > LISTED)
                loss = "\n".join([f"Removing the worktree {tree.path.name} loses:", *lost[:LISTED], *more])
                if not discard:
                    raise ToolError(
                        f"{loss}\nMerge this, leave with keep, or set discard_changes to ask the user."
                    )
                if refusal := await self._ask("ExitWorktree", loss, "no rewind can bring this work back"):
                    return refusal
                agreed = lost
            await self._remove(tree)
        self.move(None)
        self.configuration.languages.stop(lambda client: client.root.is_relative_to(tree.path))
        done = "removed" if remove else "kept"
        return Outcome([text_block(f"Left the worktree {tree.path}, and {done} it and its branch.")], done)

    async def apart(self, turn: Callable[[], Awaitable[str]], parent: Background) -> str:
        """An agent's turn, in a worktree of its own if it is to have one. Returns its report."""
        if not self.isolated:
            return await turn()
        if not (tree := self.current) or tree == self.inherited or not tree.path.exists():
            self.move(self.inherited)
            tree = await self._create(self._named(f"agent-{os.urandom(4).hex()}"))
            self.move(tree)
        try:
            if (task := asyncio.current_task()) and task.cancelling():  # `finish` let it pass
                raise asyncio.CancelledError
            report = await turn()
        except BaseException:
            parent.report("agent's worktree", await self._tidy(tree), wake=False)
            raise
        return f"{report}\n\n[{await self._tidy(tree)}]"

    async def _create(self, tree: Worktree) -> Worktree:
        """A hook that prints a path has made one there instead."""
        said = await self.runner.hooking.fire("WorktreeCreate", {"name": tree.path.name})
        if refusal := said.blocked or said.halt:
            raise ToolError(f"A hook prevented the worktree: {refusal}")
        if not said.context:
            await finish(tree.create, self.runner.workspace.root)
            return tree
        tree = self._at(Path(os.path.realpath(self.runner.workspace.cwd / said.context[-1].split("\n")[-1])))
        if not await finish(tree.exists):
            raise ToolError(f"A WorktreeCreate hook gave {tree.path}, which is not a linked git worktree.")
        self._check_rules_follow(tree)
        return _FromHook(tree.top, tree.path, await finish(tree.head))

    async def _remove(self, tree: Worktree) -> None:
        await self.runner.hooking.fire("WorktreeRemove", {"worktree_path": str(tree.path)})
        if tree.path.exists():
            if isinstance(tree, _FromHook) or not tree.is_ours:
                raise ToolError("A hook made this worktree, and no WorktreeRemove hook has removed it.")
            await finish(tree.remove)

    def _check_rules_follow(self, tree: Worktree) -> None:
        policy = self.runner.gate.policy
        if not tree.is_ours and any(rule.specifier for rule in policy.read_limits + policy.write_limits):
            raise ToolError(
                f"The user's rules on paths follow only into {FOLDER}. They can start Kiosk in {tree.path}."
            )

    async def _tidy(self, tree: Worktree) -> str:
        self.configuration.languages.stop(lambda client: client.root.is_relative_to(tree.path))
        try:
            branch, unsaved = await finish(lambda: (tree.head(), tree.unsaved()))
            if unsaved or branch != tree.branch:
                return f"The agent's changes are in the worktree {tree.path}, on the branch {branch}."
            await self._remove(tree)
        except KioskError as error:
            return f"The agent's worktree {tree.path} is left as it is: {error}"
        return "The agent left no changes, so its worktree was removed."

    async def _prepare_change(self) -> None:
        if self.runner.gate.policy.mode == "plan":
            raise ToolError("Plan mode makes and removes no worktrees until the plan is approved.")
        await asyncio.to_thread(self.runner.conversation.journal.sync)

    async def _ask(self, tool: str, what: str, why: str) -> Outcome | None:
        """The refusal, if any. No rule or mode can give this approval."""
        gate, request = (
            self.runner.gate,
            PermissionRequest(tool, what, "", "", Verdict("ask", why), asyncio.Future()),
        )
        if (answer := None if gate.policy.mode == "dontAsk" else await gate.ask(request)) and answer.allow:
            return None
        text = (
            f"The user did not agree. {answer.reason}"
            if answer
            else "Denied: only the user can agree to this."
        )
        return Outcome([text_block(text)], "denied", "denied", ends_turn=bool(answer and not answer.reason))

    def _named(self, name: str) -> Worktree:
        if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", name):
            raise ToolError("A worktree's name is up to 64 letters, digits, dots, dashes and underscores.")
        return self._at(Path(FOLDER, name))

    def _at(self, path: Path) -> Worktree:
        top = Path(checkouts(str(self.configuration.options.root))[0])
        return Worktree(top, top / path)
