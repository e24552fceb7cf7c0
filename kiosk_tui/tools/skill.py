"""Skill."""

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import Outcome, Progress, SkillLoader, Tool, Workspace
from kiosk_tui.tools.schema import STRING, inputs


class Skill(Tool):
    name = "Skill"
    main_input = "skill"
    schema = inputs({"skill": STRING}, {"args": STRING})
    alone = True

    def __init__(self, workspace: Workspace, skills: SkillLoader) -> None:
        super().__init__(workspace)
        self._skills = skills

    def access(self, input: Json) -> Access:
        """Rules know it by its own name, whichever alias the model used."""
        name = self._skills.real_name(input["skill"])
        return Access(self.name, input | {"skill": name}, harmless=self._skills.is_plain(name))

    async def run(self, input: Json, progress: Progress) -> Outcome:
        return await self._skills.load(input["skill"], input.get("args", ""))
