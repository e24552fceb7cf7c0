"""The LSP tool."""

import asyncio
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.integrations.lsp import Client, LanguageServers, path_of
from kiosk_tui.project.files import as_list
from kiosk_tui.tools.diagnostics import catch_up, text_on_disk
from kiosk_tui.tools.paths import locate, shown
from kiosk_tui.tools.schema import STRING, inputs

LISTED = 200
_METHODS = {
    "goToDefinition": "textDocument/definition",
    "goToImplementation": "textDocument/implementation",
    "findReferences": "textDocument/references",
    "hover": "textDocument/hover",
    "documentSymbol": "textDocument/documentSymbol",
    "workspaceSymbol": "workspace/symbol",
    **dict.fromkeys(
        ("prepareCallHierarchy", "incomingCalls", "outgoingCalls"), "textDocument/prepareCallHierarchy"
    ),
}
_FROM_ONE = {"type": "integer", "minimum": 1}


class LSP(Tool):
    name, main_input, deferred = "LSP", "filePath", True
    schema = inputs(
        {"operation": STRING | {"enum": list(_METHODS)}, "filePath": STRING},
        {"line": _FROM_ONE, "character": _FROM_ONE, "query": STRING},
    )

    @staticmethod
    def obstacle(workspace: Workspace) -> str:
        advice = (
            "no language server is set up; enable a plugin that has one, or add [lsp.servers] to config.toml"
        )
        return "" if workspace.languages and workspace.languages.configured else advice

    def access(self, input: Json) -> Access:
        return Access(self.name, input, reads=(locate(input["filePath"], self.workspace.root).path,))

    async def run(self, input: Json, progress: Progress) -> Outcome:
        servers: LanguageServers = self.workspace.languages
        target, operation = locate(input["filePath"], self.workspace.root), input["operation"]
        if (text := await asyncio.to_thread(text_on_disk, path := target.path.resolve())) is None:
            raise ToolError(f"{target.name} is not a source file of 2 MB or less. Glob finds files.")
        if not (server := servers.serving(path)):
            raise ToolError(f"No language server is set up for {target.name}. Use Grep.")
        params, client = _params(input, path, text), servers.client(server, self.workspace.root)
        async with client.turn:
            await catch_up(client)
            client.show(path, text)
            found = as_list(await client.request(_METHODS[operation], params))
            if operation.endswith("Calls") and found:
                found = as_list(await client.request(f"callHierarchy/{operation}", {"item": found[0]}))
            if operation == "hover" and found:
                return Outcome([text_block(await self._hover(client, params, found[0]))], operation)
        rows = await asyncio.to_thread(self._rows, found, path)
        summary = f"{operation}, {count(len(rows), 'result')}"
        rows[LISTED:] = [f"[{len(rows) - LISTED:,} more are left out.]"] * (len(rows) > LISTED)
        nothing = "Nothing found. Check that the position is on a name; a new server may still be indexing."
        return Outcome([text_block("\n".join(rows) or nothing)], summary)

    async def _hover(self, client: Client, params: Json, hover: Json) -> str:
        """It quotes the definition, wherever that is."""
        if (await client.ready()).get("definitionProvider"):
            defined = as_list(await client.request(_METHODS["goToDefinition"], params))
            if not all(self.workspace.may_read(place[0]) for place in _places(defined, Path())):
                raise ToolError("That is defined in a file that a permission rule keeps from you.")
        return "\n".join(
            each if isinstance(each, str) else each["value"] for each in as_list(hover["contents"])
        )

    def _rows(self, found: list[Json], asked: Path) -> list[str]:
        root, may_read = self.workspace.root, cache(self.workspace.may_read)

        @cache
        def lines(path: Path) -> list[str]:  # to read outside the project takes a verdict of its own
            is_ours = path == asked or path.resolve().is_relative_to(root)
            return (text_on_disk(path) or "").split("\n") if is_ours else []

        rows = []
        for path, start, name in (place for place in _places(found, asked) if may_read(place[0])):
            line = "".join(lines(path)[start["line"] : start["line"] + 1])
            column = len(line.encode("utf-16-le")[: 2 * start["character"]].decode("utf-16-le", "replace"))
            place = f"{shown(path, root)}:{start['line'] + 1}:{(column or start['character']) + 1}"
            rows.append(f"{place}: {name}{' | ' * bool(name and line)}{line.strip()[:160]}")
        return rows


def _params(input: Json, path: Path, text: str) -> Json:
    document, lines = {"textDocument": {"uri": path.as_uri()}}, text.split("\n")
    if input["operation"].endswith("Symbol"):
        return document if input["operation"] == "documentSymbol" else {"query": input.get("query", "")}
    if not (0 < input.get("line", 0) <= len(lines) and "character" in input):
        raise ToolError(f"Give the line (1 to {len(lines):,}) and the character of a name.")
    units = len(lines[input["line"] - 1][: input["character"] - 1].encode("utf-16-le")) // 2
    context = {"context": {"includeDeclaration": True}} if input["operation"] == "findReferences" else {}
    return document | context | {"position": {"line": input["line"] - 1, "character": units}}


def _places(found: list[Json], asked: Path, within: str = "") -> Iterator[tuple[Path, Json, str]]:
    """The file, the position and the name, if any, of each location, symbol or call."""
    for each in found:
        item: Json = each.get("from") or each.get("to") or each
        where: Json = item.get("location", item)
        uri, name = where.get("uri") or where.get("targetUri"), within + item.get("name", "")
        span = where.get("selectionRange") or where.get("targetSelectionRange") or where.get("range")
        for place in each["fromRanges"] if "from" in each else [span]:
            start = place["start"] if place else {"line": 0, "character": 0}
            yield path_of(uri) if uri else asked, start, name
        yield from _places(item.get("children") or [], asked, f"{name}.")
