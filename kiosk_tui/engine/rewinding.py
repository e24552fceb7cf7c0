"""Checkpoints around calls, and going back to an earlier prompt."""

import asyncio
import contextlib
import re
import threading
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.context.items import opening
from kiosk_tui.contracts.access import Access, Verdict
from kiosk_tui.contracts.records import CallStart, Changed, Prompt, Rewind
from kiosk_tui.contracts.text import count, short_path
from kiosk_tui.engine import notes
from kiosk_tui.engine.conversation import LOST, Conversation
from kiosk_tui.integrations.tasks import finish
from kiosk_tui.store.checkpoints import Change, Checkpoints, Delta, Mark, Step
from kiosk_tui.store.journal import BLOB_BYTES, FILE_NAME, Journal

MAX_LISTED = 20
PRUNE_EVERY = 50  # checkpoints
# What these do lies outside the project's files.
_BEYOND_FILES = re.compile(
    r"\bgit\b[^;|&\n]*\b(push|commit|merge|rebase|reset|checkout|switch|stash|tag)\b"
    r"|\b(npm|cargo|twine|uv|poetry) (publish|upload)\b|\b(gh|ssh|scp|kubectl|docker|terraform)\s"
)
_LEFT = {
    "conflict": "you have changed it since",
    "uncertain": "it changed during a long command, so you may have saved it",
    "missing": "its snapshot is gone",
}


@dataclass
class Way:
    """The way back to just before one record."""

    position: int
    steps: list[Step]
    uncovered: list[str]

    def having(self, *states: str) -> list[Step]:
        return [step for step in self.steps if step.state in states]


