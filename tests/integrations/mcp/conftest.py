import asyncio

import pytest

from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.integrations.mcp import Servers
from kiosk_tui.project.servers import parse_server
from kiosk_tui.tools.mcp import mcp_tools


class Bench:
    def __init__(self, root):
        self._changed = asyncio.Event()
        self.servers = Servers(root, self._changed.set)
        self.workspace = Workspace(root, root, root / "spill", {}, lambda path: True)
        self.progress = asyncio.Queue()

    def __getitem__(self, name):
        return self.servers.connections[name]

    def configure(self, **entries):
        self.servers.configure([parse_server(name, entry) for name, entry in entries.items()])

    async def connect(self, **entries):
        self.configure(**entries)
        await self.servers.settled(60)

    @property
    def tools(self):
        return {tool.name: tool for tool in mcp_tools(self.servers, self.workspace)}

    async def outcome(self, tool, /, **input):
        return await self.tools[tool].run(input, self.progress.put_nowait)

    async def call(self, tool, /, **input):
        return (await self.outcome(tool, **input)).content[0]["text"]

    async def until(self, condition):
        """It looks again only when told of a change."""
        async with asyncio.timeout(20):
            while not condition():
                self._changed.clear()
                await self._changed.wait()


@pytest.fixture
async def bench(root):
    bench = Bench(root)
    yield bench
    await bench.servers.close()
