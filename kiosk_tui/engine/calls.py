"""Running the calls of one reply: those that only read together, the others alone and in order."""

import asyncio
import time
from dataclasses import dataclass, replace
from pathlib import Path

from kiosk_tui.contracts.access import Access, Verdict
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import CallRunning
from kiosk_tui.contracts.records import CallStart, Result
from kiosk_tui.contracts.text import Json, short_path, text_block
from kiosk_tui.contracts.tool import Outcome, Status, Tool, ToolError, Workspace
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.engine.rewinding import Rewinder
from kiosk_tui.engine.toolbox import Toolbox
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
    tool: Tool
    input: Json
    target: str
    access: Access
    verdict: Verdict
    why: str = ""  # the gate's last word
    seconds: float = 0


@dataclass
class CallRunner:
    conversation: Conversation
    workspace: Workspace
    toolbox: Toolbox
    gate: Gate
    briefing: Briefing
    rewinder: Rewinder
    _holding: bool = False
    _stopping: bool = False

    async def run(self, blocks: list[Json], broken: dict[str, str]) -> bool:
        """Answer every call; `broken` says why some cannot run. False if the user ended the turn."""
        self._holding = self._stopping = False
        readers: list[Call] = []
        touched: list[Path] = []
        try:
            for block in blocks:
                if not (call := self._prepare(block, broken.get(block["id"]))):
                    continue
                verdict = call.verdict
                touched += [*call.access.reads, *verdict.named] * (verdict.decision != "deny")
                if (
                    verdict.decision == "allow"
                    and verdict.read_only
                    and not call.tool.alone
                    and len(readers) < AT_ONCE
                ):
                    readers.append(call)
                    continue
                await self._together(readers)
                await self._together([call])
                readers = []
                if self._stopping:
                    return False
            await self._together(readers)
            return not self._stopping
        finally:
            # Only now, so that a write later in this reply still finds its rule unseen and is held.
            self.briefing.instructions.touch(touched)

    def _prepare(self, block: Json, problem: str | None) -> Call | None:
        try:
            if problem:
                raise ToolError(problem)
            return self._judged(block["id"], self.toolbox.get(block["name"]), block["input"])
        except (ToolError, OSError, ValueError) as error:
            failure = _failure(error)
            self.conversation.record(
                Result(
                    call_id=block["id"],
                    tool=block["name"],
                    target="",
                    status="error",
                    content=failure.content,
                    summary=failure.summary,
                )
            )
            return None

    def _judged(self, id: str, tool: Tool, input: Json) -> Call:
        input = input if tool.checks_own_input else check_input(tool.schema, input)
        access = tool.access(input)
        target = str(input.get(tool.main_input, ""))
        if tool.main_input.endswith("path") and (paths := access.writes + access.reads):
            target = short_path(paths[0], self.workspace.root)
        return Call(id, tool, input, target, access, self.gate.judge(access))

    async def _together(self, calls: list[Call]) -> None:
        """Each call is a task, so that Esc ends the turn even when a tool catches it to report."""
        for error in await asyncio.gather(*map(self._answer, calls), return_exceptions=True):
            if error:
                raise error

    async def _answer(self, call: Call) -> None:
        if not (outcome := await self._refusal(call)):
            start = CallStart(call_id=call.id, verdict=call.why)
            if call.verdict.read_only:
                self.conversation.record(start)
                outcome = await self._execute(call)
            else:
                async with self.rewinder.around(start, call.access, call.verdict):
                    outcome = await self._execute(call)
        self._finish(call, outcome)

    async def _refusal(self, call: Call) -> Outcome | None:
        """The result of a call that is not to run."""
        access, verdict = call.access, call.verdict
        if verdict.decision != "deny" and not verdict.read_only:
            written = [*access.writes, *verdict.written]
            # What follows a held write may depend on it, so it waits too.
            self._holding = self._holding or bool(written and self.briefing.brings_news(written))
            if self._holding:
                return _plain(HELD, "held for a rule", "held")
        diff = ""
        if verdict.decision == "ask":
            try:
                diff = await call.tool.preview(call.input)
            except (ToolError, OSError) as error:
                # The error can quote the file, so it needs the approval that reading would.
                if self.gate.judge(Access("Read", reads=access.writes)).decision == "allow":
                    return _failure(error)
        ruling = await self.gate.rule(access, verdict, call.target, diff)
        call.why = ruling.why
        return (
            None
            if ruling.allowed
            else replace(_plain(ruling.message, "denied", "denied"), ends_turn=ruling.ends_turn)
        )

    async def _execute(self, call: Call) -> Outcome:
        def progress(output: str) -> None:
            self.conversation.emit(CallRunning(call.id, call.tool.name, call.target, output))

        started = time.monotonic()
        progress("")
        try:
            outcome = await (call.tool.run_contained if call.verdict.contained else call.tool.run)(
                call.input, progress
            )
        except Exception as error:  # even a fault in a tool must leave the conversation usable
            outcome = _failure(error)
        call.seconds = round(time.monotonic() - started, 4)
        folder = self.workspace.spill_folder
        content = [
            text_block(await bounded(block["text"], folder)) if "text" in block else block
            for block in outcome.content
            if block.get("text", "media").strip()
        ]
        return replace(outcome, content=content or [text_block("(no output)")])

    def _finish(self, call: Call, outcome: Outcome) -> None:
        self._stopping |= outcome.ends_turn
        self.conversation.record(
            Result(
                call_id=call.id,
                tool=call.tool.name,
                target=call.target[:500],
                status=outcome.status,
                content=outcome.content,
                summary=outcome.summary,
                verdict=call.why,
                diff=outcome.diff,
                seconds=call.seconds,
                seen=outcome.seen,
                origin=outcome.origin or call.tool.origin,
                loads=outcome.loads,
            )
        )


def _plain(text: str, summary: str, status: Status) -> Outcome:
    return Outcome([text_block(text)], summary, status)


def _failure(error: Exception) -> Outcome:
    expected = isinstance(error, KioskError | OSError)
    return _plain(str(error) if expected else f"The tool failed: {error!r}", "failed", "error")
