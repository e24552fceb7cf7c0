"""EnterPlanMode and ExitPlanMode."""

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, text_block
from kiosk_tui.contracts.tool import Outcome, Planning, Progress, Tool, Workspace
from kiosk_tui.tools.schema import inputs


class _PlanTool(Tool):
    main_input = ""
    schema = inputs({})
    deferred = alone = checks_own_input = True  # it takes no input, and none that is given matters

    def __init__(self, workspace: Workspace, planning: Planning) -> None:
        super().__init__(workspace)
        self.planning = planning

    def access(self, input: Json) -> Access:
        return Access(self.name, input, harmless=True)


class EnterPlanMode(_PlanTool):
    name = "EnterPlanMode"

    async def run(self, input: Json, progress: Progress) -> Outcome:
        return Outcome([text_block(self.planning.enter())], "planning")


class ExitPlanMode(_PlanTool):
    name = "ExitPlanMode"

    async def run(self, input: Json, progress: Progress) -> Outcome:
        return await self.planning.review()
