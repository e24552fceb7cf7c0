"""Running the calls of one reply: those that only read together, the others alone and in order."""

import asyncio
import os
import time
from dataclasses import dataclass, field, replace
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
from kiosk_tui.engine.hooking import Hooking
from kiosk_tui.engine.rewinding import Rewinder
from kiosk_tui.engine.toolbox import Toolbox
from kiosk_tui.integrations.hooks import Said, tool_response
from kiosk_tui.model.message import text_of
from kiosk_tui.tools.output import bounded
from kiosk_tui.tools.schema import check_input

AT_ONCE = 16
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
    silent: bool = False  # it is not the model's, so the screen gets no line for it
    amended: bool = False  # a PermissionRequest hook has changed its input
    why: str = ""  # the gate's last word
    seconds: float = 0

    @property
    def about(self) -> Json:
        """For hooks."""
        return {"tool_name": self.access.tool, "tool_input": self.input, "tool_use_id": self.id}


@dataclass
class CallRunner:
    conversation: Conversation
    workspace: Workspace
    toolbox: Toolbox
    gate: Gate
    hooking: Hooking
    briefing: Briefing
    rewinder: Rewinder
    only_reads: bool = False
    _inherited: dict[str, str] = field(default_factory=dict)
    _holding: bool = False
    _stopping: bool = False

    async def run(self, blocks: list[Json], broken: dict[str, str]) -> bool:
        """Answer every call; `broken` says why some cannot run. False if the user ended the turn."""
        self._holding = self._stopping = False
        readers: list[Call] = []
        answered: list[Call] = []
        touched: list[Path] = []
        try:
            for block in blocks:
                if not (call := await self._prepare(block, broken.get(block["id"]))):
                    continue
                call = await self._hooked(call)
                verdict = call.verdict
                answered.append(call)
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
                if self._stopping or self.hooking.halt:
                    return False
            await self._together(readers)
            batch = await self.hooking.fire(
                "PostToolBatch", {"tool_calls": [call.about for call in answered]}
            )
            self.hooking.halt = self.hooking.halt or batch.blocked
            return not (self._stopping or self.hooking.halt)
        finally:
            # Only now, so that a write later in this reply still finds its rule unseen and is held.
            self.briefing.instructions.touch(touched)

    async def unasked(self, name: str, input: Json) -> Outcome:
        """A call of Kiosk's own, such as a skill's command. It meets the same gate, and cannot prompt."""
        call = await self._hooked(
            await self._judged(f"kiosk_{os.urandom(6).hex()}", self.toolbox.get(name), input)
        )
        if call.verdict.decision != "allow":
            return _plain(f"{call.verdict.reason}.", "denied", "denied")
        call.why, call.silent = call.verdict.reason, True
        return await self._recorded(call)

    def follow(self, environment: dict[str, str]) -> None:
        """Take up a changed environment, keeping what hooks have exported."""
        current = self.workspace.environment
        exported = dict(current.items() - self._inherited.items())
        current.clear()
        current |= environment | exported
        self._inherited = environment

    async def _hooked(self, call: Call) -> Call:
        return await self._heeding(call, await self.hooking.fire("PreToolUse", call.about, call.access))

    async def _heeding(self, call: Call, said: Said) -> Call:
        if said.updated_input is not None:
            try:
                call = await self._judged(call.id, call.tool, said.updated_input)
            except (ToolError, OSError, ValueError) as error:
                said = replace(said, blocked=f"its new input cannot be used. {error}")
        call.verdict = self.gate.heed(said, call.access, call.verdict)
        if self.only_reads and not call.verdict.read_only:
            call.verdict = replace(call.verdict, decision="deny", reason="this agent may only read")
        if limit := self.toolbox.exceeded_by(call.access):
            call.verdict = replace(call.verdict, decision="deny", reason=f"this agent has only {limit}")
        return call

    async def _prepare(self, block: Json, problem: str | None) -> Call | None:
        try:
            if problem:
                raise ToolError(problem)
            return await self._judged(block["id"], self.toolbox.get(block["name"]), block["input"])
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

    async def _judged(self, id: str, tool: Tool, input: Json) -> Call:
        input = input if tool.checks_own_input else check_input(tool.schema, input)
        access = replace(tool.access(input), root=self.workspace.root)
        target = tool.target(input)
        if tool.main_input.endswith("path") and (paths := access.writes + access.reads):
            target = short_path(paths[0], self.workspace.root)
        if access.command is None:
            return Call(id, tool, input, target, access, self.gate.judge(access))
        self.rewinder.warm()
        await self.gate.look_for_sandbox()
        # Judging a search can mean walking the tree.
        return Call(id, tool, input, target, access, await asyncio.to_thread(self.gate.judge, access))

    async def _together(self, calls: list[Call]) -> None:
        """Each call is a task, so that Esc ends the turn even when a tool catches it to report."""
        for error in await asyncio.gather(*map(self._answer, calls), return_exceptions=True):
            if error:
                raise error

    async def _answer(self, call: Call) -> None:
        if refusal := await self._refusal(call):
            return self._finish(call, refusal)
        cwd = self.workspace.cwd
        outcome = await self._recorded(call)
        if cwd != self.workspace.cwd:
            self.hooking.notify("CwdChanged", {"old_cwd": str(cwd), "new_cwd": str(self.workspace.cwd)})
        return self._finish(call, outcome)

    async def _recorded(self, call: Call) -> Outcome:
        start = CallStart(call_id=call.id, verdict=call.why)
        if call.verdict.read_only:
            self.conversation.record(start)
            return await self._reviewed(call, await self._execute(call))
        async with self.rewinder.around(
            start, call.access, call.verdict
        ):  # so a formatter hook is undone too
            return await self._reviewed(call, await self._execute(call))

    async def _reviewed(self, call: Call, outcome: Outcome) -> Outcome:
        event = "PostToolUse" if outcome.status == "ok" else "PostToolUseFailure"
        if not self.hooking.hooks.wants(event) or outcome.status == "interrupted":
            return outcome
        about = call.about | {"duration_ms": round(1000 * call.seconds)}
        if outcome.status == "ok":
            about["tool_response"] = tool_response(call.access.tool, call.input, outcome)
        else:
            about |= {"error": text_of(outcome.content), "is_interrupt": False}
        try:
            said = await self.hooking.fire(event, about, call.access)
        except asyncio.CancelledError:  # the call has acted, and a hook might have kept its output back
            return _plain(
                "It ran, but the user interrupted its hooks, so its output is left out.",
                "interrupted",
                "interrupted",
            )
        self.hooking.pass_on(event, said.blocked)
        return (
            replace(outcome, content=[text_block(said.updated_output or "(no output)")])
            if said.updated_output is not None
            else outcome
        )

    async def _refusal(self, call: Call) -> Outcome | None:
        """The result of a call that is not to run."""
        access, verdict = call.access, call.verdict
        if verdict.decision != "deny" and not verdict.read_only:
            written = [*access.writes, *verdict.written]
            # What follows a held write may depend on it, so it waits too.
            self._holding = self._holding or bool(written and self.briefing.brings_news(written))
            if self._holding:
                return _plain(HELD, "held for a rule", "held")
        asked_about = None
        while True:
            diff = ""
            if verdict.decision == "ask":
                try:
                    diff = await call.tool.preview(call.input)
                except (ToolError, OSError) as error:
                    # The error can quote the file, so it needs the approval that reading would.
                    paths = access.reads + access.writes
                    if not paths or self.gate.judge(Access("Read", reads=paths)).decision == "allow":
                        return _failure(error)
            # The file can change while the user reads. They approve lines, so other lines are asked about.
            if asked_about == (asked_about := [row for row in diff.split("\n") if row[:1] in ("+", "-")]):
                return None
            ruling = await self.gate.rule(access, verdict, call.target, diff, self.hooking, call.amended)
            if ruling.amendment:
                new = await self._heeding(call, ruling.amendment)
                call.input, call.target, call.access = new.input, new.target, new.access
                call.verdict, call.amended = new.verdict, True
                return await self._refusal(call)
            call.why = ruling.why
            if not ruling.allowed:
                return replace(_plain(ruling.message, "denied", "denied"), ends_turn=ruling.ends_turn)

    async def _execute(self, call: Call) -> Outcome:
        def progress(output: str) -> None:
            if not call.silent:
                self.conversation.emit(
                    CallRunning(call.id, call.tool.name, call.target, output, call.verdict.read_only)
                )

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
