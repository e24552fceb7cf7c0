"""TaskCreate, TaskList, TaskGet and TaskUpdate."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from kiosk_tui.context.checklist import Checklist
from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.records import Task
from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.integrations.hooks import Said
from kiosk_tui.tools.schema import STRING, inputs

MAX_TASKS, MAX_SUBJECT = 500, 200

_DETAILS = {"description": STRING, "activeForm": STRING, "metadata": {"type": "object"}}
_IDS = {"type": "array", "items": STRING}


class _TaskTool(Tool):
    main_input = "taskId"
    deferred = alone = True

    def __init__(
        self,
        workspace: Workspace,
        checklist: Checklist,
        record: Callable[[Task], None],
        fire: Callable[[str, Json], Awaitable[Said]],
    ) -> None:
        super().__init__(workspace)
        self.checklist, self.record, self._fire = checklist, record, fire

    def access(self, input: Json) -> Access:
        return Access(self.name, input, harmless=True)

    def find(self, id: object) -> Task:
        if task := self.checklist.tasks.get(str(id).strip("# ")):
            return task
        raise ToolError(f"There is no task {id}. TaskList shows the ids.")

    async def consent(self, event: str, task: Task) -> None:
        about = {"task_id": task.id, "task_subject": task.subject, "task_description": task.description}
        if blocked := (await self._fire(event, about)).blocked:
            raise ToolError(f"The user's {event} hook refused, so nothing changed: {blocked}")


class TaskCreate(_TaskTool):
    name = "TaskCreate"
    main_input = "subject"
    schema = inputs({"subject": STRING}, _DETAILS)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        if len(self.checklist.tasks) >= MAX_TASKS:
            raise ToolError(f"The checklist holds {MAX_TASKS} tasks at most. Delete finished ones.")
        task = _edited(Task(id=str(self.checklist.last_id + 1), subject=""), input)
        await self.consent("TaskCreated", task)
        self.record(task)
        return Outcome([text_block(f"Created task #{task.id}.")], f"#{task.id}")


class TaskList(_TaskTool):
    name = "TaskList"
    schema = inputs({})

    async def run(self, input: Json, progress: Progress) -> Outcome:
        listing = self.checklist.listing() or "The checklist is empty."
        return Outcome([text_block(listing)], count(len(self.checklist.tasks), "task"))


class TaskGet(_TaskTool):
    name = "TaskGet"
    schema = inputs({"taskId": STRING})

    async def run(self, input: Json, progress: Progress) -> Outcome:
        task = self.find(input["taskId"])
        later = ", ".join(f"#{each.id}" for each in self.checklist.open if task.id in each.blocked_by)
        lines = [self.checklist.line(task), task.description, f"Blocks: {later}" * bool(later)]
        lines += [f"Metadata: {json.dumps(task.metadata, ensure_ascii=False)}"] * bool(task.metadata)
        return Outcome([text_block("\n".join(filter(None, lines)))], task.subject)


class TaskUpdate(_TaskTool):
    name = "TaskUpdate"
    schema = inputs(
        {"taskId": STRING},
        {"status": STRING | {"enum": ["pending", "in_progress", "completed", "deleted"]}, "subject": STRING}
        | _DETAILS
        | {"owner": STRING, "addBlocks": _IDS, "addBlockedBy": _IDS},
    )

    async def run(self, input: Json, progress: Progress) -> Outcome:
        old = self.find(input["taskId"])
        task = _after(_edited(old, input), [self.find(id).id for id in input.get("addBlockedBy", ())])
        changed = [task, *(_after(self.find(id), [task.id]) for id in input.get("addBlocks", ()))]
        order = {each.id: each.blocked_by for each in (*self.checklist.tasks.values(), *changed)}
        try:
            TopologicalSorter(order).prepare()
        except CycleError as cycle:
            raise ToolError(f"These tasks would wait for each other: {', '.join(cycle.args[1])}.") from None
        if task.status == "completed" != old.status:
            await self.consent("TaskCompleted", task)
        for each in changed:
            self.record(each)
        return Outcome(
            [text_block(self.checklist.line(task))], f"{task.status.replace('_', ' ')}: {task.subject}"
        )


def _edited(task: Task, input: Json) -> Task:
    if not 0 < len(subject := " ".join(input.get("subject", task.subject).split())) <= MAX_SUBJECT:
        raise ToolError(f"`subject` takes 1 to {MAX_SUBJECT} characters. Put the rest in `description`.")
    merged = task.metadata | input.get("metadata", {})
    return replace(
        task,
        subject=subject,
        active_form=input.get("activeForm", task.active_form),
        metadata={name: value for name, value in merged.items() if value is not None},
        **{name: input[name] for name in ("status", "description", "owner") if name in input},
    )


def _after(task: Task, ids: list[str]) -> Task:
    return replace(task, blocked_by=list(dict.fromkeys(task.blocked_by + ids)))
