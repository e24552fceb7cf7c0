"""What a language server finds wrong with a file after an edit, and did not before."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from kiosk_tui.contracts.text import Json, count, decode
from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.integrations.lsp import Client, LanguageServers, path_of
from kiosk_tui.tools.paths import shown

PATIENCE = 0.5  # seconds that an edit waits; what comes later is reported
MAX_BYTES = 2 * 2**20
MAX_OPEN = 50
LISTED = 10


def text_on_disk(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            return decode(path.read_bytes())
    return None


async def catch_up(client: Client, but: Path | None = None) -> None:
    """An open document hides the file from the server, and anyone may have changed that since."""
    await client.ready()
    paths = [path for path in client.texts if path != but]
    texts = await asyncio.to_thread(lambda: {path: text_on_disk(path) for path in paths[-MAX_OPEN:]})
    for path in paths:
        client.forget(path) if (text := texts.get(path)) is None else client.show(path, text)


class Diagnostics:
    def __init__(self, workspace: Workspace, servers: LanguageServers) -> None:
        self._workspace, self._servers = workspace, servers
        self._pending: dict[Path, tuple[asyncio.Task[str], str]] = {}
        self._old: dict[Path, list[Json]] = {}  # the problems from before the pending edits
        self._failed: set[str] = set()

    async def after_edit(self, path: Path, before: str, after: str) -> str:
        server = self._servers.serving(path := path.resolve()) if self._servers.configured else None
        if not server or server.entry.get("diagnostics") is False or max(len(before), len(after)) > MAX_BYTES:
            return ""
        if path in self._pending and not self._pending[path][0].done():  # one report covers both edits
            task, before = self._pending[path]
            task.cancel()
        else:
            self._old.pop(path, None)
        task = asyncio.create_task(
            self._check(self._servers.client(server, self._workspace.root), path, before, after)
        )
        self._pending[path] = task, before
        with suppress(asyncio.CancelledError):  # the edit is made, and its result must say so
            await asyncio.wait([task], timeout=PATIENCE)
        if task.done():
            return self._pending.pop(path)[0].result()
        task.add_done_callback(self._report)
        return ""

    def _report(self, task: asyncio.Task[str]) -> None:
        if not task.cancelled() and task.result():
            self._workspace.background.report("diagnostics", task.result(), wake=False)

    async def _check(self, client: Client, path: Path, before: str, after: str) -> str:
        may_read, name = self._workspace.may_read, client.server.process.name
        try:
            async with client.turn:
                await catch_up(client, but=path)
                try:
                    if before and path not in self._old:
                        client.show(path, before)
                        self._old[path] = await client.diagnostics(path)
                finally:
                    client.show(path, after)
            rows = [
                f"{_line(each) + 1}: {'error' if each.get('severity', 1) == 1 else 'warning'}: {each['message'][:500]}"
                for each in _new(self._old.get(path, []), await client.diagnostics(path), before, after)
                if all(
                    may_read(path_of(more["location"]["uri"]))
                    for more in each.get("relatedInformation") or ()
                )
            ]
        except Exception as error:  # no answer of a server's may make the edit look failed
            told, self._failed = name in self._failed, self._failed | {name}
            return "" if told or client.task.cancelling() else f"The edit was not checked. {error}"
        heading = f"{name} finds {count(len(rows), 'new problem')} in {shown(path, self._workspace.root)}:"
        rows[LISTED:] = ["…"] * (len(rows) > LISTED)
        return "\n".join([heading, *rows]) if rows and may_read(path) else ""


def _line(diagnostic: Json) -> int:
    return int(diagnostic["range"]["start"]["line"])


def _new(old: list[Json], now: list[Json], before: str, after: str) -> list[Json]:
    """Lines shift, so problems are matched by their words. Of several alike, those on new lines are new."""
    known = Counter(re.sub(r"line \d+", "", each["message"]) for each in old)
    old_lines, lines, found = set(before.split("\n")), dict(enumerate(after.split("\n"))), []
    for each in sorted(now, key=lambda each: lines.get(_line(each)) not in old_lines):
        known[words := re.sub(r"line \d+", "", each["message"])] -= 1
        found += [each] * (known[words] < 0 and each.get("severity", 1) <= 2)
    return sorted(found, key=_line)
