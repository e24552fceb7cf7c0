"""What a hook's exit code and output mean."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from kiosk_tui.contracts.access import Decision
from kiosk_tui.contracts.text import Json
from kiosk_tui.project.hooks import EVENTS, Hook

_STRICTEST_FIRST: tuple[Decision, ...] = ("deny", "ask", "allow")
_DECISIONS: dict[str, Decision] = {"allow": "allow", "approve": "allow", "ask": "ask", "defer": "ask"}
_DECISIONS |= {"deny": "deny", "block": "deny"}
_MEANT_AS_JSON = re.compile(r'\A\{\s*["\']|\A\{.*\}\Z', re.DOTALL)
_HOLDS_AN_ANSWER = re.compile(r'"(hookSpecificOutput"\s*:|decision"\s*:\s*"block")')
_NOTIFICATION = re.compile(r"\x1b\](?:9;(?!\d+;)|99;[^;]*;|777;notify;)([^\a\x1b]*)(?:\a|\x1b\\)|\a")
_OUTPUTS = {
    "SessionStart": "initialUserMessage watchPaths reloadSkills",
    "PreToolUse": "permissionDecision permissionDecisionReason updatedInput",
    "PermissionRequest": "decision",
    "PermissionDenied": "retry",
    "PostToolUse": "updatedToolOutput updatedMCPToolOutput",
    "WorktreeCreate": "worktreePath",
} | dict.fromkeys(("CwdChanged", "FileChanged"), "watchPaths")
_MISPLACED = {
    "block": 'write {"decision": "block", "reason": "..."} or exit with 2',
    **dict.fromkeys(
        ("permissionDecision", "additionalContext", "updatedInput"), 'put it in "hookSpecificOutput"'
    ),
}


@dataclass(frozen=True)
class Reply:
    """What came back from a handler of any type, in a command's terms."""

    code: int | None = 0  # None if it never got as far as an answer
    stdout: str = ""
    stderr: str = ""
    fault: str = ""  # how it is broken


@dataclass(frozen=True)
class Said:
    blocked: str = ""  # the reason; a denial sets it too
    context: tuple[str, ...] = ()
    decision: Decision | None = None
    reason: str = ""  # for the decision
    updated_input: Json | None = None
    updated_output: str | None = None
    halt: str = ""  # the reason to end the turn, whatever else was said
    title: str = ""
    interrupt: bool = False
    permissions: tuple[object, ...] = ()  # as in `updatedPermissions`
    opening: str = ""  # a message to go before the user's first
    wake: str = ""  # this and those below take effect as each hook ends, waited for or not
    alert: str = ""
    watch: list[object] | None = None
    reload: bool = False


