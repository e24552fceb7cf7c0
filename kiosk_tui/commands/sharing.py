"""Taking a conversation, or a part of it, out of Kiosk."""

import asyncio
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from kiosk_tui.commands.registry import Choice, Host, command
from kiosk_tui.context.items import opening, readable, readable_input
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.markdown import code_blocks
from kiosk_tui.contracts.records import Attachment, Compaction, Prompt, Record, Reply, Result
from kiosk_tui.contracts.text import count, short_path, visible
from kiosk_tui.project.settings import Settings
from kiosk_tui.store.atomic import replace_file

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW(OR)?D|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY|CUSTOM_HEADERS", re.I
)
_SECRET_SHAPE = (
    r"\b(?:sk-[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[a-z]-[\w-]{20,}|A[KS]IA[A-Z0-9]{16})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.{0,8000}?)-----END [A-Z ]*PRIVATE KEY-----"
)
_SHORTEST_SECRET = 8


@command("copy", hint="[N]")
async def copy(host: Host, argument: str) -> None:
    """Copy the last answer, or the Nth from the end, or a code block in it."""
    if not re.fullmatch(r"(0*[1-9][0-9]{0,8})?", argument):
        raise KioskError(f"/copy takes a number, such as 2 for the answer before the last, not {argument!r}.")
    conversation, found = host.workbench.conversation, 0
    for record in map(conversation.journal.read, reversed(conversation.timeline.lineage())):
        if (
            isinstance(record, Reply)
            and (text := _said(record))
            and (found := found + 1) == int(argument or 1)
        ):
            break
    else:
        raise KioskError(
            f"This conversation has only {count(found, 'answer')}." if found else "Nothing to copy yet."
        )
    index: int | None = 0
    if blocks := code_blocks(text) if host.attended else []:
        choices = [Choice(opening(block.code), block.language or "code") for block in blocks]
        index = await host.choose("Copy", [Choice("The whole answer"), *choices])
    if index is not None:
        await host.copy(blocks[index - 1].code if index else text)


@command("export", hint="[file]")
async def export(host: Host, argument: str) -> None:
    """Save the whole conversation as Markdown."""
    workbench, root = host.workbench, host.workbench.options.root
    journal, numbers = workbench.conversation.journal, workbench.conversation.timeline.lineage()
    if not journal.stored:
        raise KioskError(
            "Nothing to export yet." + " Name a conversation with -c or -r." * (not host.attended)
        )
    path = root / Path(os.path.expanduser(argument.strip("'\"")))
    if os.path.isdir(path) or argument.endswith("/"):
        path /= time.strftime("kiosk-%Y-%m-%d-%H%M%S.md")
    name = short_path(path, root)
    if os.path.lexists(path):
        if not host.attended or not os.path.isfile(path):
            raise KioskError(f"{name} already exists. Give /export another name.")
        if not await host.confirm(f"Replace {name}?", "It already exists."):
            return

    def write() -> int:
        text = "\n\n".join([f"# Conversation {journal.id[:8]}", *_sections(map(journal.read, numbers))])
        text, hidden = _secrets(workbench.settings).subn("[secret]", text)
        replace_file(path, visible(text.replace("\r\n", "\n") + "\n").encode(), 0o600)
        return hidden

    try:
        hidden = await asyncio.to_thread(write)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise KioskError(f"Cannot write {name}: {reason}. Give /export another path.") from error
    host.show("", f"Exported to {name}" + f", with {count(hidden, 'secret')} left out" * bool(hidden) + ".")


def _said(reply: Reply) -> str:
    return "\n\n".join(block["text"] for block in reply.content if block["type"] == "text").strip("\n")


def _sections(records: Iterable[Record]) -> Iterator[str]:
    inputs, speaker = {}, ""
    for record in records:
        match record:
            case Prompt():
                yield from (speaker := "## You", record.text)
            case Attachment():
                yield f"*Attached: {record.label}*"
            case Reply():
                inputs = {block["id"]: block["input"] for block in record.content if "input" in block}
                if speaker != "## Kiosk":
                    yield (speaker := "## Kiosk")
                yield from filter(None, [_said(record)])
            case Result():
                yield f"**{record.tool}**: {record.summary or record.status}"
                yield _fenced(readable_input(inputs.get(record.call_id, {})))
                output = "\n".join(map(readable, record.content))
                yield _fenced(record.diff, "diff") if record.diff else _fenced(output)
            case Compaction():
                yield f"*The context was compacted here: {record.reason}.*"


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _secrets(settings: Settings) -> re.Pattern[str]:
    """A command may have printed one, or the user pasted one."""
    variables = [*os.environ.items(), *settings.env.items(), ("API_KEY", settings.api_key or "")]
    values = (value for name, value in variables if _SECRET_NAME.search(name))
    known = sorted((value.strip() for value in values), key=len, reverse=True)
    return re.compile("|".join([*(re.escape(v) for v in known if len(v) >= _SHORTEST_SECRET), _SECRET_SHAPE]))
