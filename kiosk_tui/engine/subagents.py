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
from kiosk_tui.engine.hooking import Hooking
from kiosk_tui.engine.relay import Relay
from kiosk_tui.model.message import text_of
from kiosk_tui.permissions.rules import Rule
from kiosk_tui.project.agents import AgentFile
from kiosk_tui.project.disk import FileFault, read_text
from kiosk_tui.project.memory import INDEX, loaded_part
from kiosk_tui.project.skills import Skill
from kiosk_tui.project.survey import MAX_INDEX_BYTES
from kiosk_tui.store.journal import Journal
from kiosk_tui.tools.agent import AT_ONCE
from kiosk_tui.tools.output import bounded

if TYPE_CHECKING:
    from kiosk_tui.engine.session import Session

MAX_DEPTH = 3
FOLDER = "agents"

_NOT_FORKED = "This call is still running in the conversation that you were copied from."


@dataclass
class Subagents:
    configuration: Configuration
    parent: Conversation
    background: Background
    hooking: Hooking
    assemble: Callable[[Conversation, AgentFile, Work], "Session"]
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AT_ONCE))
    _in_order: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run(self, errand: Errand, progress: Progress, loans: tuple[Rule, ...] = ()) -> Outcome:
        if not errand.task.strip():
            raise ToolError("Give the agent a task.")
        agent = find_type(self.configuration.settings, errand.type)
        model = None if errand.model == "inherit" else errand.model or agent.model
        agent = replace(agent, model=model, effort=errand.effort or agent.effort)
        agent = replace(agent, isolation="worktree") if errand.worktree else agent
        work = self.background.start("agent", errand.title, self._live, errand.parent)
        journal = Journal.new(self.parent.journal.folder / FOLDER)
        self._attach(work, Conversation(journal, lambda _: None), agent, errand.task)
        work.name, work.relay.progress = errand.name, progress
        work.session.gate.take_over(loans)
        detached = errand.background or (agent.background and not errand.parent)
        report = None if detached else await self.background.follow(work, patient=bool(errand.parent))
        work.relay.progress = None
        if report is None:
            text = f"{work.id} is working in the background. Its report will come by itself: do not poll."
            return Outcome([text_block(text)], f"{work.id} started")
        used = thousands(work.session.conversation.window.used)
        return Outcome(
            [text_block(report)],
            f"{count(work.relay.calls, 'call')}, {used} kept out",
            "ok" if work.state == "done" else "error",
            ends_turn=work.state == "failed" and work.session.ending == "interrupted",
        )

    async def fork(self, skill: Skill, task: str, loans: tuple[Rule, ...]) -> str:
        self.parent.tell(f"{skill.name} is running in a subagent")
        errand = Errand(task, f"/{skill.name}", skill.agent or "", skill.model, skill.effort)
        errand = replace(errand, background=skill.background and self.background.lasts)
        outcome = await self.run(errand, lambda _: None, loans)
        if outcome.status != "ok":
            raise KioskError(text_of(outcome.content))
        return f"{skill.name} is for a subagent to carry out, not you.\n\n{text_of(outcome.content)}"

    async def copy(self, task: str, reports: bool) -> Work:
        """Go on in a copy of the conversation, on its cache. One that does not report is listed by /resume."""
        context = await self._vetted(task) if task else ()
        journal, prefix = self.parent.journal, self.parent.window.prefix_record
        self.background.check_room()
        journal.keep()
        folder = Journal.new(journal.folder / FOLDER if reports else journal.folder.parent).folder
        try:
            await asyncio.to_thread(_copy, journal, journal.path.stat().st_size, folder)
        except OSError as error:
            raise KioskError(f"Cannot copy this conversation: {error}") from error
        agent = AgentFile("fork", "", prefix.appended if prefix else "", Path(), "built in", "bundled")
        conversation = Conversation(Journal.open(folder), lambda _: None)
        await conversation.load()
        conversation.close_calls(_NOT_FORKED)
        if reports:
            conversation.record(notes.note("subtask", prompt("agents/subtask")))
        title = task or "a copy, waiting for a message"
        work = self.background.start("agent" if reports else "fork", title, self._live)
        work.reports = "at once" if reports else "nobody"
        self._attach(work, conversation, agent, task)
        work.session.hooking.pass_on("UserPromptSubmit", *context)
        conversation.record(Title(name=f"Fork: {work.title}"))
        return work

    def message(self, to: str, text: str) -> None:
        """From the user, so hooks see it first."""
        work = self.background.board.find(to)
        if not work.session:
            raise ToolError(f"{work.id} takes no messages.")
        if self.hooking.hooks.wants("UserPromptSubmit"):
            self.hooking.detach(self._send_vetted(work, text))
        else:
            self.send(work, text)

    def send(self, work: Work, text: str) -> str:
        """Steer an agent that is working or waiting, or give one that has finished more to do."""
        said = f"{work.id} will read it before its next step."
        if work.ended:
            self.background.check_room()
            work.reports = "nobody" if work.kind == "fork" else "at once"
            work.session.gate.take_over()
            self.background.launch(work, self._live)
            said = f"{work.id} is working again. Its report will come by itself."
        work.session.inbox.queue.append(text) if work.session.background.held else work.session.submit(text)
        return said

    def listing(self) -> list[Work]:
        """The agents that a message can reach."""
        works = self.background.board.works.values()
        return [work for work in works if work.session and work is not self.background.owner]

    async def _vetted(self, text: str) -> tuple[str, ...]:
        """The context that hooks add to the user's words. It is for the agent, not this conversation."""
        said = await self.hooking.hooks.fire("UserPromptSubmit", {"prompt": text})
        if refusal := said.blocked or said.halt:
            raise KioskError(f"A hook kept your message from the model: {refusal}")
        return said.context

    async def _send_vetted(self, work: Work, text: str) -> None:
        try:
            async with self._in_order:
                for context in await self._vetted(text):
                    work.session.background.report("hook", f"From the user's hook:\n{context}", wake=False)
                self.send(work, text)
        except KioskError as error:
            for conversation in (self.parent, work.session.conversation):
                conversation.tell(str(error), "warning")

    def _attach(self, work: Work, conversation: Conversation, agent: AgentFile, task: str) -> None:
        work.session = session = self.assemble(conversation, agent, work)
        work.relay, work.doing = Relay(self.parent, self.background, work, agent.name), "Waiting its turn"
        work.inherited, conversation.emit = conversation.ledger.snapshot(), work.relay.receive
        session.background.held += 1  # outside `_answer` it has no slot or worktree, so messages wait
        session.inbox.queue += [task] * bool(task)

    async def _live(self, work: Work) -> str:
        session: Session = work.session
        async with self._slots:
            work.doing, reports = "", []
            if not work.relay.begun:
                await self._begin(session)
                work.relay.begun = True
            session.worktrees.follow()  # it may have been removed since the last task
            while session.inbox.queue:  # a message can come just as it finishes
                reports.append(await session.worktrees.apart(partial(self._answer, work), self.background))
        if work.reports != "nobody" or work.kind == "fork":
            session.hooking.announce("agent_completed", f"{work.id} has finished: {work.title}")
        return "\n\n".join(reports)

    async def _begin(self, session: "Session") -> None:
        await session.begin("startup")
        if self.parent.ledger.priced:
            await session.conversation.ledger.load_prices()
        agent = session.toolbox.agents[-1]
        if lost := [name for name in agent.skills if not await session.inbox.skills.preload(name)]:
            text = f"{agent.label} names skills that are missing or kept from the model: {', '.join(lost)}."
            self.parent.tell(text, "warning")
        for folder in session.gate.memory:
            index, text = folder / INDEX, prompt("memory").format(folder=folder)
            try:
                if session.gate.may_read(index) and not index.is_symlink():
                    text += f"\n\n{loaded_part(read_text(index, MAX_INDEX_BYTES)[0])}"
            except FileFault as fault:
                self.parent.tell(fault.at(str(index)), "warning")
            session.conversation.update(notes.note("agent memory", text.strip(), lasting=True))

    async def _answer(self, work: Work) -> str:
        session, relay, servers = work.session, work.relay, work.session.inbox.servers
        servers.configure(session.toolbox.agents[-1].own_servers)
        session.background.held -= 1
        try:
            session.submit(session.inbox.queue.pop())
            await session.settled()
        finally:
            session.background.held += 1
            await asyncio.shield(asyncio.gather(session.rest(), servers.close()))
        report = await bounded(relay.text, session.runner.workspace.spill_folder)
        work.doing = opening(relay.error or relay.text)
        if work.kind == "fork":
            self.parent.tell(f"{work.id} has finished. /tasks opens it.")
        if session.ending != "done":
            raise KioskError(f"The subagent stopped early. {relay.error}\n{report}".strip())
        return report or "It finished without a report."


def _copy(journal: Journal, size: int, folder: Path) -> None:
    """As it was at `size` bytes: it can grow meanwhile."""
    shutil.copytree(journal.folder, folder, ignore=shutil.ignore_patterns(FOLDER))
    with (folder / journal.path.name).open("r+b") as file:
        file.truncate(size)
