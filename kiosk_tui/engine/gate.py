"""The one gate before every call: hooks, rules, the mode, then the user."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kiosk_tui.contracts.access import Access, Decision, Mode, Verdict
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Answer, Event, Listener, PermissionRequest
from kiosk_tui.contracts.records import Notice
from kiosk_tui.engine.hooking import Hooking
from kiosk_tui.engine.options import existing_folder
from kiosk_tui.integrations.hooks import Said
from kiosk_tui.permissions import sandbox
from kiosk_tui.permissions.policy import Policy, judge, may_read
from kiosk_tui.permissions.rules import Rule, parse_rule
from kiosk_tui.permissions.sandbox import placement
from kiosk_tui.project.saved import save_rules

_HOOKS_MODES: tuple[Mode, ...] = ("plan", "dontAsk", "default", "acceptEdits")
_STRICTEST_FIRST: tuple[Mode, ...] = (*_HOOKS_MODES, "auto", "bypassPermissions")


@dataclass(frozen=True)
class Ruling:
    allowed: bool
    why: str  # for the log
    message: str = ""  # for the model, if denied
    ends_turn: bool = False
    amendment: Said | None = None  # a hook allows the call with another input, which is yet to be judged


@dataclass
class _Common:
    """What holds for a conversation and all its subagents."""

    policy: Policy
    configured: tuple[Rule, ...]
    granted: tuple[Rule, ...] = ()  # by the user, for this conversation
    added: tuple[Path, ...] = ()  # folders, likewise
    looked: bool = False  # for a sandbox


class Gate:
    """A subagent's is a branch of its parent's: the same rules, but its own loans, and no looser a mode."""

    def __init__(self, policy: Policy, emit: Listener, attended: bool) -> None:
        self._common = _Common(policy, policy.rules)
        self.announce: Callable[[str, str], None] = lambda kind, message: None
        self._emit = emit
        self._ceiling: Mode = "bypassPermissions"
        self.memory: tuple[Path, ...] = ()  # an agent's own folder
        self._attended = attended
        self._parent: Gate | None = None
        self._lent: tuple[Rule, ...] = ()  # by skills, until the user's next message
        self._inherited: tuple[Rule, ...] = ()  # the parent's loans, when it handed over the task
        self._joined: tuple[object, Policy] = (None, policy)

    def branch(self, mode: str | None, memory: Path | None) -> "Gate":
        """Plan mode is the conversation's affair: an agent that asks for it is held to reading instead."""
        gate = Gate(self.policy, self._emit, self._attended)
        gate._common, gate._parent = self._common, self
        gate._ceiling = next(each for each in _STRICTEST_FIRST[1:] if each in (mode, self._ceiling))
        gate.memory = (memory,) if memory else ()
        return gate

    @property
    def policy(self) -> Policy:
        common, loans = self._common.policy, self._loans()
        if self._joined[0] != (common, loans):  # a Policy caches what it works out
            mode, box = min(common.mode, self._ceiling, key=_STRICTEST_FIRST.index), common.sandbox
            if common.mode == "auto" != mode and not box.enabled:  # asking more must not cost the sandbox
                box = replace(box, enabled=True, auto_allow=False)
            own = replace(common, mode=mode, sandbox=box, free_writes=common.free_writes + self.memory)
            self._joined = (common, loans), replace(own, rules=common.rules + loans)
        return self._joined[1]

    @property
    def lasting_policy(self) -> Policy:
        """Without what skills have lent, which is too brief to be worth a change of tools."""
        return self._common.policy

    def judge(self, access: Access) -> Verdict:
        verdict = judge(access, self.policy)
        if self.policy.mode == "plan" and verdict.decision == "ask" and verdict.written:
            return replace(
                verdict, decision="deny", reason="plan mode changes no files until the plan is approved"
            )
        return verdict

    def may_read(self, path: Path) -> bool:
        return may_read(path, self.policy)

    def heed(self, said: Said, access: Access, verdict: Verdict) -> Verdict:
        """A hook can always tighten a verdict. Its allow counts as an allow rule does, and no more."""
        because = f": {said.blocked or said.reason}" * bool(said.blocked or said.reason)
        if said.blocked or said.halt or said.decision == "deny":
            return replace(verdict, decision="deny", reason=f"a hook denied it{because}")
        if said.decision == "ask" and verdict.decision == "allow":
            decision: Decision = "deny" if self.policy.mode == "dontAsk" else "ask"
            return replace(verdict, decision=decision, reason=f"a hook asks{because}", suggestions=())
        if said.decision == "allow" and verdict.decision != "allow":
            rule = parse_rule(access.tool, "allow", "a hook", self.policy.root)
            allowed = judge(access, replace(self.policy, rules=(*self.policy.rules, rule)))
            return (
                replace(allowed, reason=f"a hook allowed it{because}")
                if allowed.decision == "allow"
                else verdict
            )
        return verdict

    async def look_for_sandbox(self) -> None:
        """Once one is wanted. If there is none, the user hears how to get one."""
        if placement.wanted(self.policy) and not self._common.looked:
            missing = await asyncio.to_thread(sandbox.missing)
            self._common.policy = replace(self._common.policy, sandbox_missing=missing)
            self._common.looked = True
            if why := placement.obstacle(self.policy):
                self._warn(f"There is no sandbox, so commands ask as usual: {why}.")

    @property
    def contains(self) -> bool:
        return placement.wanted(self.policy) and not placement.obstacle(self.policy)

    def set_mode(self, mode: Mode) -> None:
        policy = self._common.policy
        self._common.policy = replace(policy, mode=mode if mode in policy.modes else "default")

    def add_folders(self, *folders: Path) -> None:
        common = self._common
        common.added = tuple(dict.fromkeys(common.added + folders))
        extra = tuple(dict.fromkeys(common.policy.extra_folders + common.added))
        common.policy = replace(common.policy, extra_folders=extra)

    def set_policy(self, policy: Policy) -> None:
        """As flags and files have it. The mode stays, and so does what was allowed in this conversation."""
        common = self._common
        common.policy = replace(policy, mode=self.policy.mode, sandbox_missing=self.policy.sandbox_missing)
        common.configured = policy.rules
        self._join_rules()
        self.add_folders()
        self.set_mode(self.policy.mode)

    @contextlib.contextmanager
    def lending(self, rules: tuple[Rule, ...], lasting: bool) -> Iterator[None]:
        """A lasting loan outlasts the block, unless that fails."""
        before, self._lent = self._lent, self._lent + rules
        try:
            yield
            before += rules * lasting
        finally:
            self._lent = before

    def end_loans(self) -> None:
        self._lent = ()

    def take_over(self, rules: tuple[Rule, ...] = ()) -> None:
        """A subagent starts a task with its parent's loans, and those of the skill that it carries out."""
        self._lent, self._inherited = rules, self._parent._loans() if self._parent else ()

    def _loans(self) -> tuple[Rule, ...]:
        """An inherited permission ends with the parent's. An inherited refusal does not."""
        held = self._parent._loans() if self._parent else ()
        return self._lent + tuple(rule for rule in self._inherited if rule.decision == "deny" or rule in held)

    def forget(self, text: str) -> bool:
        """Take back a rule that was allowed for this conversation."""
        before = self._common.granted
        self._common.granted = tuple(rule for rule in before if rule.text != text)
        self._join_rules()
        return before != self._common.granted

    async def ask(self, request: PermissionRequest) -> Answer | None:
        """None if nobody is there."""
        if not self._attended:
            return None
        self.show(request)
        return await request.answer

    def show(self, request: Event) -> None:
        needs = f"permission to use {request.tool}" if isinstance(request, PermissionRequest) else "answer"
        self.announce("permission_prompt", f"Kiosk needs your {needs}")
        self._emit(request)

    async def rule(
        self,
        access: Access,
        verdict: Verdict,
        target: str,
        diff: str,
        hooking: Hooking,
        amended: bool = False,
    ) -> Ruling:
        """The last word on a call. Where the verdict is to ask, that is a hook's or the user's."""
        about = {"tool_name": access.tool, "tool_input": access.input}
        interrupt = False
        if verdict.decision == "ask" and not amended:
            said = await hooking.fire("PermissionRequest", about | {"permission_suggestions": []}, access)
            for update in said.permissions if said.decision == "allow" else ():
                try:
                    self._update(update)
                except (KioskError, KeyError, TypeError) as error:
                    self._warn(f"Unsupported in a hook's updatedPermissions: {update!s:.300}. {error}")
            if said.decision == "allow" and said.updated_input not in (None, access.input):
                return Ruling(False, "a hook changed its input", amendment=said)
            verdict, interrupt = self.heed(said, access, verdict), said.interrupt
        if verdict.decision == "allow":
            return Ruling(True, verdict.reason)
        if verdict.decision == "deny":
            await hooking.fire("PermissionDenied", about | {"reason": verdict.reason}, access)
            return Ruling(False, verdict.reason, f"Denied: {verdict.reason}", interrupt)
        # A call with neither a command nor a diff is shown by all of its input.
        plain = access.command is not None or diff or access.reads or access.tool == "PowerShell"
        shown = target if plain else json.dumps(access.input, ensure_ascii=False, indent=2)
        command, source = access.command or "", hooking.label
        future = asyncio.get_running_loop().create_future()
        request = PermissionRequest(access.tool, shown, command, diff, verdict, future, source=source)
        return self._answered(await self.ask(request), verdict)

    def _answered(self, answer: Answer | None, verdict: Verdict) -> Ruling:
        if answer is None:
            why = f"needs approval: {verdict.reason}"
            return Ruling(False, why, f"Denied: this {why}, and nobody is here to give it. Go on without it.")
        if answer.allow:
            self._remember(answer)
            return Ruling(True, f"you allowed {', '.join(answer.rules) or 'it once'}")
        if answer.reason:
            return Ruling(
                False, f"you denied it: {answer.reason}", f"The user denied this call: {answer.reason}"
            )
        return Ruling(
            False, "you denied it", "The user denied this call. Wait for their lead.", ends_turn=True
        )

    def _remember(self, answer: Answer) -> None:
        root, source = self.policy.root, "this project" if answer.save else "this conversation"
        self._common.granted += tuple(
            parse_rule(text, "allow", f"your rules for {source}", root) for text in answer.rules
        )
        self._join_rules()
        if answer.save:
            try:
                save_rules(root, "allow", answer.rules)
            except KioskError as error:
                self._warn(f"The rule holds only for this conversation. {error}")

    def _update(self, update: Any) -> None:
        """One of a hook's `updatedPermissions`, for this conversation whatever its destination."""
        match update:
            case {"type": "addRules", "behavior": "allow" | "ask" | "deny" as decision, "rules": [*rules]}:
                for rule in rules:
                    text = f"{rule['toolName']}({rule.get('ruleContent') or ''})".removesuffix("()")
                    self._common.granted += (parse_rule(text, decision, "a hook", self.policy.root),)
                    self._join_rules()
            case {"type": "addDirectories", "directories": [*folders]}:
                self.add_folders(*(existing_folder(folder, self.policy.root) for folder in folders))
            case {"type": "setMode", "mode": mode} if mode in _HOOKS_MODES and self.policy.mode != "plan":
                self.set_mode(mode)
            case _:
                raise KioskError("A hook can only add rules and folders, and set some modes.")

    def _warn(self, text: str) -> None:
        self._emit(Notice(level="warning", text=text))

    def _join_rules(self) -> None:
        common = self._common
        saved = {rule.text for rule in common.configured if rule.decision == "allow"}
        granted = tuple(rule for rule in common.granted if rule.decision != "allow" or rule.text not in saved)
        common.policy = replace(common.policy, rules=common.configured + granted)
