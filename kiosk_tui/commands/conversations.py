"""Starting, finding and leaving conversations."""

import time

from kiosk_tui.commands.registry import Choice, Host, all_commands, columns, command
from kiosk_tui.context.items import opening
from kiosk_tui.contracts.records import Title
from kiosk_tui.contracts.text import count
from kiosk_tui.store.history import find_conversation, stored_conversations

MAX_LISTED = 200


@command("help")
async def help_(host: Host, argument: str) -> None:
    """List the commands and the keys."""
    host.show("Commands", columns([(command.usage, command.description) for command in all_commands()]))
    if more := host.workbench.session.inbox.commands():
        host.show(
            "Skills and prompts",
            columns([(f"/{name}", opening(about, 90)) for name, (_, about) in more.items()]),
        )
    if keys := host.keys():
        host.show("Keys", columns(keys))


@command("clear", "reset", "new", hint="[name]", during_turn=False)
async def clear(host: Host, argument: str) -> None:
    """Start a new conversation; this one stays in /resume, under the name."""
    if argument:
        host.workbench.conversation.record(Title(name=argument))
    await host.open(None)


@command("resume", hint="[id]", during_turn=False)
async def resume(host: Host, argument: str) -> None:
    """Go on with an earlier conversation."""
    root = host.workbench.options.root
    wanted = find_conversation(root, argument)
    if argument:
        return await host.open(wanted)
    stored = stored_conversations(root)[:MAX_LISTED]
    choices = [Choice(each.title, f"{_age(each.modified)} · {each.id[:8]}") for each in stored]
    if (index := await host.choose("Resume a conversation", choices)) is not None:
        await host.open(stored[index])
    return None


@command("exit", "quit")
async def exit_(host: Host, argument: str) -> None:
    """Leave Kiosk."""
    host.leave()


def _age(moment: float) -> str:
    seconds = time.time() - moment
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{count(int(seconds // length), unit)} ago"
    return "just now"
