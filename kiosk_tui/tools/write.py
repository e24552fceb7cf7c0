"""The Write tool."""

import os

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, count
from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.tools.changes import Change, FileChanger
from kiosk_tui.tools.files import TextFile, line_count
from kiosk_tui.tools.paths import Target, absolute, shown
from kiosk_tui.tools.schema import STRING, inputs


class Write(FileChanger):
    name = "Write"
    schema = inputs({"file_path": STRING, "content": STRING})

    def access(self, input: Json) -> Access:
        return Access(self.name, input, writes=(absolute(input["file_path"], self.workspace.root),))

    def plan(self, input: Json) -> Change:
        path = absolute(input["file_path"], self.workspace.root)
        target = Target(path, shown(path, self.workspace.root))
        if input["file_path"].endswith("/"):
            raise ToolError(f"{target.name}/ names a folder. Give a file's path; its folders are created.")
        exists = _exists(target)
        before = self.open(target) if exists else TextFile(target.name, b"")
        content = input["content"]
        before.check_addition(content)
        if before.is_uniform and "\r" not in content:
            content = content.replace("\n", before.newline)
        after = TextFile(
            target.name, before.encode(content.removeprefix("\ufeff") if before.mark else content)
        )
        if "\0" in content:
            raise ToolError("The content holds a NUL. Write binary files with a script.")
        if exists and after.data == before.data:
            return Change(target, before, after, f"{target.name} already has this content.", known=True)
        if exists:
            self._check_seen(target, before)
        message = (
            f"{'Replaced' if exists else 'Created'} {target.name} ({count(line_count(after.plain), 'line')})."
        )
        return Change(target, before, after, message, known=True)

    def _check_seen(self, target: Target, file: TextFile) -> None:
        seen_before = os.path.realpath(target.path) in self.workspace.seen
        if self.has_seen(target, file) or not (file.data or seen_before):
            return
        if target.path.suffix.lower() == ".ipynb" and file.data:
            raise ToolError(f"Read shows only part of a notebook. Change {target.name} with NotebookEdit.")
        why = "has changed since you saw it" if seen_before else "exists, and you have not read all of it"
        raise ToolError(f"Not written: {target.name} {why}. Read all of it first, or use Edit.")


def _exists(target: Target) -> bool:
    try:
        target.path.stat()
    except FileNotFoundError:
        # With a missing folder before `..`, the path can still resolve to a file.
        if os.path.exists(os.path.realpath(target.path)):
            raise ToolError(
                f"{target.name} passes through a missing folder. Give the path without `..`."
            ) from None
        return False
    return True
