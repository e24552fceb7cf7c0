"""A turn: ask, act on the answer, and ask again until the model stops."""

from collections.abc import Callable

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Ending
from kiosk_tui.contracts.records import Notice, Reply
from kiosk_tui.engine import notes
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.room import Room
from kiosk_tui.model.message import Message

MAX_STUMBLES = 3  # replies in a row that were cut off, paused or discarded
_STUMBLES = (
    "max_tokens",
    "pause_turn",
    "schema_enforcement_failed",
    "server_timeout",
    "model_context_window_exceeded",
)
_MALFORMED = "Not run: the input was not a valid JSON object. Send the call again."
_CUT_OFF_CALL = (
    "Not run: your reply reached the output limit in the middle of this call. "
    "Split the work: write a shorter first part of the file, then add the rest with Edit."
)


async def run_turn(
    conversation: Conversation,
    asker: Asker,
    runner: CallRunner,
    room: Room,
    gather: Callable[[], None],
    steered: Callable[[], bool],
    max_turns: int | None,
) -> Ending:
    """`gather` appends the news and what the user has typed; `steered` says whether any of that waits."""
    steps = stumbles = 0
    paused = False
    while max_turns is None or steps < max_turns:
        if not paused:  # a paused reply goes back as the last message
            gather()
            await room.make()
        message, reply = await room.retrying(asker.ask)
        steps += 1
        calls = [block for block in reply.content if block["type"] == "tool_use"]
        if calls and not await runner.run(calls, _broken_calls(message, reply)):
            return "interrupted"

        paused = reply.stop_reason == "pause_turn" and not calls
        stumbles = stumbles + 1 if reply.stop_reason in _STUMBLES else 0
        if stumbles > MAX_STUMBLES:
            raise KioskError(
                f"{stumbles} replies in a row ended early ({reply.stop_reason}). Ask for less at once."
            )
        if reply.stop_reason == "refusal":
            why = message.stop_details.get("explanation") or message.stop_details.get("category")
            raise KioskError(
                f"The model declined{f': {why}' if why else '.'} Rephrase, or start afresh with /clear."
            )
        if reply.stop_reason == "model_context_window_exceeded":
            await room.compact("the model's window was full")
        if stumbles and not calls and not paused and reply.stop_reason != "schema_enforcement_failed":
            conversation.record(notes.note("cut off", notes.CUT_OFF))
        if not (calls or stumbles or steered()):
            return "done"
    conversation.record(Notice(level="error", text=f"Stopped at the limit of --max-turns {max_turns}."))
    return "max_turns"


def _broken_calls(message: Message, reply: Reply) -> dict[str, str]:
    broken = dict.fromkeys(message.malformed, _MALFORMED)
    last = reply.content[-1]
    if reply.stop_reason in _STUMBLES and last["type"] == "tool_use":
        broken[last["id"]] = _CUT_OFF_CALL
    return broken
