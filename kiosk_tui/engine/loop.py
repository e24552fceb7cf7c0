"""A turn: ask, act on the answer, and ask again until the model stops."""

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Ending
from kiosk_tui.contracts.records import Notice, Reply
from kiosk_tui.engine import notes
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.hooking import Hooking
from kiosk_tui.engine.inbox import Inbox
from kiosk_tui.engine.room import Room
from kiosk_tui.model.message import Message, text_of

MAX_STUMBLES = 3  # replies in a row that were cut off, paused or discarded
MAX_REFUSED_STOPS = 8

_CUT_OFF = ("max_tokens", "server_timeout", "model_context_window_exceeded")
_STUMBLES = (*_CUT_OFF, "pause_turn", "schema_enforcement_failed")
_MALFORMED = "Not run: the input was not a valid JSON object. Send the call again."
_CUT_OFF_CALL = (
    "Not run: your reply reached the output limit in the middle of this call. "
    "Split the work: write a shorter first part of the file, then add the rest with Edit."
)


async def run_turn(
    inbox: Inbox, asker: Asker, runner: CallRunner, room: Room, max_turns: int | None
) -> Ending:
    conversation = inbox.conversation
    steps = stumbles = refused_stops = 0
    unfinished = paused = False
    while max_turns is None or inbox.steps < max_turns:
        if not paused:  # a paused reply goes back as the last message
            if not await inbox.gather() and not unfinished:
                return "done" if steps else "error"  # a hook kept the message back
            await room.make()
        message, reply = await room.retrying(asker.ask)
        steps, inbox.steps = steps + 1, inbox.steps + 1

        calls = [block for block in reply.content if block["type"] == "tool_use"]
        if calls and not await runner.run(calls, _broken_calls(message, reply)):
            inbox.hooking.raise_if_halted()
            return "interrupted"

        stumbles = stumbles + 1 if reply.stop_reason in _STUMBLES else 0
        paused = reply.stop_reason == "pause_turn" and not calls
        _raise_if_hopeless(message, stumbles)
        if reply.stop_reason == "model_context_window_exceeded":
            await room.compact("the model's window was full")
        if reply.stop_reason in _CUT_OFF and not calls:
            conversation.record(notes.note("cut off", notes.CUT_OFF))

        unfinished = bool(calls or stumbles)
        if not (unfinished or reply.content):
            conversation.tell("The model ended its turn without a word.")
        if not (unfinished or inbox.waiting):
            if await _may_stop(inbox.hooking, reply, refused_stops):
                return "done"
            unfinished, refused_stops = True, refused_stops + 1
    conversation.record(
        Notice(level="error", text=f"Stopped at the limit of {max_turns} requests (--max-turns).")
    )
    return "max_turns"


def _broken_calls(message: Message, reply: Reply) -> dict[str, str]:
    broken = dict.fromkeys(message.malformed, _MALFORMED)
    if reply.stop_reason in _CUT_OFF and (last := reply.content[-1])["type"] == "tool_use":
        broken[last["id"]] = _CUT_OFF_CALL
    return broken


def _raise_if_hopeless(message: Message, stumbles: int) -> None:
    if stumbles > MAX_STUMBLES:
        raise KioskError(
            f"{stumbles} replies in a row ended early ({message.stop_reason}). Ask for less at once."
        )
    if message.stop_reason == "refusal":
        why = message.stop_details.get("explanation") or message.stop_details.get("category")
        raise KioskError(f"The model declined{f': {why}' if why else '.'} Rephrase, or go back with /rewind.")


async def _may_stop(hooking: Hooking, reply: Reply, refusals: int) -> bool:
    event = "SubagentStop" if hooking.agent else "Stop"
    about = {"stop_hook_active": refusals > 0, "last_assistant_message": text_of(reply.content)}
    blocked = (await hooking.fire(event, about)).blocked
    hooking.raise_if_halted()
    if blocked and refusals >= MAX_REFUSED_STOPS:
        raise KioskError(
            f"A {event} hook refused {refusals + 1} times, so Kiosk ended the turn. It said: {blocked}"
        )
    hooking.pass_on(event, blocked)
    return not blocked
