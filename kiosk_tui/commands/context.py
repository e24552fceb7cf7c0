"""Seeing and steering the window."""

from kiosk_tui.commands.registry import Host, columns, command
from kiosk_tui.context.advice import suggestions
from kiosk_tui.context.editing import Action, Batch
from kiosk_tui.context.items import LAYER_NAMES, Item, opening
from kiosk_tui.context.prices import dollars
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Aside, Rebuild
from kiosk_tui.contracts.text import prompt, thousands
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.compaction import unwrap_summary, wrap_summary
from kiosk_tui.engine.session import Session
from kiosk_tui.project.keys import read_tokens
from kiosk_tui.project.saved import save_setting

LISTED = 8  # of the largest items


@command("context", hint="[all | ID]")
async def context(host: Host, argument: str) -> None:
    """Inspect the window: every item, its tokens and why it is there."""
    session = host.workbench.session
    window = session.conversation.window
    if argument and argument.lower() != "all":
        item = next((item for item in window if item.id == argument), None) or window.original(argument)
        if not item:
            raise KioskError(f"No item has the id {argument!r}. `/context all` lists them.")
        return host.show(f"{item.label} · {thousands(item.tokens)} · {item.why}", item.text)
    if host.inspect(expanded=bool(argument)):
        return None
    tokens = window.by_layer()
    rows = [
        (name, thousands(tokens[layer, True] + tokens[layer, False])) for layer, name in LAYER_NAMES.items()
    ]
    about = "" if all(item.exact for item in window) else "~"
    title = f"Context {about}{thousands(window.used)} / {thousands(session.room.budget)}"
    host.show(title, columns(rows + space(session), [1]))
    items = list(window) if argument else sorted(window, key=lambda item: -item.tokens)[:LISTED]
    cached = window.cached_items()
    table = [
        (i.id, LAYER_NAMES[i.layer], opening(i.label, 60), size(i), flags(i, i in cached), i.why)
        for i in items
    ]
    host.show("Items" if argument else "Largest", columns(table, [3]))
    if advice := suggestions(window, session.room.budget):
        host.show("Suggestions", "\n".join(advice))
    return None


def space(session: Session) -> list[tuple[str, str]]:
    free = session.room.budget - session.conversation.window.used
    return [
        ("free" if free >= 0 else "over budget", thousands(abs(free))),
        ("compaction reserve", thousands(session.room.reserve)),
    ]


def size(item: Item) -> str:
    return ("" if item.exact else "~") + thousands(item.tokens)


def flags(item: Item, cached: bool) -> str:
    words = ("cached" if cached else "not cached", "pinned" if item.pinned else "", item.state)
    return ", ".join(filter(None, words))


def quote(batch: Batch, asker: Asker) -> str:
    """What a batch would free and cost."""
    if (first := batch.first_change) is None:
        return "keeps the cache"
    effect = f"{'frees' if batch.freed >= 0 else 'adds'} {thousands(abs(batch.freed))}"
    rebuilt, as_it_is = asker.price(asker.next_prompt(first, -batch.freed)), asker.price(asker.next_prompt())
    if not asker.conversation.ledger.warm_for:
        return f"{effect}; the cache is cold anyway"
    return f"{effect}; rebuilding the cache makes the next send {dollars(rebuilt, 3)}, not {dollars(as_it_is, 3)}"


def _editing(action: Action, description: str) -> None:
    async def run(host: Host, argument: str) -> None:
        session = host.workbench.session
        batch = Batch(session.conversation.window)
        for id in argument.replace(",", " ").split() or [""]:
            batch.add(id, action)
        await session.conversation.ledger.load_prices()
        about = f"This {quote(batch, session.asker)}."
        if batch.first_change is None or await host.confirm(f"/{action} {argument}", about):
            session.edit(batch.records())

    run.__doc__ = description
    command(action, hint="ID…")(run)


_editing("pin", "Keep items word for word through clearing and compaction")
_editing("unpin", "Let pinned items be cleared again")
_editing("drop", "Take items out of the window")
_editing("restore", "Bring back dropped or cleared items")


@command("compact", hint="[what to keep]", during_turn=False)
async def compact(host: Host, argument: str) -> None:
    """Replace the conversation so far by a handover note."""
    host.workbench.session.compact(argument)


@command("summary", hint="[edit | undo]", during_turn=False)
async def summary(host: Host, argument: str) -> None:
    """Show or edit the last compaction's note, or undo the compaction."""
    session = host.workbench.session
    window = session.conversation.window
    if not (item := next((item for item in window.items if item.kind == "summary"), None)):
        raise KioskError("This conversation has no summary. /compact makes one.")
    verb, _, given = argument.partition(" ")
    note = unwrap_summary(item.text)
    if not verb:
        host.show("Summary", note, markdown=True)
    elif verb == "undo":
        if not window.can_undo:
            raise KioskError("Only the latest compaction can be undone. The model can still Recall the rest.")
        instructions = session.briefing.afresh()
        session.edit([Rebuild(reason="you undid the compaction", undo=True, instructions=instructions)])
        session.settle()
    elif verb != "edit":
        raise KioskError("Use /summary, /summary edit [NEW TEXT] or /summary undo.")
    elif (edited := (given or await host.edit(note)).strip()) and edited != note:
        replaced = {item.id: wrap_summary(edited)}
        session.edit([Rebuild(reason="you edited the summary", replaced=replaced, how="edited")])


@command("autocompact", hint="[auto | tokens]")
async def autocompact(host: Host, argument: str) -> None:
    """Move the budget at which the window is compacted."""
    session = host.workbench.session
    if argument:
        try:
            wanted = None if argument.lower() == "auto" else read_tokens(argument)
        except ValueError as expected:
            raise KioskError(f"{argument!r} is not `auto` or {expected}.") from None
        save_setting("autocompact", wanted)
        await host.workbench.reread_settings()
    room, held = session.room, thousands(session.asker.model.window)
    how = "automatic"
    if room.wanted:
        how = "as you set it" if room.budget == room.wanted else "the most that leaves room for a summary"
    host.show(f"Budget: {thousands(room.budget)} tokens", f"That is {how}. The model holds {held}.")


@command("btw", hint="[question]")
async def btw(host: Host, argument: str) -> None:
    """Ask a side question that never enters the history; alone, show the last answer."""
    session = host.workbench.session
    if argument:
        question = prompt("btw").format(question=argument)
        message = await session.asker.aside("side question", question, quiet=True)
        session.conversation.record(Aside(question=argument, answer=message.text()))
    if not (aside := session.conversation.last_aside):
        raise KioskError("You have asked no side question yet. Try: /btw what does this flag do?")
    host.show(f"btw: {opening(aside.question, 200)}", aside.answer, markdown=True)


@command("recap")
async def recap(host: Host, argument: str) -> None:
    """Say in one line where this conversation stands."""
    session = host.workbench.session
    if not session.conversation.journal.stored:
        raise KioskError("There is nothing to recap yet.")
    message = await session.asker.aside("recap", prompt("recap"), quiet=True)
    host.show("Recap", " ".join(message.text().split()))
