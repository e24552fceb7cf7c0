"""All that is appended before a request: standing facts, news, and what the user has typed."""

import re
from dataclasses import dataclass, field

from kiosk_tui.contracts.records import Notice, Prompt, Rebuild, Record
from kiosk_tui.engine import notes
from kiosk_tui.engine.background import TOPIC as BACKGROUND
from kiosk_tui.engine.background import Background
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.engine.hooking import Hooking
from kiosk_tui.engine.mentions import Mentions
from kiosk_tui.engine.own_commands import OwnCommand, run_own_command
from kiosk_tui.engine.room import Room
from kiosk_tui.engine.skills import Skills
from kiosk_tui.engine.standing import Standing
from kiosk_tui.integrations.mcp import Servers


@dataclass
class Inbox:
    conversation: Conversation
    briefing: Briefing
    standing: Standing
    hooking: Hooking
    gate: Gate
    room: Room
    skills: Skills
    mentions: Mentions
    servers: Servers
    background: Background
    runner: CallRunner
    queue: list[str] = field(default_factory=list)  # typed, and waiting for the next request
    edits: list[Rebuild] = field(default_factory=list)
    steps: int = 0  # requests that count towards --max-turns
    _taking: bool = False  # the first in the queue is on its way in

    def take_back(self) -> str:
        """The last message that still waits, if any does."""
        return self.queue.pop() if len(self.queue) > self._taking else ""

    @property
    def waiting(self) -> bool:
        return bool(self.queue or self.background.urgent)

    def commands(self) -> dict[str, tuple[str, str]]:
        """The messages that start with a slash, by name: their hint and description."""
        found = {
            prompt.command: (prompt.hint, prompt.description)
            for connection in self.servers.connections.values()
            for prompt in connection.prompts
        }
        for skill in self.skills.all():
            found |= dict.fromkeys(
                (skill.name, *skill.aliases) if skill.for_user else (), (skill.hint, skill.description)
            )
        return found

    def apply_edits(self) -> None:
        while self.edits:
            edit = self.edits.pop(0)
            if {*edit.replaced, *edit.restored} <= {item.id for item in self.conversation.window}:
                self.conversation.record(edit)
            else:
                self.conversation.tell(
                    "Your edit was not made: a compaction took its items first.", "warning"
                )

    def take_news(self) -> bool:
        """True if some of it calls for an answer."""
        conversation, urgent = self.conversation, self.background.urgent
        for note in self.background.take_news():
            conversation.journal.keep()
            conversation.record(note)
        # It lasts through a compaction, and is put right after a resume.
        if (running := self.background.listing()) or BACKGROUND in conversation.window.notes:
            text = f"Running in the background: {running or 'nothing'}."
            conversation.update(notes.note(BACKGROUND, text, lasting=True))
        return urgent

    async def gather(self) -> bool:
        """True if the user has said something, or background work has."""
        self.apply_edits()
        await self.gate.look_for_sandbox()
        said = self.take_news()
        while self.queue:
            if isinstance(self.queue[0], OwnCommand):
                await run_own_command(OwnCommand(self.queue.pop(0)), self.runner)
                said = True
                continue
            self._taking = True
            try:
                said |= await self._take(self.queue[0])
            finally:
                self._taking = False
            del self.queue[0]
        self._bring_up_to_date()
        self.hooking.pass_on("async", *self.hooking.hooks.take_late())
        self.hooking.raise_if_halted()
        return said

    def _bring_up_to_date(self) -> None:
        self.briefing.sync()
        self.briefing.fold_if_piled_up()
        self.standing.update()

    async def _take(self, text: str) -> bool:
        """Nothing is recorded until all is ready, so a message that fails goes back to the user whole."""
        self.room.check_fits(text)
        if not self.hooking.agent:
            if blocked := (await self.hooking.fire("UserPromptSubmit", {"prompt": text})).blocked:
                return self._refuse(blocked)
            self.gate.end_loans()
        extras: list[Record] = []
        match = None if self.hooking.agent else re.fullmatch(r"/(\S+)\s*(.*)", text.strip(), re.DOTALL)
        if match and match[1] in self.commands():
            about = {"command_name": match[1], "command_args": match[2], "prompt": text}
            if blocked := (await self.hooking.fire("UserPromptExpansion", about)).blocked:
                return self._refuse(blocked)
            extras = await self.expand(match[1], match[2])
        extras += await self.mentions.attach(text, by_user=not self.hooking.agent)
        self.briefing.touch_mentions(text)
        self._bring_up_to_date()
        for record in (Prompt(text=text), *extras):
            self.conversation.record(record)
        return True

    async def expand(self, name: str, arguments: str) -> list[Record]:
        if skill := self.skills.named(name):
            body, attached = await self.skills.invoke(skill, arguments)
            note = notes.note(
                f"Skill {skill.name}", f"The user ran /{name}:\n\n{body}", origin=f"skill {skill.name}"
            )
            return [note, *attached]
        for server, connection in self.servers.connections.items():
            for prompt in connection.prompts:
                if prompt.command == name:
                    text = await self.servers.prompt(server, prompt.name, arguments)
                    return [
                        notes.note(name, f"The user ran /{name}:\n\n{text}", origin=f"MCP server {server}")
                    ]
        return []

    def _refuse(self, reason: str) -> bool:
        self.conversation.record(
            Notice(level="error", text=f"A hook kept your message from the model: {reason}")
        )
        return False
