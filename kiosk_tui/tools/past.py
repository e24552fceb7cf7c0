"""Recall and Compact: the model's hold on its own context."""

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, text_block
from kiosk_tui.contracts.tool import Archive, Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.tools.schema import STRING, inputs


class _ArchiveTool(Tool):
    def __init__(self, workspace: Workspace, archive: Archive) -> None:
        super().__init__(workspace)
        self.archive = archive

    def access(self, input: Json) -> Access:
        return Access(self.name, input, harmless=True)


class Recall(_ArchiveTool):
    name = "Recall"
    main_input = "query"
    schema = inputs({}, {"query": STRING, "id": STRING})

    async def run(self, input: Json, progress: Progress) -> Outcome:
        if id := input.get("id"):
            return Outcome(self.archive.fetch(id), f"id {id}")
        if not input.get("query", "").strip():
            raise ToolError("Give a `query` to search for, or an `id` to fetch.")
        found = await self.archive.search(input["query"])
        return Outcome([text_block(found)], found.partition(",")[0] if found[0].isdigit() else "no match")


class Compact(_ArchiveTool):
    name = "Compact"
    main_input = "instructions"
    deferred = True
    schema = inputs({}, {"instructions": STRING})

    async def run(self, input: Json, progress: Progress) -> Outcome:
        self.archive.request_compaction(input.get("instructions", "").strip())
        return Outcome([text_block("Compaction comes before your next step. Do not ask again.")], "requested")
