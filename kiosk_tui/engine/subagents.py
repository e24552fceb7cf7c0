"""Subagents: the same engine in a window of its own, of which only the report comes back."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from kiosk_tui.context.items import opening
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import CallRunning, Event, TurnEnded
from kiosk_tui.contracts.records import Changed, Notice, Reply, Spend
from kiosk_tui.contracts.text import count, prompt, text_block, thousands
from kiosk_tui.contracts.tool import Outcome, Progress, ToolError
from kiosk_tui.contracts.work import Errand
from kiosk_tui.engine.configuration import Configuration
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.model.message import text_of
from kiosk_tui.project.agents import AgentFile
from kiosk_tui.project.settings import Settings
from kiosk_tui.project.skills import Skill
from kiosk_tui.store.journal import Journal

MAX_DEPTH = 3
MAX_LISTING = 6_000  # characters
GENERAL = "general-purpose"
PURPOSE = "subagent "

_BUILT_IN = {
    GENERAL: "any task of several steps, with every tool",
    "Explore": "finds things in the code; only reads",
    "Plan": "works out how to make a change; only reads",
}


class Child(Protocol):
    async def begin(self, source: str) -> None: ...
    def submit(self, text: str) -> None: ...
    async def finished(self) -> None: ...
    async def close(self, reason: str) -> None: ...


def agent_types(settings: Settings) -> dict[str, AgentFile]:
    built_in = {
        name: AgentFile(
            name, about, prompt(f"agents/{name}"), Path(), "built in", "bundled",
            mode=None if name == GENERAL else "plan", omit_instructions=name != GENERAL,
        )
        for name, about in _BUILT_IN.items()
    }  # fmt: skip
    return built_in | {agent.name: agent for agent in settings.extensions.agents}


def agent_listing(settings: Settings) -> str:
    agents = agent_types(settings)
    width = max(30, min(250, MAX_LISTING // len(agents)))
    lines = [
        opening(f"- {name}: {agent.description}", max(width, len(name) + 3)) for name, agent in agents.items()
    ]
    return "\n".join(lines[: MAX_LISTING // 30])


@dataclass
class Subagents:
    configuration: Configuration
    parent: Conversation
    assemble: Callable[[Conversation, AgentFile], Child]

    async def run(self, errand: Errand, progress: Progress) -> Outcome:
        agent = self._type(errand.type or GENERAL)
        return await self._run(replace(agent, model=errand.model or agent.model), errand.task, progress)

    async def fork(self, skill: Skill, task: str) -> str:
        agent = self._type(skill.agent or GENERAL)
        self.parent.tell(f"{skill.name} is running in a subagent")
        agent = replace(agent, model=skill.model or agent.model, effort=skill.effort or agent.effort)
        outcome = await self._run(agent, task, lambda _: None)
        if outcome.status != "ok":
            raise KioskError(text_of(outcome.content))
        return text_of(outcome.content)

    def _type(self, name: str) -> AgentFile:
        types = agent_types(self.configuration.settings)
        if name not in types:
            raise ToolError(f"There is no agent named {name}. Use one of: {opening(', '.join(types), 2000)}.")
        return types[name]

    async def _run(self, agent: AgentFile, task: str, progress: Progress) -> Outcome:
        report = _Report(self.parent, agent.name, progress)
        conversation = Conversation(Journal.new(self.parent.journal.folder / "agents"), report.receive)
        child = self.assemble(conversation, agent)
        try:
            await child.begin("startup")
            child.submit(task)
            await child.finished()
        finally:
            await asyncio.shield(child.close("other"))
        summary = f"{count(len(report.calls), 'call')}, {thousands(conversation.window.used)} kept out"
        if report.ending == "done":
            return Outcome([text_block(report.text or "It finished without a report.")], summary)
        text = f"The subagent stopped early. {report.error}\n{report.text}".strip()
        return Outcome([text_block(text)], summary, "error", ends_turn=report.ending == "interrupted")


@dataclass
class _Report:
    """What a subagent spends and changes is put down in its parent's journal too."""

    parent: Conversation
    name: str
    progress: Progress
    text: str = ""
    error: str = ""
    ending: str = ""
    calls: set[str] = field(default_factory=set)

    def receive(self, event: Event) -> None:
        if isinstance(event, Spend):
            self.parent.record(
                Spend(
                    model=event.model, usage=event.usage, seconds=event.seconds, purpose=PURPOSE + self.name
                )
            )
        match event:
            case Reply():
                self.text = text_of(event.content) or self.text
            case Changed():
                self.parent.record(Changed(changes=event.changes, uncovered=event.uncovered))
            case CallRunning() if event.call_id not in self.calls:
                self.calls.add(event.call_id)
                self.progress(f"{event.tool} {opening(event.target)}\n")
            case Notice() if event.level == "error":
                self.error = event.text
            case TurnEnded():
                self.ending = event.ending
