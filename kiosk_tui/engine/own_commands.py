"""`!command`: the user runs a command, and the model hears of it."""

import asyncio
import os
import time

from kiosk_tui.context.items import opening
from kiosk_tui.contracts.events import CallRunning
from kiosk_tui.contracts.records import Attachment, CallStart, Prompt, Result
from kiosk_tui.contracts.text import text_block
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.model.message import text_of

RUN_BY_USER = "you ran it"


class OwnCommand(str):
    """A `!` line from the keyboard. The same words from a model, a schedule or a pipe are only a message."""


async def run_own_command(line: OwnCommand, runner: CallRunner) -> None:
    """Typing it is the verdict, so no rule, hook or sandbox stands before it."""
    conversation, bash = runner.conversation, runner.toolbox.get("Bash")
    id, command = f"kiosk_{os.urandom(6).hex()}", line[1:].strip()
    access = bash.access({"command": command})

    def progress(output: str) -> None:
        conversation.emit(CallRunning(id, bash.name, command, output))

    conversation.record(Prompt(text=str(line)))  # first, so that a rewind to it undoes the command
    progress("")
    verdict = await asyncio.to_thread(runner.gate.judge, access)  # only for the paths that it writes
    async with runner.rewinder.around(CallStart(call_id=id, verdict=RUN_BY_USER), access, verdict):
        started = time.monotonic()
        outcome = await bash.run(access.input, progress)
        about = f"the user ran that command in your shell: {outcome.summary}"
        tagged = f'<kiosk-output about="{about}">\n{text_of(outcome.content)}\n</kiosk-output>'
        conversation.record(Attachment(label=f"! {opening(command)}", content=[text_block(tagged)], seen={}))
        conversation.record(
            Result(  # for the transcript and the log: it answers no call, so the window leaves it out
                call_id=id,
                tool=bash.name,
                target=command[:500],
                status=outcome.status,
                content=outcome.content,
                summary=outcome.summary,
                verdict=RUN_BY_USER,
                seconds=round(time.monotonic() - started, 4),
            )
        )
    if outcome.status == "interrupted":  # the tool caught it in order to report
        raise asyncio.CancelledError
