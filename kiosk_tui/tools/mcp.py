"""The tools and resources of MCP servers."""

import asyncio
import base64
from collections import Counter
from collections.abc import Awaitable
from typing import TypeVar

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, count, decode, text_block, to_json
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.integrations.mcp import Connection, Servers
from kiosk_tui.integrations.mcp.offers import MAX_NAME, RemoteTool, alias, full_name
from kiosk_tui.tools.images import image_block
from kiosk_tui.tools.schema import STRING, inputs

MAX_IMAGES = 10  # in one result

T = TypeVar("T")


def mcp_tools(servers: Servers, workspace: Workspace) -> list[Tool]:
    connections = servers.connections.values()
    remote = [McpTool(workspace, connection, tool) for connection in connections for tool in connection.tools]
    uses = Counter(tool.name for tool in remote)
    for tool in remote:
        if len(tool.name) > MAX_NAME or uses[tool.name] > 1:
            tool.name = alias(tool.connection.server.name, tool.remote.name)
    if any(connection.offers.resources for connection in connections):
        return [*remote, ListResources(workspace, servers), ReadResource(workspace, servers)]
    return [*remote]


async def read_resource(servers: Servers, server: str, uri: str) -> list[Json]:
    """As API blocks."""
    contents = await servers.named(server).ask(lambda link, _: link.read(uri))
    return await asyncio.to_thread(_blocks, contents, MAX_IMAGES)


class McpTool(Tool):
    checks_own_input = True

    def __init__(self, workspace: Workspace, connection: Connection, remote: RemoteTool) -> None:
        super().__init__(workspace)
        self.connection, self.remote, self.schema = connection, remote, remote.schema
        self.name = full_name(connection.server.name, remote.name)
        self.main_input = ""
        self.origin = f"MCP server {connection.server.name}"
        self.deferred = not (connection.server.always_load or remote.always_load)

    def definition(self) -> Json:
        description = self.remote.description or self.remote.name
        return {"name": self.name, "description": description, "input_schema": self.schema}

    def access(self, input: Json) -> Access:
        """Rules name it in full, whatever its alias. A server's word that it only reads counts for nothing."""
        return Access(full_name(self.connection.server.name, self.remote.name), input)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        call = self.connection.ask(lambda link, report: link.call(self.remote.name, input, report), progress)
        result = await _for_model(call)
        parts, failed = result["content"], result.get("isError")
        if "structuredContent" in result and not any(part["type"] == "text" for part in parts):
            parts = [*parts, text_block(to_json(result["structuredContent"]).decode())]
        blocks = await asyncio.to_thread(_blocks, parts, 0 if failed else MAX_IMAGES)
        return Outcome(blocks, "failed", "error") if failed else Outcome(blocks, _summary(blocks))


class _ResourceTool(Tool):
    deferred = True

    def __init__(self, workspace: Workspace, servers: Servers) -> None:
        super().__init__(workspace)
        self.servers = servers


class ListResources(_ResourceTool):
    name = "ListMcpResourcesTool"
    main_input = "server"
    schema = inputs({}, {"server": STRING})

    def access(self, input: Json) -> Access:
        return Access(self.name, input, harmless=True)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        offering = [name for name, each in self.servers.connections.items() if each.offers.resources]
        listings = await asyncio.gather(
            *map(self._list, [input["server"]] if input.get("server") else offering)
        )
        blocks = [text_block("\n\n".join(listings))]
        return Outcome(blocks, _summary(blocks))

    async def _list(self, server: str) -> str:
        try:
            found = await self.servers.named(server).ask(lambda link, _: link.resources())
        except KioskError as error:
            return str(error)
        lines = [
            f"{each.get('uri') or each['uriTemplate']}  {each['name']}  {each.get('description', '')[:200]}"
            for each in found
        ]
        return "\n".join(
            [f"{server}: {count(len(found), 'resource')}", *(" ".join(n.split()) for n in lines)]
        )


class ReadResource(_ResourceTool):
    name = "ReadMcpResourceTool"
    main_input = "uri"
    schema = inputs({"server": STRING, "uri": STRING})

    def access(self, input: Json) -> Access:
        """It asks: a URI can name a file that a rule denies, or carry data out."""
        return Access(self.name, input)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        blocks = await _for_model(read_resource(self.servers, input["server"], input["uri"]))
        return Outcome(blocks, _summary(blocks), origin=f"MCP server {input['server']}")


async def _for_model(request: Awaitable[T]) -> T:
    try:
        return await request
    except KioskError as error:
        raise ToolError(str(error)) from error


def _blocks(parts: list[Json], max_images: int) -> list[Json]:
    """All the text in one block, so that the limit on a block bounds the whole, and then the images."""
    texts: list[str] = []
    images: list[Json] = []
    for part in (each.get("resource", each) for each in parts):
        kind, encoded = part.get("mimeType", "data"), part.get("data", part.get("blob"))
        try:
            if encoded is None:
                texts.append(part["text"] if "text" in part else f"[resource {part.get('uri')}]")
            elif kind.startswith("text/") or kind.endswith(("json", "xml")):
                texts.append(decode(base64.b64decode(encoded)))
            elif kind.startswith("image/") and len(images) < max_images:
                block, size = image_block(base64.b64decode(encoded), "An image")
                images.append(block)
                texts.append(f"[image {len(images)}, {size}]")
            else:
                texts.append(f"[{kind} left out, {len(encoded) * 3 // 4:,} bytes]")
        except (ToolError, ValueError):
            texts.append(f"[{kind} left out: it is damaged or too large]")
    return [text_block("\n".join(texts).strip() or "(no output)"), *images]


def _summary(blocks: list[Json]) -> str:
    return count(len(blocks) - 1, "image") if blocks[1:] else count(blocks[0]["text"].count("\n") + 1, "line")
