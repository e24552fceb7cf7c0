"""Going back, and seeing what has changed."""

import asyncio

from kiosk_tui.commands.registry import Choice, Host, command
from kiosk_tui.context.compacting import carried_messages, carried_pins
from kiosk_tui.context.items import opening
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Attachment, Pins, Prompt, Rewind
from kiosk_tui.contracts.text import count
from kiosk_tui.engine import notes
from kiosk_tui.engine.rewinding import Way

MAX_DIFFS = 50
SCOPES = {
    "both": Choice("Restore the code and the conversation"),
    "code": Choice("Restore the code", "the conversation stays"),
    "conversation": Choice("Restore the conversation", "the files stay"),
    "summary": Choice("Summarise from here on", "the files and all before it stay"),
}
_USAGE = "Use /rewind, /rewind N [code | conversation | both | summary] [force], or /rewind undo."
_DOUBTS = {
    "uncertain": "These changed during a long command. You may have saved them yourself.",
    "conflict": "You have changed these since the model did. Restoring them takes your changes back too.",
}


@command("rewind", "checkpoint", "undo", hint="[N | undo]", during_turn=False)
async def rewind(host: Host, argument: str) -> None:
    """Go back to before an earlier prompt: the code, the conversation or both."""
    session, words = host.workbench.session, argument.lower().split()
    force, scope = "force" in words, next((word for word in words if word in SCOPES), "")
    rest = [word for word in words if word not in ("force", scope)]
    if rest in (["undo"], ["redo"]):
        return await _take_back(host, force)
    if len(rest) > 1 or (rest and not rest[0].isdecimal()):
        raise KioskError(_USAGE)
    if not (prompt := await _prompt(host, int(rest[0]) if rest else None)):
        return None
    way = await session.rewinder.way_back(prompt.n)
    scope = scope or (await _scope(host, prompt, way) if host.attended else "both")
    if scope == "summary":
        session.occupy(lambda: _summarise(host, prompt, way))
    elif scope:
        await _restore(host, prompt, way, scope, force)
    return None


@command("diff")
async def diff(host: Host, argument: str) -> None:
    """Show what has changed in files during this conversation."""
    rewinder = host.workbench.session.rewinder
    changes, uncovered = rewinder.changes_since(0)
    diffs = await asyncio.to_thread(rewinder.checkpoints.net_diffs, changes)
    for path, hunks in diffs[:MAX_DIFFS]:
        host.show_diff(rewinder.name(path), hunks or "\\ Changed, with no lines to show")
    lines = [rewinder.name(path) for path, _ in diffs[MAX_DIFFS:]]
    lines += [f"Not covered: {what}" for what in uncovered]
    host.show(f"{count(len(diffs), 'file')} changed", "\n".join(lines))


async def _prompt(host: Host, back: int | None) -> Prompt | None:
    prompts = host.workbench.session.rewinder.prompts()[::-1]
    if not prompts or (back is not None and not 0 < back <= len(prompts)):
        raise KioskError(f"This conversation has {count(len(prompts), 'prompt')} to go back to.")
    if back:
        return prompts[back - 1]
    choices = [Choice(opening(prompt.text, 200), f"{index} back") for index, prompt in enumerate(prompts, 1)]
    index = await host.choose("Rewind to before which prompt?", choices)
    return None if index is None else prompts[index]


async def _scope(host: Host, prompt: Prompt, way: Way) -> str:
    rewinder = host.workbench.session.rewinder
    files = [step for step in way.steps if not step.is_folder]
    diffs = await asyncio.to_thread(
        lambda: [(rewinder.name(step.path), rewinder.checkpoints.diff(step)) for step in files[:MAX_DIFFS]]
    )
    about = [f"Restoring the code changes {count(len(files), 'file')}."]
    about += [rewinder.why_left(step) for step in way.having("missing")]
    about += [f"Cannot undo {what}" for what in way.uncovered]
    title = f"Before “{opening(prompt.text, 50)}”"
    index = await host.choose(title, list(SCOPES.values()), "\n".join(about), diffs)
    return "" if index is None else list(SCOPES)[index]


async def _states(host: Host, way: Way, force: bool) -> tuple[str, ...] | None:
    """Which steps to take. Those in doubt need the user's word; None if they back out."""
    states, rewinder = ["clean"], host.workbench.session.rewinder
    choices = [Choice("Leave them as they are"), Choice("Restore them too", "/rewind undo brings them back")]
    for state, doubt in _DOUBTS.items():
        names = [rewinder.name(step.path) for step in way.having(state) if not step.is_folder]
        if force:
            states.append(state)
        elif names and host.attended:
            title = f"{count(len(names), 'file')} in doubt"
            if (chosen := await host.choose(title, choices, "\n".join([doubt, *names]))) is None:
                return None
            if chosen:
                states.append(state)
    return tuple(states)


async def _restore(host: Host, prompt: Prompt, way: Way, scope: str, force: bool) -> None:
    states = () if scope == "conversation" else await _states(host, way, force)
    if states is None:
        return
    what = "the code and the conversation" if scope == "both" else f"the {scope}"
    report = f"Rewound {what} to before “{opening(prompt.text, 50)}”"
    await host.workbench.session.rewinder.go(way, report, scope != "code", states)
    host.workbench.session.settle()
    if scope != "code":
        host.draft(prompt.text)


async def _summarise(host: Host, prompt: Prompt, way: Way) -> None:
    session = host.workbench.session
    conversation, start = session.conversation, opening(prompt.text, 200)
    summary = await session.room.summary(f"cover only what happened from the user's message “{start}” on.")
    gone = [item for item in conversation.window.items if item.n >= prompt.n]
    said = "\n\n".join(part["block"]["text"] for part in carried_messages(gone, session.room.budget))
    report = f"Summarised from “{opening(prompt.text, 50)}” on"
    await session.rewinder.go(way, report, conversation=True, states=())
    text = f"What came next is summarised. The user wrote:\n{said}\n\nYour note on it:\n{summary}"
    conversation.record(notes.note("summary of later turns", text))
    for part in carried_pins(gone):
        pin = Attachment(label=part["label"], content=[part["block"]], seen={})
        conversation.record(pin)
        conversation.record(Pins(pinned={f"{pin.n}.0": True}))
    session.settle()
    host.show("", summary, markdown=True)


async def _take_back(host: Host, force: bool) -> None:
    session = host.workbench.session
    timeline = session.conversation.timeline
    last = session.conversation.journal.read(timeline.rewinds[-1]) if timeline.rewinds else None
    if not isinstance(last, Rewind):
        raise KioskError("There is no rewind to take back.")
    way = await session.rewinder.way_back(last.n)
    if (later := sum(n > last.n for n in timeline.prompts())) and not force:
        files = [
            session.rewinder.name(step.path) for step in way.steps if last.changes and not step.is_folder
        ]
        about = f"That also takes back the {count(later, 'turn')} since, and changes {', '.join(files) or 'no file'}."
        if not host.attended:
            raise KioskError(f"{about} To go ahead: /rewind undo force")
        if not await host.confirm("Take the rewind back?", about):
            return
    if (states := await _states(host, way, force) if last.changes else ()) is not None:
        await session.rewinder.go(way, "Took the rewind back", bool(last.to), states)
        session.settle()
