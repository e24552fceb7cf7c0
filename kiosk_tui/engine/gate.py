"""The one gate before every call: rules, the mode, then the user."""

import asyncio
import json
from dataclasses import dataclass, replace
from pathlib import Path

from kiosk_tui.contracts.access import Access, Mode, Verdict
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Answer, Listener, PermissionRequest
from kiosk_tui.contracts.records import Notice
from kiosk_tui.permissions.policy import Policy, judge, may_read
from kiosk_tui.permissions.rules import Rule, parse_rule
from kiosk_tui.project.saved import save_rules


@dataclass(frozen=True)
class Ruling:
    allowed: bool
    why: str  # for the log
    message: str = ""  # for the model, if denied
    ends_turn: bool = False


class Gate:
    def __init__(self, policy: Policy, emit: Listener, attended: bool) -> None:
        self.policy = policy
        self._emit = emit
        self._attended = attended
        self._granted: tuple[Rule, ...] = ()  # for this conversation only

    def judge(self, access: Access) -> Verdict:
        return judge(access, self.policy)

    def may_read(self, path: Path) -> bool:
        return may_read(path, self.policy)

    def set_mode(self, mode: Mode) -> None:
        self.policy = replace(self.policy, mode=mode)

    def set_rules(self, rules: tuple[Rule, ...]) -> None:
        """Those from flags and files. What the user allowed for this conversation stays."""
        self.policy = replace(self.policy, rules=rules + self._granted)

    def forget(self, text: str) -> bool:
        """Take back a rule that was allowed for this conversation."""
        gone = [rule for rule in self._granted if rule.text == text]
        self._granted = tuple(rule for rule in self._granted if rule not in gone)
        self.policy = replace(
            self.policy, rules=tuple(rule for rule in self.policy.rules if rule not in gone)
        )
        return bool(gone)

    async def ask(
        self,
        tool: str,
        target: str,
        verdict: Verdict,
        command: str = "",
        diff: str = "",
        plan: Path | None = None,
    ) -> Answer | None:
        """None if nobody is there."""
        if not self._attended:
            return None
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._emit(PermissionRequest(tool, target, command, diff, verdict, future, plan))
        return await future

    async def rule(self, access: Access, verdict: Verdict, target: str, diff: str) -> Ruling:
        """The last word on a call. Where the verdict is to ask, that is the user's."""
        if verdict.decision == "allow":
            return Ruling(True, verdict.reason)
        if verdict.decision == "deny":
            return Ruling(False, verdict.reason, f"Denied: {verdict.reason}. Do not try another route to it.")
        # A call with neither a command nor a diff is shown by all of its input.
        plain = access.command is not None or diff or access.reads
        shown = target if plain else json.dumps(access.input, ensure_ascii=False, indent=2)
        if (answer := await self.ask(access.tool, shown, verdict, access.command or "", diff)) is None:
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
        rules = tuple(parse_rule(text, "allow", f"your rules for {source}", root) for text in answer.rules)
        self._granted += rules
        self.policy = replace(self.policy, rules=self.policy.rules + rules)
        if answer.save:
            try:
                save_rules(root, "allow", answer.rules)
            except KioskError as error:
                self._emit(
                    Notice(level="warning", text=f"The rule holds only for this conversation. {error}")
                )
