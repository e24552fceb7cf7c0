"""Starting, finding and leaving conversations."""

import asyncio
import re
import time
from functools import partial
from urllib.parse import urlsplit

from kiosk_tui import __version__
from kiosk_tui.commands.registry import Choice, Host, all_commands, columns, command
from kiosk_tui.context import prices
from kiosk_tui.context.items import opening
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Title
from kiosk_tui.contracts.text import Json, count, short_path, thousands
from kiosk_tui.store.history import SHORT_ID, Stored, find_conversation, stored_conversations
from kiosk_tui.store.journal import Journal

MAX_PRINTED = 20  # conversations, where nobody can search the list
MAX_NAME = 100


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
        host.workbench.conversation.record(_title(argument))
    await host.open(None)


@command("resume", hint="[name or id]", during_turn=False)
async def resume(host: Host, argument: str) -> None:
    """Go on with an earlier conversation."""
    root, here = host.workbench.options.root, host.workbench.conversation.journal.id
    wanted = await asyncio.to_thread(find_conversation, root, argument)
    if argument:
        return await host.open(wanted)
    stored = await asyncio.to_thread(stored_conversations, root)
    choices = [Choice(each.id[:SHORT_ID], "", "…", partial(_describe, each, here)) for each in stored]
    if not host.attended:
        choices = [
            Choice(each.title, f"{_age(each.modified)} · {each.id[:SHORT_ID]}")
            for each in stored[:MAX_PRINTED]
        ]
    if (index := await host.choose("Resume a conversation", choices)) is not None:
        await host.open(stored[index])
    return None


@command("rename", hint="[name]")
async def rename(host: Host, argument: str) -> None:
    """Name this conversation, for /resume and `kiosk -r NAME`."""
    conversation = host.workbench.conversation
    if name := argument or await host.ask("Name this conversation", "", conversation.name):
        conversation.record(_title(name))
        host.show(f"Name: {conversation.name}", "")
    elif not host.attended:
        raise KioskError("Give the name too: /rename NAME.")


@command("branch", hint="[name]", during_turn=False)
async def branch(host: Host, argument: str) -> None:
    """Go on in a copy of this conversation, and leave the original as it is."""
    journal = host.workbench.conversation.journal
    if not journal.stored:
        raise KioskError("There is nothing to branch from yet. Send a message first.")
    title = _title(argument) if argument else None
    copy = await asyncio.to_thread(Journal.open, journal.folder)  # it is open, so this copies it
    copy.close()
    stored = Stored(copy.folder, time.time(), copy.path.stat().st_size)
    await host.open(stored)
    title = title or _title(f"{stored.title[:60]} (branch {copy.id[:4]})")
    host.workbench.conversation.record(title)
    back = f"Both work on the same files. /resume {journal.id[:SHORT_ID]} goes back to the original."
    host.show(f"Branched: {title.name}", back)


@command("status")
async def status(host: Host, argument: str) -> None:
    """Show the conversation, the model, its server and the settings in force."""
    workbench, session = host.workbench, host.workbench.session
    conversation, asker, settings = session.conversation, session.asker, workbench.settings
    await conversation.ledger.load_prices()
    bill, root, journal = conversation.ledger.bill, workbench.options.root, conversation.journal
    address = urlsplit(asker.client.base_url or "").netloc.rpartition("@")[2]  # the rest can hold a secret
    servers = workbench.configuration.servers.connections
    facts = [
        ("Kiosk", __version__),
        ("Name", conversation.name or "none; /rename gives one"),
        ("Id", journal.id),
        ("Journal", short_path(journal.path, root) if journal.stored else "none before the first message"),
        ("Project", f"{root}{'' if settings.trusted else ' (not trusted; see /trust)'}"),
        ("Branch", (await asyncio.shield(session.git)).branch),
        ("Model", asker.model.id + f" · {asker.effort}" * bool(asker.model.efforts) + " · fast" * asker.fast),
        ("Server", asker.client.endpoint.cloud or address or "Anthropic's API"),
        ("Mode", session.gate.policy.mode.replace("default", "default (manual)")),
        ("Context", f"{thousands(conversation.window.used)} of {thousands(session.room.budget)} tokens"),
        ("Cost", f"{prices.dollars(bill.cost)} for {count(bill.requests, 'request')}"),
        ("MCP servers", ", ".join(f"{name} ({each.state})" for name, each in servers.items())),
        ("Settings", ", ".join(dict.fromkeys(file for files in settings.sources.values() for file in files))),
    ]
    await host.report("Status", columns([fact for fact in facts if fact[1]]), {})


@command("exit", "quit")
async def exit_(host: Host, argument: str) -> None:
    """Leave Kiosk."""
    host.leave()


def _title(name: str) -> Title:
    if len(name := " ".join(name.split())) > MAX_NAME:
        raise KioskError(f"A name has at most {MAX_NAME} characters. Choose a shorter one.")
    return Title(name=name)


def _describe(stored: Stored, here: str) -> Choice:
    digest = stored.digest(_price)
    size = f"{stored.size / 1e6:.1f} MB" if stored.size >= 1e6 else f"{stored.size / 1e3:.0f} KB"
    age = "this one" if stored.id == here else _age(stored.modified)
    cost = "-" if digest.cost is None else prices.dollars(digest.cost)
    detail = f"{opening(digest.branch, 24)}  {age:>14}  {size:>7}  {cost:>6}"
    answer = re.sub(r"`|\*\*|#+ ", "", digest.answered)
    return Choice(digest.title, detail, f"❯ {digest.asked}\n{answer}")


def _price(spend: Json) -> float | None:
    return prices.cost(spend["model"], Tokens.of(spend["usage"]), spend["usage"].get("speed") == "fast")


def _age(moment: float) -> str:
    seconds = time.time() - moment
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{count(int(seconds // length), unit)} ago"
    return "just now"
