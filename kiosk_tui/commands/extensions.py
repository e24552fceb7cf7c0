"""Hooks, MCP servers and skills."""

import time

from kiosk_tui.commands.registry import Host, columns, command
from kiosk_tui.context.items import estimate, opening
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import count, thousands, to_json


@command("hooks", hint="[off N | on N]")
async def hooks(host: Host, argument: str) -> None:
    """List the hooks with their last runs, or switch one off for this conversation."""
    runner = host.workbench.session.hooking.hooks
    listed = runner.configured + runner.added
    match argument.lower().split():
        case ["off" | "on" as state, number] if number.isdecimal() and 0 < int(number) <= len(listed):
            if listed[int(number) - 1].managed:
                raise KioskError("That hook is set by your administrator, so it stays on.")
            runner.disable(listed[int(number) - 1], state == "off")
        case [_, *_]:
            raise KioskError("Use /hooks off N or /hooks on N, with a number that /hooks lists.")
    lines = []
    for index, hook in enumerate(listed, 1):
        last = "switched off" if hook in runner.disabled else "not run yet"
        if (run := runner.runs.get(hook)) and hook not in runner.disabled:
            when = time.strftime("%X", time.localtime(run.time))
            last = f"{when}, {run.seconds:.2f} s: {run.outcome} {opening(run.stderr, 200)}"
        lines.append(f"{index:>2} {hook.event} {hook.matcher} · {hook.source}")
        lines += [f"    {hook.summary}", f"    {last}"]
    waiting = len(host.workbench.settings.withheld.hooks) - len(runner.configured)
    if waiting > 0:
        lines.append(f"{waiting} more of the project's hooks, waiting for /trust.")
    host.show("Hooks", "\n".join(lines) or "There are none.")


@command("mcp", hint="[reconnect | login NAME]")
async def mcp(host: Host, argument: str) -> None:
    """Show the MCP servers and what they cost; reconnect or sign in to one."""
    session, servers = host.workbench.session, host.workbench.configuration.servers

    async def show_url(url: str) -> None:
        host.show("Sign in at", url)
        await host.browse(url)

    verb, _, name = argument.partition(" ")
    if verb == "reconnect":
        for each in [name] if name else list(servers.connections):
            await servers.reconnect(each)
    elif verb == "login" and name:
        await servers.sign_in(name, show_url)
    elif verb:
        raise KioskError("Use /mcp, /mcp reconnect [NAME] or /mcp login NAME.")
    rows, notes = [("", "", "", "in the window", "if all loaded", "")], []
    for name, connection in servers.connections.items():
        origin = f"MCP server {name}"
        tools = [tool for tool in session.toolbox.offered() if tool.origin == origin]
        names = {tool.name for tool in tools}
        held = sum(
            item.tokens
            for item in session.conversation.window
            if item.origin == origin or (item.kind == "tool" and item.label in names)
        )
        held += sum(estimate(f"{tool.name}, ") for tool in tools if tool.deferred)
        whole = sum(estimate(to_json(tool.definition()).decode()) for tool in tools)
        figures = (count(len(tools), "tool"), thousands(held), thousands(whole))
        rows.append((name, connection.state, *figures, connection.server.source))
        notes += [f"{name}: {text}" for text in (connection.error, *connection.problems) if text]
        if connection.state == "needs sign-in":
            notes.append(f"{name}: sign in with /mcp login {name}")
    withheld = {server.name for server in host.workbench.settings.withheld.servers}
    notes += [f"{name} waits for /trust." for name in sorted(withheld - servers.connections.keys())]
    table = (
        columns(rows, [3, 4]) if servers.connections else "None is configured. Add one with: kiosk mcp add"
    )
    host.show("MCP servers", "\n".join([table, *notes]))


@command("skills")
async def skills(host: Host, argument: str) -> None:
    """List the skills and commands, with what each costs when it is loaded."""
    rows = [
        (skill.name, thousands(estimate(skill.body)), skill.source, opening(skill.description, 200))
        for skill in host.workbench.session.inbox.skills.all()
    ]
    host.show("Skills", columns(rows, [1]))
