"""Agent."""

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import Delegator, Outcome, Progress, Tool, Workspace
from kiosk_tui.contracts.work import Errand
from kiosk_tui.tools.schema import STRING, inputs


class Agent(Tool):
    name = "Agent"
    main_input = "description"
    schema = inputs({"description": STRING, "prompt": STRING}, {"subagent_type": STRING, "model": STRING})

    def __init__(self, workspace: Workspace, subagents: Delegator) -> None:
        super().__init__(workspace)
        self._subagents = subagents

    def access(self, input: Json) -> Access:
        """Each call that it makes meets the gate by itself."""
        return Access(self.name, {"subagent_type": "general-purpose"} | input, harmless=True)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        return await self._subagents.run(
            Errand(input["prompt"], input["description"], input.get("subagent_type", ""), input.get("model")),
            progress,
        )
