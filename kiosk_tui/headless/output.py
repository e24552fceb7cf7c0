"""What `kiosk -p` prints, in Claude Code's three formats."""

import os
import sys
import time
import uuid
from typing import TextIO

from kiosk_tui import __version__
from kiosk_tui.commands.registry import COMMANDS
from kiosk_tui.context.items import result_block
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.events import Ending, Event, Replay, Retrying, TurnEnded
from kiosk_tui.contracts.records import Compaction, Notice, Rebuild, Reply, Result, Rewind
from kiosk_tui.contracts.text import Json, to_json, visible
from kiosk_tui.engine.session import Session
from kiosk_tui.model.message import text_of

_STATES = {"ready": "connected", "connecting": "pending", "needs sign-in": "needs-auth"}
_SUBTYPES = {"done": "success", "max_turns": "error_max_turns", "max_budget_usd": "error_max_budget_usd"}


class Output:
    """Standard output holds only the chosen format; all else goes to standard error."""

    def __init__(self, session: Session, format: str, verbose: bool) -> None:
        self.ending: Ending = "done"
        self.answer = ""
        self.lost: OSError | None = None  # why standard output takes no more
        self._session = session
        self._format = format
        self._verbose = verbose
        self._started = time.monotonic()
        self._before = session.conversation.ledger.snapshot()
        self._replaying = False
        self._replies = 0
        self._stop_reason: str | None = None
        self._inputs: dict[str, Json] = {}
        self._denials: list[Json] = []
        self._errors: list[str] = []

    def begin(self) -> None:
        session = self._session
        self._line(
            type="system",
            subtype="init",
            cwd=str(session.options.root),
            model=session.asker.model.id,
            tools=[tool.name for tool in session.toolbox.offered()],
            permissionMode=session.gate.policy.mode,
            slash_commands=sorted({*COMMANDS, *session.inbox.commands()}),
            mcp_servers=[
                {"name": name, "status": _STATES.get(each.state, each.state)}
                for name, each in session.inbox.servers.connections.items()
            ],
            skills=[skill.name for skill in session.inbox.skills.all()],
            output_style=session.setup.style.name,
            kiosk_version=__version__,
        )

    def receive(self, event: Event) -> None:
        match event:
            case Replay():
                self._replaying = event.begins
            case _ if self._replaying:
                pass
            case Rewind():
                self.answer = event.report
            case Reply():
                self._reply(event)
            case Result():
                self._result(event)
            case Retrying():
                warn(f"{event.cause}; retry {event.attempt} of {event.limit} in {event.delay:.1f} s")
                self._line(
                    type="system",
                    subtype="api_retry",
                    attempt=event.attempt,
                    max_retries=event.limit,
                    retry_delay_ms=round(1000 * event.delay),
                    error_status=event.status,
                    error=event.cause,
                )
            case Compaction():
                self.answer = event.report
                trigger = "manual" if event.reason.startswith("you") else "auto"
                metadata = {"trigger": trigger, "pre_tokens": event.before}
                self._line(type="system", subtype="compact_boundary", compact_metadata=metadata)
            case Rebuild() if not self._replies:
                self.answer = f"Context rebuilt: {event.reason}"
            case Notice():
                if event.level == "error":
                    self._errors.append(event.text)
                warn(event.text)
            case TurnEnded():
                self.ending = event.ending

    def end(self) -> None:
        if self._format == "text":
            if self.answer and self.ending == "done":
                self.lost = _print(visible(self.answer) if sys.stdout.isatty() else self.answer, sys.stdout)
            return
        spent = self._session.conversation.ledger.since(self._before)
        done = self.ending == "done"
        outcome: Json = {"result": self.answer} if done else {"errors": self._errors or [self.ending]}
        self._line(
            always=True,
            type="result",
            subtype=_SUBTYPES.get(self.ending, "error_during_execution"),
            is_error=not done,
            **outcome,
            num_turns=self._replies,
            duration_ms=round(1000 * (time.monotonic() - self._started)),
            duration_api_ms=round(1000 * spent.seconds),
            stop_reason=self._stop_reason,
            total_cost_usd=spent.cost,
            usage=spent.tokens.as_usage(),
            modelUsage={
                model: _model_usage(each.tokens, each.cost) for model, each in spent.accounts.items()
            },
            permission_denials=self._denials,
        )

    def _reply(self, reply: Reply) -> None:
        # An answer that the output limit cut in two is still one answer.
        self.answer = (self.answer if self._stop_reason == "max_tokens" else "") + text_of(reply.content)
        self._replies += 1
        self._stop_reason = reply.stop_reason
        self._inputs = {block["id"]: block["input"] for block in reply.content if block["type"] == "tool_use"}
        message = {"id": reply.id, "type": "message", "role": "assistant", "model": reply.model}
        details = {"content": reply.content, "stop_reason": reply.stop_reason, "usage": reply.usage}
        self._line(type="assistant", message=message | details, parent_tool_use_id=None)

    def _result(self, result: Result) -> None:
        if result.status == "denied":
            warn(f"denied {result.tool} {result.target} ({result.verdict})")
            denial = {"tool_name": result.tool, "tool_use_id": result.call_id}
            self._denials.append({**denial, "tool_input": self._inputs.get(result.call_id)})
        elif self._verbose and self._format == "text":
            warn(f"{result.tool} {result.target}: {result.summary}")
        block = result_block(result.call_id, result.content, result.status != "ok")
        self._line(type="user", message={"role": "user", "content": [block]}, parent_tool_use_id=None)

    def _line(self, always: bool = False, **fields: object) -> None:
        if always or self._format == "stream-json":
            ids = {"uuid": str(uuid.uuid4()), "session_id": self._session.conversation.journal.id}
            self.lost = self.lost or _print(to_json(fields | ids).decode(), sys.stdout)


def print_failure(text: str) -> None:
    """The result of a run that could not start."""
    result = {"type": "result", "subtype": "error_during_execution", "is_error": True, "errors": [text]}
    _print(to_json(result).decode(), sys.stdout)


def warn(text: str) -> None:
    _print(f"kiosk: {visible(text)}", sys.stderr)


def _print(text: str, stream: TextIO) -> OSError | None:
    try:
        stream.buffer.write(text.encode(errors="replace") + b"\n")
        stream.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or the flush at exit fails too
        return error
    return None


def _model_usage(tokens: Tokens, cost: float | None) -> Json:
    return {
        "inputTokens": tokens.input,
        "outputTokens": tokens.output,
        "cacheReadInputTokens": tokens.read,
        "cacheCreationInputTokens": tokens.written,
        "costUSD": cost,
    }
