"""Subagents and forks: the same engine in a window of its own, of which only the report comes back."""

import asyncio
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.context.items import opening
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Title
from kiosk_tui.contracts.text import count, prompt, text_block, thousands
from kiosk_tui.contracts.tool import Outcome, Progress, ToolError
from kiosk_tui.contracts.work import Errand, Work
from kiosk_tui.engine import notes
from kiosk_tui.engine.agent_types import find_type
from kiosk_tui.engine.background import Background
from kiosk_tui.engine.configuration import Configuration
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.relay import Relay
from kiosk_tui.model.message import text_of
from kiosk_tui.project.agents import AgentFile
from kiosk_tui.project.skills import Skill
from kiosk_tui.store.journal import Journal
from kiosk_tui.tools.output import bounded

if TYPE_CHECKING:
    from kiosk_tui.engine.session import Session

MAX_DEPTH = 3
AT_ONCE = 16  # for each conversation; more wait their turn
FOLDER = "agents"

_NOT_FORKED = "This call is still running in the conversation that you were copied from."


def _unheard(output: str) -> None:
    """Progress that no call is waiting to show."""


@dataclass
class Subagents:
    configuration: Configuration
    parent: Conversation
    background: Background
    assemble: Callable[[Conversation, AgentFile, Work], "Session"]
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AT_ONCE))

    async def run(self, errand: Errand, progress: Progress) -> Outcome:
        agent = find_type(self.configuration.settings, errand.type)
        agent = replace(agent, model=errand.model or agent.model, effort=errand.effort or agent.effort)
        agent = replace(agent, isolation="worktree") if errand.worktree else agent

        async def live(work: Work) -> str:
            async with self._slots:
                conversation = Conversation(Journal.new(self.parent.journal.folder / FOLDER), lambda _: None)
                await self._begin(work, conversation, agent, _unheard if detached else progress)
                return await self._turn(errand.task, work)

        detached = errand.background or (agent.background and not errand.parent)
        work = self.background.start("agent", errand.title, live, errand.parent)
        work.name, work.doing = errand.name, "Waiting its turn"
        report = None if detached else await self.background.follow(work, patient=bool(errand.parent))
        if report is None:
            detached = True
            if work.relay:
                work.relay.progress = _unheard
            text = f"{work.id} is working in the background. Its report will come by itself: do not poll."
            return Outcome([text_block(text)], f"{work.id} started")
        if not work.relay:
            return Outcome([text_block(report)], work.state, "error")
        used = thousands(work.session.conversation.window.used)
        return Outcome(
            [text_block(report)],
            f"{count(work.relay.calls, 'call')}, {used} kept out",
            "ok" if work.state == "done" else "error",
            ends_turn=work.state == "failed" and work.relay.ending == "interrupted",
        )

    async def fork(self, skill: Skill, task: str) -> str:
        self.parent.tell(f"{skill.name} is running in a subagent")
        errand = Errand(task, f"/{skill.name}", skill.agent or "", skill.model, skill.effort)
        outcome = await self.run(errand, _unheard)
        if outcome.status != "ok":
            raise KioskError(text_of(outcome.content))
        return text_of(outcome.content)

    async def copy(self, task: str, reports: bool) -> Work:
        """Go on in a copy of the conversation, on its cache. One that does not report is listed by /resume."""
        journal, prefix = self.parent.journal, self.parent.window.prefix_record
        self.background.check_room()
        journal.keep()
        folder = Journal.new(journal.folder / FOLDER if reports else journal.folder.parent).folder
        try:
            await asyncio.to_thread(_copy, journal, journal.path.stat().st_size, folder)
        except OSError as error:
            raise KioskError(f"Cannot copy this conversation: {error}") from error
        agent = AgentFile("fork", "", prefix.appended if prefix else "", Path(), "built in", "bundled")

        async def live(work: Work) -> str:
            conversation = Conversation(Journal.open(folder), lambda _: None)
            await conversation.load()
            conversation.close_calls(_NOT_FORKED)
            conversation.record(Title(name=f"Fork: {work.title}"))
            if reports:
                conversation.record(notes.note("subtask", prompt("agents/subtask")))
            await self._begin(work, conversation, agent, _unheard)
            return await self._turn(task, work) if task else ""

        work = self.background.start(
            "agent" if reports else "fork", task or "a copy, waiting for a message", live
        )
        work.reports = "at once" if reports else "nobody"
        return work

    def message(self, to: str, text: str) -> str:
        """Steer an agent that is working, or give one that has finished more to do."""
        work = self.background.board.find(to)
        if not work.session or work is self.background.owner:
            raise ToolError(
                f"{work.id} takes no messages{' yet' * (work.kind == 'agent' and not work.ended)}."
            )
        if not work.ended:
            work.session.submit(text)
            return f"{work.id} will read it before its next step."
        self.background.check_room()
        work.reports = "nobody" if work.kind == "fork" else "at once"
        work.relay.progress = _unheard
        self.background.launch(work, partial(self._turn, text))
        return f"{work.id} is working again. Its report will come by itself."

    def listing(self) -> list[Work]:
        """The agents that a message can reach."""
        works = self.background.board.works.values()
        return [work for work in works if work.session and work is not self.background.owner]

    async def _begin(
        self, work: Work, conversation: Conversation, agent: AgentFile, progress: Progress
    ) -> None:
        session = self.assemble(conversation, agent, work)
        work.session, work.relay = session, Relay(self.parent, self.background, work, agent.name, progress)
        work.inherited, conversation.emit = conversation.ledger.snapshot(), work.relay.receive
        await session.begin("startup")
        if self.parent.ledger.priced:
            await conversation.ledger.load_prices()

    async def _turn(self, text: str, work: Work) -> str:
        session: Session = work.session
        return await session.worktrees.apart(partial(self._answer, text, work), self.background)

    async def _answer(self, text: str, work: Work) -> str:
        session, relay = work.session, work.relay
        session.submit(text)
        while session.busy:  # a message can come just as it finishes
            try:
                await session.settled()
            finally:
                await asyncio.shield(session.rest())
            report = await bounded(relay.text, session.runner.workspace.spill_folder)
        work.doing = opening(relay.error or relay.text)
        if work.kind == "fork":
            self.parent.tell(f"{work.id} has finished. /tasks opens it.")
        if relay.ending != "done":
            raise KioskError(f"The subagent stopped early. {relay.error}\n{report}".strip())
        return report or "It finished without a report."


def _copy(journal: Journal, size: int, folder: Path) -> None:
    """As it was at `size` bytes: it can grow meanwhile."""
    shutil.copytree(journal.folder, folder, ignore=shutil.ignore_patterns(FOLDER))
    with (folder / journal.path.name).open("r+b") as file:
        file.truncate(size)
