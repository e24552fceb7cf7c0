"""ToolSearch."""

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolFinder, Workspace
from kiosk_tui.tools.schema import STRING, inputs


class ToolSearch(Tool):
    name = "ToolSearch"
    main_input = "query"
    schema = inputs({"query": STRING}, {"max_results": {"type": "integer", "minimum": 1}})

    def __init__(self, workspace: Workspace, finder: ToolFinder) -> None:
        super().__init__(workspace)
        self._finder = finder

    def access(self, input: Json) -> Access:
        return Access(self.name, input, harmless=True)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        return await self._finder.find(input["query"], input.get("max_results", 5))
