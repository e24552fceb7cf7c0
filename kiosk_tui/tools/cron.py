"""CronCreate, CronList, CronDelete and ScheduleWakeup: prompts that the model sets for later."""

from typing import Protocol

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.store.jobs import Job
from kiosk_tui.tools.schema import BOOLEAN, STRING, inputs


class Timetable(Protocol):
    def jobs(self) -> list[Job]: ...
    def at(self, cron: str, prompt: str, recurring: bool, durable: bool) -> Job: ...
    def wake_in(self, seconds: int, prompt: str) -> Job: ...
    def cancel(self, id: str) -> None: ...
    def stop_pacing(self) -> bool: ...


class _TimetableTool(Tool):
    deferred = alone = True

    def __init__(self, workspace: Workspace, timetable: Timetable) -> None:
        super().__init__(workspace)
        self.timetable = timetable

    def access(self, input: Json) -> Access:
        """A durable job speaks in conversations to come, so it needs approval."""
        return Access(self.name, input, harmless=not input.get("durable"))


class CronCreate(_TimetableTool):
    name, main_input = "CronCreate", "prompt"
    schema = inputs({"cron": STRING, "prompt": STRING}, {"recurring": BOOLEAN, "durable": BOOLEAN})

    async def run(self, input: Json, progress: Progress) -> Outcome:
        job = self.timetable.at(
            input["cron"], input["prompt"], input.get("recurring", True), input.get("durable", False)
        )
        return Outcome(
            [text_block(f"Scheduled {job}. It fires only while Kiosk's screen is open.")], job.rhythm
        )


class CronList(_TimetableTool):
    name, main_input = "CronList", ""
    schema = inputs({})

    async def run(self, input: Json, progress: Progress) -> Outcome:
        rows = [f"{job}: {job.prompt[:300]}" for job in self.timetable.jobs()]
        return Outcome([text_block("\n".join(rows) or "Nothing is scheduled.")], count(len(rows), "job"))


class CronDelete(_TimetableTool):
    name, main_input = "CronDelete", "id"
    schema = inputs({"id": STRING})

    async def run(self, input: Json, progress: Progress) -> Outcome:
        self.timetable.cancel(input["id"])
        return Outcome([text_block("Cancelled.")], "cancelled")


class ScheduleWakeup(_TimetableTool):
    name, main_input = "ScheduleWakeup", "reason"
    schema = inputs(
        {}, {"delaySeconds": {"type": "number"}, "reason": STRING, "prompt": STRING, "stop": BOOLEAN}
    )

    async def run(self, input: Json, progress: Progress) -> Outcome:
        if input.get("stop"):
            self.timetable.stop_pacing()
            return Outcome([text_block("The loop has ended.")], "loop ended")
        if not {"delaySeconds", "prompt"} <= input.keys():
            raise ToolError("Give `delaySeconds`, `reason` and `prompt`, or `stop: true`.")
        seconds = round(max(60, min(input["delaySeconds"], 3600)))
        job = self.timetable.wake_in(seconds, input["prompt"])
        return Outcome([text_block(f"Scheduled {job}. End your turn.")], f"in {seconds} s; Esc cancels")


CRON_TOOLS = (CronCreate, CronList, CronDelete, ScheduleWakeup)
