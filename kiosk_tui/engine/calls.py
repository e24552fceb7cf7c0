"""Running the calls of one reply: those that only read together, the others alone and in order."""

import asyncio
import time
from dataclasses import dataclass, replace
from pathlib import Path

from kiosk_tui.contracts.access import Access, Verdict
from kiosk_tui.contracts.events import CallRunning
from kiosk_tui.contracts.records import CallStart, Result
from kiosk_tui.contracts.text import Json, short_path, text_block
from kiosk_tui.contracts.tool import Outcome, Status, Tool, ToolError, Workspace
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.tools.output import bounded
from kiosk_tui.tools.schema import check_input

AT_ONCE = 10
HELD = (
    "Held back, and nothing was changed: instructions that apply here have just been loaded, below. "
    "Repeat the call, adjusted if they require it."
)


@dataclass
class Call:
    id: str
    name: str
    input: Json
    target: str = ""
    why: str = ""  # the gate's reason
    started: float = 0


class CallRunner:
    def __init__(
        self,
        conversation: Conversation,
        workspace: Workspace,
        tools: list[Tool],
        gate: Gate,
        briefing: Briefing,
    ) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self._conversation = conversation
        self._workspace = workspace
        self._gate = gate
        self._briefing = briefing
        self._touched: list[Path] = []
        self._holding = self._stopping = False

    async def run(self, blocks: list[Json], broken: dict[str, str]) -> bool:
        """Answer every call; `broken` says why some cannot run. False if the user ended the turn."""
        self._touched, self._holding, self._stopping = [], False, False
        readers: list[tuple[Call, Access, Verdict]] = []
        try:
            for block in blocks:
                call = Call(block["id"], block["name"], block["input"])
                if not (access := self._prepare(call, broken.get(call.id))):
                    continue
                verdict = self._gate.judge(access)
                if verdict.decision == "allow" and verdict.read_only and len(readers) < AT_ONCE:
                    readers.append((call, access, verdict))
                    continue
                await self._together(readers)
                await self._together([(call, access, verdict)])
                readers = []
                if self._stopping:
                    return False
            await self._together(readers)
            return True
        finally:
            # Only now, so that a write later in this reply still finds its rule unseen and is held.
            self._briefing.instructions.touch(self._touched)

    async def close(self) -> None:
        await asyncio.gather(*(tool.close() for tool in self.tools.values()))

    def _prepare(self, call: Call, problem: str | None) -> Access | None:
        try:
            if problem:
                raise ToolError(problem)
            if (tool := self.tools.get(call.name)) is None:
                raise ToolError(f"There is no tool named {call.name}. Use one of: {', '.join(self.tools)}.")
            call.input = check_input(tool.schema, call.input)
            call.target = str(call.input.get(tool.main_input, ""))
            access = tool.access(call.input)
        except (ToolError, OSError, ValueError) as error:
            self._finish(call, _failure(error))
            return None
        if tool.main_input.endswith("path"):
            call.target = short_path((*access.writes, *access.reads)[0], self._workspace.root)
        return access

    async def _together(self, calls: list[tuple[Call, Access, Verdict]]) -> None:
        """Each call is a task, so that Esc ends the turn even when a tool catches it to report."""
        for error in await asyncio.gather(*(self._answer(*call) for call in calls), return_exceptions=True):
            if error:
                raise error

    async def _answer(self, call: Call, access: Access, verdict: Verdict) -> None:
        refusal = await self._refusal(call, access, verdict)
        if refusal:
            return self._finish(call, refusal)
        self._conversation.record(CallStart(call_id=call.id, verdict=call.why))
        if not verdict.read_only:
            await asyncio.to_thread(self._conversation.journal.sync)
        self._touched += [*access.reads, *verdict.named]
        return self._finish(call, await self._execute(call))

    async def _refusal(self, call: Call, access: Access, verdict: Verdict) -> Outcome | None:
        """The result of a call that is not to run."""
        if verdict.decision != "deny" and not verdict.read_only:
            written = [*access.writes, *verdict.written]
            # What follows a held write may depend on it, so it waits too.
            self._holding = self._holding or bool(written and self._briefing.brings_news(written))
            if self._holding:
                return _plain(HELD, "held for a rule", "held")
        diff = ""
        if verdict.decision == "ask":
            try:
                diff = await self.tools[call.name].preview(call.input)
            except (ToolError, OSError) as error:
                # The error can quote the file, so it needs the approval that reading would.
                if self._gate.judge(Access("Read", reads=access.writes)).decision == "allow":
                    return _failure(error)
        ruling = await self._gate.rule(access, verdict, call.target, diff)
        call.why, self._stopping = ruling.why, self._stopping or ruling.ends_turn
        return None if ruling.allowed else _plain(ruling.message, "denied", "denied")

    async def _execute(self, call: Call) -> Outcome:
        def progress(output: str) -> None:
            self._conversation.emit(CallRunning(call.id, call.name, call.target, output))

        call.started = time.monotonic()
        progress("")
        try:
            outcome = await self.tools[call.name].run(call.input, progress)
        except Exception as error:  # even a fault in a tool must leave the conversation usable
            outcome = _failure(error)
        content = [
            text_block(await bounded(block["text"], self._workspace.spill_folder))
            if "text" in block
            else block
            for block in outcome.content
            if block.get("text", "media").strip()
        ]
        return replace(outcome, content=content or [text_block("(no output)")])

    def _finish(self, call: Call, outcome: Outcome) -> None:
        self._conversation.record(
            Result(
                call_id=call.id,
                tool=call.name,
                target=call.target[:500],
                status=outcome.status,
                content=outcome.content,
                summary=outcome.summary,
                verdict=call.why,
                diff=outcome.diff,
                seconds=round(time.monotonic() - call.started, 4) if call.started else 0,
                seen=outcome.seen,
            )
        )


def _plain(text: str, summary: str, status: Status) -> Outcome:
    return Outcome([text_block(text)], summary, status)


def _failure(error: Exception) -> Outcome:
    expected = isinstance(error, ToolError | OSError)
    return _plain(str(error) if expected else f"The tool failed: {error!r}", "failed", "error")
