"""Starting and watching work beside the conversation."""

from kiosk_tui.commands.registry import Host, columns, command
from kiosk_tui.context.items import opening
from kiosk_tui.context.prices import dollars
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import elapsed, thousands
from kiosk_tui.contracts.work import Work


@command("tasks", "bashes", "workflows", hint="[stop ID|all]")
async def tasks(host: Host, argument: str) -> None:
    """Watch, steer or stop agents and other background work."""
    board = host.workbench.session.background.board
    match argument.split():
        case ["stop", "all"]:
            await board.stop(*board.tasks)
        case ["stop", name]:
            await board.stop(board.find(name))
        case [_, *_]:
            raise KioskError("Use /tasks, /tasks stop ID or /tasks stop all.")
        case _ if host.watch_tasks():
            return
    rows = [
        (work.id, work.state, elapsed(work.seconds), spent(work), opening(work.title, 60))
        for work in board.works.values()
    ]
    host.show("Background work", columns(rows) or "There is none.")


@command("subtask", hint="<task>")
async def subtask(host: Host, argument: str) -> None:
    """Give a task to a copy of this conversation, which reports back."""
    if not argument.strip():
        raise KioskError("Say what it should do: /subtask TASK")
    work = await host.workbench.session.subagents.copy(argument, reports=True)
    host.workbench.conversation.tell(f"{work.id} has started, and will report here. /tasks shows it.")


@command("fork", hint="[prompt]")
async def fork(host: Host, argument: str) -> None:
    """Copy this conversation into the background, and stay here."""
    work = await host.workbench.session.subagents.copy(argument.strip(), reports=False)
    host.workbench.conversation.tell(f"{work.id} is a copy of this conversation. /tasks and /resume open it.")


def spent(work: Work) -> str:
    """An agent's window and its cost."""
    if not work.session:
        return ""
    conversation = work.session.conversation
    cost = dollars(conversation.ledger.since(work.inherited).cost) if conversation.ledger.priced else ""
    return f"{thousands(conversation.window.used):>6} {cost:>6}"