class Reading:
    """One reply, read. A fault in one field does not undo a denial in another."""

    def __init__(self, hook: Hook, reply: Reply) -> None:
        self._hook, self._event = hook, EVENTS[hook.event]
        self.fault = reply.fault
        self.unsupported: list[str] = []
        text = reply.stdout.strip() if reply.code is not None else ""
        top = self._parse(text)
        is_plain = top is None and self._event.plain and reply.code == 0 and not self.fault
        self.said = self._read(top) if top else Said(context=(text,) if is_plain and text else ())
        self.notice: str = self._get(top or {}, "systemMessage", str) or ""  # for the user
        self.objection = ""
        if reply.code == 2:
            self.objection = reply.stderr.strip() or self.said.blocked or self._unexplained
            if self._event.blocks:
                self.said = self._block(self.said, self.objection)

    def fail_closed(self, reason: str) -> None:
        if (self._event.blocks and not self._event.prolongs) or self._hook.event == "PermissionRequest":
            self.said = self._block(self.said, self.said.blocked or reason)

    @property
    def _unexplained(self) -> str:
        return f"The {self._hook.event} hook `{self._hook.summary[:200]}` gave no reason."

    def _parse(self, text: str) -> Json | None:
        if not _MEANT_AS_JSON.match(text) and (self._event.plain or not _HOLDS_AN_ANSWER.search(text)):
            return None
        try:
            value = json.loads(text, strict=False)
        except (ValueError, RecursionError) as error:
            self.fault = self.fault or f"its output is not one JSON object ({error})"
            return None
        return value if isinstance(value, dict) else None

    def _read(self, top: Json) -> Said:
        event = self._hook.event
        own = self._get(top, "hookSpecificOutput", dict) or {}
        if (named := own.get("hookEventName", event)) != event:
            self.fault = self.fault or f'its "hookEventName" is {named}'
        for name in () if own or "decision" in top else _MISPLACED.keys() & top.keys():
            self.fault = self.fault or f'"{name}" means nothing there: {_MISPLACED[name]}'
        known = f"hookEventName additionalContext sessionTitle {_OUTPUTS.get(event, '')}".split()
        self.unsupported += [name for name, value in own.items() if value and name not in known]
        own = {name: value for name, value in own.items() if name in known}
        retry = self._get(own, "retry", bool) and "You may try the denied call again."
        context = (self._get(own, "worktreePath", str) or self._get(own, "additionalContext", str), retry)
        said = Said(
            context=tuple(filter(None, context)),
            title=self._get(own, "sessionTitle", str) or "",
            opening=self._get(own, "initialUserMessage", str) or "",
            alert=self._alert(self._get(top, "terminalSequence", str) or ""),
            watch=self._get(own, "watchPaths", list),
            reload=bool(self._get(own, "reloadSkills", bool)),
        )
        if self._get(top, "continue", bool) is False:
            said = replace(said, halt=self._get(top, "stopReason", str) or self._unexplained)
        decision, reason = self._decision(top, "decision"), self._get(top, "reason", str)
        if event == "PreToolUse":
            decision = _strictest(decision, self._decision(own, "permissionDecision"))
            reason = self._get(own, "permissionDecisionReason", str) or reason
        elif event == "PermissionRequest":
            own = self._get(own, "decision", dict) or {}
            decision, reason = self._decision(own, "behavior"), self._get(own, "message", str)
            said = replace(said, interrupt=decision == "deny" and own.get("interrupt") is True)
            said = replace(said, permissions=tuple(self._get(own, "updatedPermissions", list) or ()))
        elif event == "PostToolUse":
            output = own.get("updatedToolOutput", own.get("updatedMCPToolOutput"))
            said = replace(said, updated_output=None if output is None else _as_text(output))
        if self._decides:
            updated = self._get(own, "updatedInput", dict)
            said = replace(said, decision=decision, reason=reason or "", updated_input=updated)
        if decision == "deny" and (self._event.blocks or self._decides):
            return self._block(said, reason or self._unexplained)
        return said

    def _alert(self, sequence: str) -> str:
        """Only the words of a notification are kept: no hook writes to the terminal."""
        if _NOTIFICATION.sub("", sequence):
            self.unsupported.append("a terminalSequence other than a notification or a bell")
        texts = _NOTIFICATION.findall(sequence)
        return ": ".join(filter(None, texts)) or ("A hook rang the bell" if texts else "")

    @property
    def _decides(self) -> bool:
        return self._hook.event in ("PreToolUse", "PermissionRequest")

    def _block(self, said: Said, reason: str) -> Said:
        said = replace(said, blocked=reason)
        return replace(said, decision="deny", reason=reason) if self._decides else said

    def _decision(self, table: Json, name: str) -> Decision | None:
        word = (self._get(table, name, str) or "").lower()
        if word and word not in _DECISIONS:
            self.fault = self.fault or f'its "{name}" is "{word[:40]}", which decides nothing'
        return _DECISIONS.get(word)

    def _get(self, table: Json, name: str, kind: type) -> Any:
        if isinstance(value := table.get(name), kind | None):
            return value.strip() if isinstance(value, str) else value
        expected = {str: "text", dict: "an object", bool: "true or false", list: "a list"}[kind]
        self.fault = self.fault or f'its "{name}" is not {expected}'
        return None


def combine(answers: list[Said]) -> Said:
    """The strictest decision stands. Of several rewrites, the last in the files does."""
    decision = _strictest(*(said.decision for said in answers))
    inputs = [said.updated_input for said in answers if said.updated_input is not None and decision != "deny"]
    outputs = [said.updated_output for said in answers if said.updated_output is not None]
    return Said(
        blocked=_joined([said.blocked for said in answers]),
        context=tuple(text for said in answers for text in said.context),
        decision=decision,
        reason=_joined([said.reason for said in answers if said.decision == decision]),
        updated_input=inputs[-1] if inputs else None,
        updated_output=outputs[-1] if outputs else None,
        halt=_joined([said.halt for said in answers]),
        title=next((said.title for said in reversed(answers) if said.title), ""),
        interrupt=any(said.interrupt for said in answers),
        permissions=tuple(each for said in answers if said.decision == "allow" for each in said.permissions),
        opening=_joined([said.opening for said in answers]),
    )


def _strictest(*decisions: Decision | None) -> Decision | None:
    return next((decision for decision in _STRICTEST_FIRST if decision in decisions), None)


def _joined(texts: list[str]) -> str:
    return "\n".join(dict.fromkeys(filter(None, texts)))


def _as_text(output: object) -> str:
    """A replacement comes as text, or in the shape of the `tool_response` that it replaces."""
    if isinstance(output, list):
        return "\n".join(map(_as_text, output))
    if isinstance(output, dict):
        parts = [output[key] for key in ("stdout", "stderr", "file", "content", "text") if key in output]
        if parts:
            return "\n".join(filter(None, map(_as_text, parts)))
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
