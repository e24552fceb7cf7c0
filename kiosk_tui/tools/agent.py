"""Agent."""

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import Delegator, Outcome, Progress, Tool, Workspace
from kiosk_tui.contracts.work import Errand
from kiosk_tui.model.catalogue import EFFORTS
from kiosk_tui.tools.schema import BOOLEAN, STRING, inputs

AT_ONCE = 16  # for each conversation; more wait their turn


class Agent(Tool):
    name = "Agent"
    main_input = "description"
    schema = inputs(
        {"description": STRING, "prompt": STRING},
        dict.fromkeys(("subagent_type", "model", "effort", "name"), STRING)
        | {"run_in_background": BOOLEAN, "isolation": {"type": "string", "enum": ["worktree"]}},
    )

    def __init__(self, workspace: Workspace, subagents: Delegator) -> None:
        super().__init__(workspace)
        self._subagents = subagents

    def access(self, input: Json) -> Access:
        """Each call that it makes meets the gate by itself."""
        return Access(self.name, {"subagent_type": "general-purpose"} | input, harmless=True)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        errand = Errand(
            task=input["prompt"],
            title=input["description"],
            type=input.get("subagent_type", ""),
            model=input.get("model"),
            effort=input["effort"] if input.get("effort") in EFFORTS else None,
            name=input.get("name", ""),
            background=input.get("run_in_background", False),
            worktree="isolation" in input,
        )
        return await self._subagents.run(errand, progress)
