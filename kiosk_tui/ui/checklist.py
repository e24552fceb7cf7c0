"""The checklist: a few lines while it has open items, or all of it."""

from kiosk_tui.contracts.records import Task
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.ui.draw.lines import PLAIN, Line, box, fit, key_hints
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

COMPACT_ROWS = 3
_MARKS = {"pending": ("○", "muted"), "in_progress": ("●", "accent"), "completed": ("✓", "good")}


class ChecklistPane(LinesView):
    def __init__(self, palette: Palette, workbench: Workbench, keys: dict[str, str]) -> None:
        super().__init__(palette, "checklist")
        self._workbench, self._keys = workbench, keys
        self._whole = False

    def toggle(self) -> None:
        self._whole = not self._whole

    def fit_height(self, asking: bool, beside: bool) -> None:
        """It gives way to a prompt, which must never be pushed out of sight, and unasked to a pane."""
        wanted = not asking and (self._whole or (not beside and self._workbench.conversation.checklist.open))
        self.set_height(len(self.draw(80, 0)) if wanted else 0)

    def draw(self, width: int, height: int) -> list[Line]:
        palette, checklist = self.palette, self._workbench.conversation.checklist
        tasks, open = list(checklist.tasks.values()), checklist.open
        shown = sorted(open, key=lambda task: task.status != "in_progress")[:COMPACT_ROWS]
        if self._whole:  # if it is too long, finished items at the top give way first
            room = max(1, self.screen.size.height * 2 // 3 - 4)
            first = max(0, min(tasks.index(open[0]) if open else len(tasks), len(tasks) - room))
            shown = tasks[first : first + room]
        rows = [fit(self._row(task), width - 4) for task in shown] or [[("Nothing yet.", palette.muted)]]
        done = (f"  {len(tasks) - len(open)} of {len(tasks)} done", palette.muted)
        more = len(tasks) - len(shown)
        hint = f"less ({more} do not fit)" if more else "less"
        hints = key_hints(palette, (self._keys["checklist"], hint if self._whole else "all"))
        return box([("Checklist", palette.bold), done], rows, hints, width, palette.faint)

    def _row(self, task: Task) -> Line:
        palette, (glyph, role) = self.palette, _MARKS[task.status]
        text = (task.status == "in_progress" and task.active_form) or task.subject
        notes = f" @{task.owner}" * bool(task.owner) + self._workbench.conversation.checklist.waits(task)
        style = palette.muted if task.status == "completed" else PLAIN
        return [
            (f"{glyph} ", palette[role]),
            (f"{task.id:>2} ", palette.muted),
            (text, style),
            (notes, palette.muted),
        ]