class Rewinder:
    def __init__(self, conversation: Conversation, checkpoints: Checkpoints, root: Path) -> None:
        self.checkpoints = checkpoints
        self._conversation = conversation
        self._root = root
        self._marks = 0
        self._warming: threading.Thread | None = None
        self._current: Mark | None = None  # of the call that is running
        self._lingering: list[tuple[Checkpoints, Mark]] = []  # of commands in the background
        self.changed: Callable[[list[Change]], None] = lambda changes: None

    def move(self, root: Path, checkpoints: Checkpoints) -> None:
        self._root, self.checkpoints = root, checkpoints

    def warm(self) -> None:
        """The first look at a tree is slow, so it starts before a command has to wait for it."""
        if not self._warming:
            self._warming = threading.Thread(target=self.checkpoints.before, args=(None,), daemon=True)
            self._warming.start()

    @contextlib.asynccontextmanager
    async def around(self, start: CallStart, access: Access, verdict: Verdict) -> AsyncIterator[None]:
        """The call is on disk before it runs, and what it changed is recorded however it ends."""
        mark = await asyncio.to_thread(self._mark, access)
        start.mark = mark.to_json() if access.writes and not mark.failure else None
        self._conversation.record(start)
        await asyncio.to_thread(self._conversation.journal.sync)
        self._current = mark
        try:
            yield
        finally:
            self._current = None
            delta = await finish(self.checkpoints.after, mark)
            outside = [path for path in verdict.written if not path.is_relative_to(self._root)]
            delta.uncovered += [
                f"{path}: outside the project" for path in outside if path.parts[1:2] != ("dev",)
            ]
            if _BEYOND_FILES.search(access.command or ""):
                delta.uncovered.append(
                    f"`{opening(access.command or '')}`: what it did beyond the project's files"
                )
            self._keep(delta)

    def beyond(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Keeps the running call's checkpoint open, for a command that goes on in the background."""
        return self._linger(self._current) if self._current else contextlib.nullcontext()

    @contextlib.asynccontextmanager
    async def _linger(self, mark: Mark) -> AsyncIterator[None]:
        self._lingering.append((checkpoints := self.checkpoints, mark))
        try:
            yield
        finally:
            self._lingering = [each for each in self._lingering if each[1] is not mark]
            self._keep(await finish(checkpoints.after, mark))

    async def recover(self) -> None:
        """After a crash, account for the edits that were under way, here and in subagents."""
        await self._recover(self._conversation)
        if self._conversation.journal.stored:
            for folder in await asyncio.to_thread(_stopped_in_a_call, self._conversation.journal.folder):
                with contextlib.closing(Journal.open(folder)) as journal:
                    await (agent := Conversation(journal, lambda _: None)).load()
                    await self._recover(agent)
                    agent.close_calls(LOST)

    async def _recover(self, conversation: Conversation) -> None:
        for start in list(conversation.timeline.unfinished.values()):
            if start.mark:
                mark = Mark.from_json(start.mark)
                for path in await asyncio.to_thread(self.checkpoints.repair, mark):
                    text = f"Put back {self.name(path)}, which a crash may have left half-written."
                    self._conversation.tell(text, "warning")
                self._keep(await asyncio.to_thread(self.checkpoints.after, mark))
            elif conversation.window.open_calls.get(start.call_id, {}).get("name") == "Bash":
                self._keep(Delta([], ["what a command changed before Kiosk crashed"]))

    def prompts(self) -> list[Prompt]:
        records = map(self._conversation.journal.read, self._conversation.timeline.prompts())
        return [record for record in records if isinstance(record, Prompt)]

    def changes_since(self, position: int) -> tuple[list[Change], list[str]]:
        changes: list[Change] = []
        uncovered: list[str] = []
        for n in self._conversation.timeline.file_events:
            if n >= position and isinstance(record := self._conversation.journal.read(n), Changed | Rewind):
                changes += map(Change.from_json, record.changes)
                uncovered += getattr(record, "uncovered", [])
        return changes, list(dict.fromkeys(uncovered))

    async def way_back(self, position: int) -> Way:
        for checkpoints, mark in self._lingering:
            self._keep(await finish(checkpoints.after, mark))
        changes, uncovered = self.changes_since(position)
        return Way(position, await asyncio.to_thread(self.checkpoints.plan, changes), uncovered)

    async def go(self, way: Way, title: str, conversation: bool, states: tuple[str, ...]) -> None:
        """Restore the files whose steps are in one of `states`, and the conversation if asked."""
        chosen = way.having(*states)
        changes = await finish(self.checkpoints.apply, chosen) if chosen else []
        self.changed(changes)
        done = [step for step in chosen if not step.problem and not step.is_folder]
        lines = [f"{step.action.capitalize()}d {self.name(step.path)}" for step in done]
        lines[MAX_LISTED:] = [f"… and {count(len(lines) - MAX_LISTED, 'more file')}"] * (
            len(lines) > MAX_LISTED
        )
        left = [step for step in way.steps if states and (step.problem or step.state not in states)]
        lines += [self.why_left(step) for step in left if not step.is_folder]
        lines += [f"Cannot undo {what}" for what in way.uncovered if states]
        report = "\n".join([title, *lines, "/rewind undo takes this back."])
        jsons = [change.to_json() for change in changes]
        self._conversation.record(Rewind(to=way.position * conversation, changes=jsons, report=report))
        # The model has to know wherever the files and its history no longer agree.
        if differing := (done if not conversation else left if states else way.steps):
            names = ", ".join(self.name(step.path) for step in differing[:MAX_LISTED])
            self._conversation.record(
                notes.note("rewind", f"After a rewind by the user, read again before you rely on: {names}")
            )

    def why_left(self, step: Step) -> str:
        label = "Conflict: left" if step.state == "conflict" else "Left"
        return f"{label} {self.name(step.path)} as it is: {step.problem or _LEFT[step.state]}"

    def name(self, path: Path) -> str:
        return short_path(path, self._root)

    def _mark(self, access: Access) -> Mark:
        if self._marks % PRUNE_EVERY == 0:
            self.checkpoints.prune()
        self._marks += 1
        return self.checkpoints.before(access.writes or None)

    def _keep(self, delta: Delta) -> None:
        self.changed(delta.changes)
        if delta.changes or delta.uncovered:
            changes = [change.to_json() for change in delta.changes]
            self._conversation.record(Changed(changes=changes, uncovered=delta.uncovered))


def _stopped_in_a_call(folder: Path) -> list[Path]:
    """The journals below a conversation's own whose last call has no result. Only their ends are read."""
    found = []
    for path in folder.glob(f"*/**/{FILE_NAME}"):
        with contextlib.suppress(OSError), path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 2 * BLOB_BYTES))
            end = file.read()
            found += [path.parent] * (end.rfind(b'\n{"type":"CallStart"') > end.rfind(b'\n{"type":"Result"'))
    return found
