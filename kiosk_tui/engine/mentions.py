"""`@path`, `@path:10-20` and `@server:uri` in a message attach what they name."""

import asyncio
import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.context.items import items_of
from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Attachment
from kiosk_tui.contracts.text import Json, short_path, text_block
from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.integrations.mcp import Servers
from kiosk_tui.tools.mcp import read_resource
from kiosk_tui.tools.output import bounded
from kiosk_tui.tools.read import Read

MAX_MENTIONS, MAX_ENTRIES = 20, 200

MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')
_LINES = re.compile(r"(.+?)(?::|#L?)(\d{1,9})(?:-L?(\d{1,9}))?")


def _words(text: str) -> list[str]:
    words = dict.fromkeys(quoted or bare.rstrip(".,;:!?)'\"`") for quoted, bare in MENTION.findall(text))
    return list(words)[:MAX_MENTIONS]


@dataclass
class Mentions:
    conversation: Conversation
    workspace: Workspace
    gate: Gate
    servers: Servers

    async def attach(self, text: str, by_user: bool) -> list[Attachment]:
        """A word that names nothing, such as @someone, is left as a word."""
        attached: list[Attachment] = []
        for word in _words(text):
            try:
                attached += filter(None, [await self._resource(word) or await self._file(word, by_user)])
            except (KioskError, OSError) as error:
                self.conversation.tell(f"@{word} is not attached: {error}", "warning")
        return attached

    async def weigh(self, text: str) -> dict[str, int | str]:
        """For each file that the user's text names, its tokens, or why it would not be attached."""
        weighed: dict[str, int | str] = {}
        for word in _words(text):
            try:
                if attachment := await self._file(word, by_user=True):
                    weighed[word] = sum(item.tokens for item in items_of(attachment))
            except (KioskError, OSError) as error:
                weighed[word] = str(error)
        return weighed

    async def _resource(self, word: str) -> Attachment | None:
        server, _, uri = word.partition(":")
        if not uri or server not in self.servers.connections:
            return None
        verdict = self.gate.judge(
            Access("ReadMcpResourceTool", {"server": server, "uri": uri}, harmless=True)
        )
        if verdict.decision != "allow":
            raise KioskError(verdict.reason)
        return await self._attachment(word, await read_resource(self.servers, server, uri), {})

    async def _file(self, word: str, by_user: bool) -> Attachment | None:
        lines: Json = {}
        if not (path := self._find(word)) and (ranged := _LINES.fullmatch(word)):
            first = max(1, int(ranged[2]))
            path, lines = (
                self._find(ranged[1]),
                {"offset": first, "limit": max(1, int(ranged[3] or first) - first + 1)},
            )
        if not path:
            return None
        # Naming a file is the user's consent to read it, but no rule gives way to that.
        # Nor does it cover where a project's link leads, which they may not know.
        by_user = by_user and not Path(os.path.normpath(path)).is_relative_to(self.workspace.root)
        verdict = self.gate.judge(Access("Read", {"file_path": str(path)}, reads=(path,)))
        if verdict.decision != "allow" and not (
            by_user and verdict.decision == "ask" and self.gate.may_read(path)
        ):
            advice = ". To attach a link's target, name that" * (
                path != path.resolve() and verdict.decision == "ask"
            )
            raise KioskError(verdict.reason + advice)
        name = short_path(path, self.workspace.root)
        if path.is_dir():
            return await self._attachment(
                name, [text_block(await asyncio.to_thread(self._listing, path))], {}
            )
        outcome = await Read(self.workspace).run({"file_path": str(path), **lines}, lambda _: None)
        return await self._attachment(name, outcome.content, outcome.seen)

    def _find(self, name: str) -> Path | None:
        with contextlib.suppress(ValueError):
            if os.path.exists(path := self.workspace.root / os.path.expanduser(name)):
                return path
        return None

    def _listing(self, folder: Path) -> str:
        entries = [path for path in sorted(folder.iterdir())[:MAX_ENTRIES] if self.gate.may_read(path)]
        return "\n".join(path.name + "/" * path.is_dir() for path in entries) or "(empty)"

    async def _attachment(self, name: str, blocks: list[Json], seen: dict[str, str]) -> Attachment:
        text = await bounded(
            "\n".join(block.get("text", "") for block in blocks), self.workspace.spill_folder
        )
        tagged = text_block(f'<kiosk-file path="{name}" about="attached">\n{text}\n</kiosk-file>')
        return Attachment(
            label=name, content=[tagged, *(block for block in blocks if "source" in block)], seen=seen
        )
