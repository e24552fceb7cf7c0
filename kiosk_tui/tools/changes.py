"""What Edit and Write share: plan a change, show it, and save it whole or not at all."""

import asyncio
import os
import threading
from abc import abstractmethod
from dataclasses import dataclass, field

from kiosk_tui.contracts.text import Json, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError
from kiosk_tui.integrations.tasks import finish
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.tools.files import MAX_BYTES, TOO_LARGE, TextFile, load, version
from kiosk_tui.tools.paths import Target

# Held from reading a file to saving it, so that two conversations cannot lose each other's change.
_saving = threading.Lock()


@dataclass(frozen=True, slots=True)
class Change:
    target: Target
    before: TextFile
    after: TextFile
    message: str
    known: bool  # the model will know the whole of the new version
    seen: dict[str, str] = field(default_factory=dict)  # the parts that it will know in any case

    def diff(self) -> tuple[str, str]:
        from kiosk_tui.contracts.diffs import unified

        if self.before.plain == self.after.plain:  # at most the line endings differ
            return unified(self.before.text, self.after.text)
        return unified(self.before.plain, self.after.plain)


class FileChanger(Tool):
    main_input = "file_path"

    @abstractmethod
    def plan(self, input: Json) -> Change:
        """Work out the change from the file as it is now, touching nothing."""

    async def preview(self, input: Json) -> str:
        return await asyncio.to_thread(lambda: self.plan(input).diff()[0])

    async def run(self, input: Json, progress: Progress) -> Outcome:
        change, outcome = await finish(self._save, input)
        if diagnose := self.workspace.diagnose:
            problems = await diagnose(change.target.path, change.before.plain, change.after.plain)
            outcome.content.extend([text_block(problems)] * bool(problems))
        return outcome

    def open(self, target: Target) -> TextFile:
        """An existing file that may be changed."""
        data = load(target, self.workspace.root)
        if len(data) > MAX_BYTES:
            raise ToolError(f"{target.name} is {TOO_LARGE}. Change it with a script.")
        # The rename that saves it would succeed regardless, and so would anything that root does.
        if not (target.path.stat().st_mode & 0o222 and os.access(target.path, os.W_OK)):
            raise ToolError(f"{target.name} is read-only. If it is meant to change, `chmod u+w` it first.")
        return TextFile(target.name, data)

    def has_seen(self, target: Target, file: TextFile) -> bool:
        return version(target.path, file.data).items() <= self.workspace.seen.items()

    def _save(self, input: Json) -> tuple[Change, Outcome]:
        with _saving:
            change = self.plan(input)
            target, data = change.target, change.after.data
            try:
                if data != change.before.data or not target.path.exists():
                    target.path.resolve().parent.mkdir(parents=True, exist_ok=True)
                    replace_file(target.path, data)
            except OSError as error:
                raise ToolError(f"{target.name} could not be written: {error.strerror}.") from None
        diff, summary = change.diff()
        seen = change.seen | (version(target.path, data) if change.known else {})
        return change, Outcome([text_block(target.note + change.message)], summary, diff=diff, seen=seen)
