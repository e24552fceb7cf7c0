"""Prompts that run later: here, between turns, or in GitHub Actions."""

import math
import re
from pathlib import Path

from kiosk_tui.commands.registry import Choice, Host, command, parse
from kiosk_tui.context.items import opening
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import prompt
from kiosk_tui.engine.scheduler import LIFETIME
from kiosk_tui.store.folders import claude_folder
from kiosk_tui.tools.remote import RemoteTrigger

_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(s|sec|second|m|min|minute|h|hr|hour|d|day)s?"
_INTERVAL = re.compile(rf"^(?:every )?{_SPAN}(?:\s+|$)|(?<=\s)every {_SPAN}$", re.IGNORECASE)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@command("loop", hint="[interval] [prompt]")
async def loop(host: Host, argument: str) -> None:
    """Run a prompt now and again and again; with no interval, the model sets the pace."""
    session, text, minutes = host.workbench.session, argument.strip(), 0
    if text.lower() in ("stop", "cancel", "off", "list"):
        return await cron(host, "")
    if not host.workbench.configuration.attended:
        raise KioskError("With -p nothing waits for a loop. Run `kiosk` without it, or see /schedule.")
    if match := _INTERVAL.search(text):
        amount, unit = filter(None, match.groups())
        minutes = max(1, math.ceil(float(amount) * _SECONDS[unit[0].lower()] / 60))
        text = (text[: match.start()] + text[match.end() :]).strip()
    if minutes * 60 >= LIFETIME:
        raise KioskError("A loop lasts 7 days, so give a shorter interval, or see /schedule.")
    if built_in := parse(text, session.inbox.commands()):
        raise KioskError(
            f"A loop runs a prompt or a skill, and /{built_in[0].names[0]} is a built-in command."
        )
    job = host.workbench.scheduler.loop(minutes, text or _upkeep(host.workbench.options.root))
    return session.conversation.tell(f"Looping, {job.rhythm}, for up to 7 days. /cron cancels it.")


@command("cron", hint="[cancel ID | all]")
async def cron(host: Host, argument: str) -> None:
    """List the loops and scheduled prompts, and cancel them."""
    scheduler, wanted = host.workbench.scheduler, argument.lower().split()
    if not (jobs := scheduler.jobs()):
        return host.show("", "Nothing is scheduled. Start a /loop, or ask for a reminder.")
    if wanted[:1] == ["cancel"] and wanted[1:]:
        ids = [job.id for job in jobs] if "all" in wanted else wanted[1:]
    else:
        choices = [Choice("Keep them all"), *(Choice(opening(job.prompt, 40), str(job)) for job in jobs)]
        index = await host.choose("Scheduled prompts", choices, "Choose one to cancel it.")
        ids = [jobs[index - 1].id] if index else []
    for id in ids:
        scheduler.cancel(id)
        host.workbench.conversation.tell(f"Cancelled {id}.")
    return None


@command("schedule", "routines", hint="[what and when]", during_turn=False)
async def schedule(host: Host, argument: str) -> None:
    """Have a prompt run in GitHub Actions, with this computer off; alone, list such runs."""
    session = host.workbench.session
    if obstacle := RemoteTrigger.obstacle(session.runner.workspace):
        raise KioskError(obstacle)
    session.submit(f"With the RemoteTrigger tool: {argument or 'list the workflows and their latest runs.'}")


def _upkeep(root: Path) -> str:
    """A file is mentioned, not copied, so that each round has its latest text."""
    shared, own = root / ".claude/loop.md", claude_folder() / "loop.md"
    # A mention is the user's consent to read, which a project's link to elsewhere must not borrow.
    found = [path for path in [shared] * shared.resolve().is_relative_to(root) + [own] if path.is_file()]
    return f'Do what @"{found[0]}" says.' if found else prompt("loop")
