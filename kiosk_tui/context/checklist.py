"""The model's checklist: a fold of the journal's Task records."""

from kiosk_tui.context.items import carried
from kiosk_tui.contracts.records import Task
from kiosk_tui.contracts.text import Json, text_block


class Checklist:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.tasks: dict[str, Task] = {}
        self.last_id = 0

    def apply(self, task: Task) -> None:
        self.tasks[task.id], self.last_id = task, max(self.last_id, int(task.id))
        if task.status == "deleted":
            del self.tasks[task.id]

    @property
    def open(self) -> list[Task]:
        return [task for task in self.tasks.values() if task.status != "completed"]

    def waits(self, task: Task) -> str:
        ids = [id for id in task.blocked_by if id in self.tasks and self.tasks[id].status != "completed"]
        return f" (after #{', #'.join(ids)})" if ids else ""

    def line(self, task: Task) -> str:
        owner = f" @{task.owner}" if task.owner else ""
        return f"#{task.id} [{task.status}] {task.subject}{owner}{self.waits(task)}"

    def listing(self) -> str:
        return "\n".join(map(self.line, self.tasks.values()))

    def carried(self) -> list[Json]:
        about = "your tasks; TaskGet has details"
        block = text_block(f'<kiosk-checklist about="{about}">\n{self.listing()}\n</kiosk-checklist>')
        return [carried("note", "Checklist", "it has open items", block)] if self.open else []
