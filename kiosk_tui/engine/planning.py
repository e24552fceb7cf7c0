"""Plan mode: nothing changes until the user has approved a plan, which is a file that they can edit."""

import asyncio
from pathlib import Path

from kiosk_tui.context.items import carried
from kiosk_tui.contracts.access import Mode, Verdict
from kiosk_tui.contracts.events import PermissionRequest
from kiosk_tui.contracts.text import Json, prompt, text_block
from kiosk_tui.contracts.tool import Outcome, ToolError
from kiosk_tui.engine import notes
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.project.disk import read_text
from kiosk_tui.store.folders import make_private, project_folder

MAX_BYTES = 256 * 1024
TOPIC = "mode"

_OFF = "Plan mode is off: you may make changes."


class Planner:
    def __init__(self, conversation: Conversation, gate: Gate, path: Path, leads: bool) -> None:
        """A subagent does not lead: the gate holds it to plan mode, but the plan is not its affair."""
        self.path = path
        self._leads = leads
        self._conversation = conversation
        self._gate = gate
        self._before: Mode = "default"

    def enter(self) -> str:
        if self._gate.policy.mode != "plan":
            self._before = self._gate.policy.mode
            self._gate.set_mode("plan")
        return "Plan mode is on."

    def tell_mode(self) -> None:
        planning = self._gate.policy.mode == "plan"
        if planning and self._leads:
            make_private(self.path.parent)
            self._conversation.update(notes.note(TOPIC, prompt("plan").format(path=self.path), lasting=True))
        elif not planning and TOPIC in self._conversation.window.notes:
            self._conversation.update(notes.note(TOPIC, _OFF, lasting=True))

    async def review(self) -> Outcome:
        """No rule or mode can give this approval."""
        if self._gate.policy.mode != "plan":
            raise ToolError("Plan mode is not on, so there is nothing to approve. Go ahead.")
        if not (written := read_plan(self.path)).strip():
            raise ToolError(f"Write the plan to {self.path} first.")
        future = asyncio.get_running_loop().create_future()
        answer = await self._gate.ask(
            PermissionRequest("Plan", "", "", "", Verdict("ask", "it is ready"), future, self.path)
        )
        if answer is None:
            text = "Denied: nobody is here to approve it. Give the plan as your answer and stop."
            return Outcome([text_block(text)], "not approved", "denied")
        if not answer.allow:
            text = (
                f"The user wants the plan changed: {answer.reason}"
                if answer.reason
                else "The user did not approve."
            )
            return Outcome([text_block(text)], "not approved", "denied", ends_turn=not answer.reason)
        self._gate.set_mode("acceptEdits" if answer.accept_edits else self._before)
        final = read_plan(self.path)
        edited = f" They edited it, and this is what they approved:\n\n{final}" * (final != written)
        return Outcome([text_block(f"The user approved the plan. Carry it out.{edited}")], "approved")

    def carried(self) -> list[Json]:
        if not (text := read_plan(self.path)).strip():
            return []
        block = text_block(f'<kiosk-file path="{self.path}" about="your plan">\n{text}\n</kiosk-file>')
        return [carried("note", "Plan", "read again after the compaction", block)]


def is_planning(conversation: Conversation) -> bool:
    """Whether a stored conversation was left in plan mode."""
    return _OFF not in conversation.window.notes.get(TOPIC, _OFF)


def plan_file(root: Path, conversation: Conversation) -> Path:
    return project_folder(root) / "plans" / f"{conversation.journal.id}.md"


def read_plan(path: Path) -> str:
    return read_text(path, MAX_BYTES)[0]
