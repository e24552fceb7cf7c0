"""All the MCP servers of one run of Kiosk."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.integrations.mcp.connection import Connection
from kiosk_tui.project.servers import Server


class Servers:
    """`changed` is called when a state, a list of tools or a list of prompts changes."""

    def __init__(self, root: Path, changed: Callable[[], None], shared: "Servers | None" = None) -> None:
        self.own: dict[str, Connection] = {}
        self._shared = shared  # those that an agent has from its parent
        self._root = root
        self._changed = changed
        self._leaving: dict[str, Connection] = {}

    @property
    def connections(self) -> dict[str, Connection]:
        return self._shared.connections | self.own if self._shared else self.own

    def branch(self) -> "Servers":
        return Servers(self._root, self._changed, self)

    def configure(self, servers: Sequence[Server]) -> None:
        """Returns at once. Of several servers with one name, the first counts."""
        earlier, self.own = self.own, {}
        differs = False
        for server in servers:
            if server.name in self.own:
                continue
            known = earlier.pop(server.name, None)
            connection = known or self._leaving.pop(server.name, None)
            connection = connection or Connection(server, self._root, self._changed)
            old, connection.server = connection.server, server
            self.own[server.name] = connection
            if not known or old != server:
                connection.start()
            differs = differs or not known or old != server or old.always_load != server.always_load
        for connection in earlier.values():
            connection.stop()
        self._leaving |= earlier
        if differs or earlier:
            self._changed()

    def named(self, name: str) -> Connection:
        if name not in self.connections:
            known = ", ".join(self.connections) or "none"
            raise KioskError(f'There is no MCP server named "{name}". The servers are: {known}.')
        return self.connections[name]

    async def settled(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for connection in list(self.own.values()):
                    await connection.settled.wait()

    async def reconnect(self, name: str) -> None:
        """Returns once its state tells how that went."""
        connection = self.named(name)
        connection.start()
        self._changed()
        await connection.settled.wait()

    async def sign_in(self, name: str, show_url: Callable[[str], Awaitable[None]]) -> None:
        await self.named(name).sign_in(show_url)
        await self.reconnect(name)

    async def prompt(self, server: str, name: str, arguments: str) -> str:
        connection = self.named(server)
        if not (prompt := next((each for each in connection.prompts if each.name == name), None)):
            raise KioskError(f'The MCP server "{server}" has no prompt named "{name}" now. See /mcp.')
        values = prompt.bind(arguments)
        return await connection.ask(lambda link, _: link.prompt(name, values))

    async def close(self) -> None:
        connections = [*self.own.values(), *self._leaving.values()]
        self.own, self._leaving = {}, {}
        await asyncio.gather(*(connection.close() for connection in connections))
