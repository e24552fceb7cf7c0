"""Firing an event: its hooks run side by side, and the user hears of any that breaks."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.records import Level
from kiosk_tui.contracts.text import Json, to_json, visible
from kiosk_tui.integrations.hooks.answers import Reading, Reply, Said, combine
from kiosk_tui.integrations.hooks.commands import Commands
from kiosk_tui.integrations.hooks.inputs import Fit, fit, with_absolute_paths
from kiosk_tui.integrations.hooks.requests import AskModel, consult, post
from kiosk_tui.project.hooks import EVENTS, Hook
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.folders import make_private

MAX_TEXT = 10_000  # characters; a longer text goes to a file
PREVIEW = 2_000
MAX_BACKGROUND = 50  # further async hooks are waited for


@dataclass(frozen=True)
class Run:
    time: float  # when it started, since the epoch
    seconds: float
    outcome: str  # "ok", "blocked", "interrupted" or "failed: " and the cause
    stderr: str


class Hooks:
    """One conversation's hooks."""

    def __init__(
        self,
        root: Path,
        environment: dict[str, str],
        common: Callable[[], Json],
        ask_model: AskModel,
        tell: Callable[[str, Level], None],
        spill_folder: Path,
    ) -> None:
        self.configured: list[Hook] = []
        self.added: list[Hook] = []
        self.disabled: set[Hook] = set()
        self.runs: dict[Hook, Run] = {}
        self.running: list[str] = []
        self.wakes = 0  # since the last prompt
        self.take_effect: Callable[[Said], Awaitable[None]] = lambda _: asyncio.sleep(0)
        self._root, self._environment, self._spill_folder = root, environment, spill_folder
        self._common, self._ask_model, self._tell = common, ask_model, tell
        self._commands = Commands(root, environment)
        self._background: set[asyncio.Task[Said]] = set()
        self._late: list[str] = []

    def add(self, hooks: Iterable[Hook]) -> None:
        self.added = list(dict.fromkeys([*self.added, *hooks]))

    def disable(self, hook: Hook, off: bool = True) -> None:
        (self.disabled.add if off else self.disabled.discard)(hook)

    def wants(self, event: str) -> bool:
        return bool(self.of(event))

    async def fire(self, event: str, payload: Json, *, access: Access | None = None) -> Said:
        chosen: dict[Hook, tuple[Hook, Fit]] = {}
        for hook in self.of(event):
            if hook.agent not in ("", payload.get("agent_type")):
                continue
            if (how := fit(hook, payload, access, self._root)) != "no":
                chosen.setdefault(hook.action, (hook, how))
        if not chosen:
            return Said()
        root = access.root if access and access.root else self._root
        input = self._common() | with_absolute_paths(payload, root) | {"hook_event_name": event}
        data, cwd = to_json(input) + b"\n", str(input.get("cwd") or self._root)
        awaited = []
        async with asyncio.TaskGroup() as group:
            for hook, how in chosen.values():
                run = self._run(hook, how, data, cwd)
                # Nothing runs after SessionEnd, so its hooks are waited for.
                if hook.background and event != "SessionEnd" and len(self._background) < MAX_BACKGROUND:
                    task = asyncio.create_task(run)
                    self._background.add(task)
                    task.add_done_callback(self._background.discard)
                else:
                    awaited.append(group.create_task(run))
                    self._show_until_done(hook.status or hook.summary, awaited[-1])
        said = combine([task.result() for task in awaited])
        return replace(said, blocked="") if said.halt and EVENTS[event].prolongs else said

    def take_late(self) -> list[str]:
        late, self._late = self._late, []
        return late

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)
        await self._commands.close()

    def of(self, event: str) -> list[Hook]:
        hooks = self.configured + self.added
        return [hook for hook in hooks if hook.event == event and hook not in self.disabled]

    def _show_until_done(self, label: str, task: asyncio.Task[Said]) -> None:
        self.running.append(label)
        task.add_done_callback(lambda _: self.running.remove(label))

    async def _run(self, hook: Hook, how: Fit, input: bytes, cwd: str) -> Said:
        started, clock = time.time(), time.monotonic()
        try:
            reply = await self._reply(hook, how, input, cwd)
        except asyncio.CancelledError:
            self.runs[hook] = Run(started, time.monotonic() - clock, "interrupted", "")
            raise
        reading = Reading(hook, reply)
        objects = reading.objection or reading.said.blocked
        outcome = f"failed: {reading.fault}" if reading.fault else "blocked" if objects else "ok"
        if hook.once and outcome == "ok" and hook in self.added:
            self.disable(hook)
        if reading.unsupported:
            outcome += f"; unsupported, so ignored: {', '.join(reading.unsupported)[:300]}"
        run = Run(started, time.monotonic() - clock, visible(outcome), _brief(reply.stderr))
        self._report(hook, reading, run)
        self.runs[hook] = run
        said = replace(reading.said, wake=await self._bounded(reading.objection if hook.rewake else ""))
        await self.take_effect(said)
        if said.decision == "allow" and (reading.fault or how != "yes" or said.halt):
            said = replace(said, decision=None, reason="")
        if hook.background:
            self._late.extend([await self._bounded(text) for text in said.context])
            return Said()
        blocked = await self._bounded(said.blocked)
        return replace(
            said,
            blocked=blocked,
            reason=blocked if said.decision == "deny" else said.reason[:PREVIEW],
            context=tuple([await self._bounded(text) for text in said.context]),
            halt=said.halt[:PREVIEW],
        )

    async def _reply(self, hook: Hook, how: Fit, input: bytes, cwd: str) -> Reply:
        if how == "slow":
            return Reply(None, fault="its matcher could not be tried in time; simplify it")
        try:
            async with asyncio.timeout(hook.timeout):
                if hook.type == "http":
                    return await post(hook, input, self._environment)
                if hook.type == "prompt":
                    return await consult(hook, input, self._ask_model)
                return await self._commands.run(hook, input, cwd)
        except TimeoutError as error:
            stderr = "".join(getattr(error.__cause__, "__notes__", ()))  # what it had printed when stopped
            return Reply(None, stderr=stderr, fault=f"it timed out after {hook.timeout:g} s and was stopped")
        except Exception as error:  # whatever a handler raises costs only that hook
            return Reply(None, fault=str(error).rstrip(".") or type(error).__name__)

    def _report(self, hook: Hook, reading: Reading, run: Run) -> None:
        name = f"The {hook.event} hook `{hook.summary[:200]}` ({visible(hook.source)})"
        if reading.notice:
            self._tell(_brief(reading.notice), "info")
        last = self.runs.get(hook)
        if reading.unsupported and not reading.fault and not (last and last.outcome == run.outcome):
            self._tell(f"{name}: {run.outcome}.", "warning")
        if reading.fault:
            failure, stderr = f"{name} {run.outcome}.", f"\n{run.stderr}".rstrip()
            if hook.fail_closed and not hook.background:
                reading.fail_closed(failure + stderr)
            if not last or (last.outcome, last.stderr) != (run.outcome, run.stderr):
                effect = "It blocks" if reading.said.blocked and not hook.background else "It blocks nothing"
                self._tell(f"{failure} {effect}; /hooks can switch it off.{stderr}", "warning")
        elif reading.objection and not hook.rewake and (hook.background or not reading.said.blocked):
            self._tell(f"{name} objects, but cannot block: {_brief(reading.objection)}", "warning")

    async def _bounded(self, text: str) -> str:
        if len(text) <= MAX_TEXT:
            return text
        path = self._spill_folder / f"hook-{os.urandom(4).hex()}.txt"
        try:
            make_private(self._spill_folder)
            await asyncio.to_thread(replace_file, path, text.encode(errors="replace"), 0o600)
        except OSError as error:
            return f"{text[:MAX_TEXT]}\n[The rest could not be saved in {path.parent}: {error.strerror}.]"
        return f"{text[:PREVIEW]}\n[All {len(text):,} characters are saved in {path}]"


def _brief(text: str) -> str:
    """For the screen. A traceback has its cause at the end."""
    text = text.strip()
    return visible(text if len(text) <= PREVIEW else f"{text[: PREVIEW // 2]}\n…\n{text[-PREVIEW // 2 :]}")
