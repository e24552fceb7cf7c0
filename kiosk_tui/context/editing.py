"""The user's own edits to the window, gathered into one batch."""

from dataclasses import dataclass, field
from typing import Literal

from kiosk_tui.context.items import Item, opening, stand_in
from kiosk_tui.context.window import Window
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Pins, Rebuild, Record
from kiosk_tui.contracts.text import count

Action = Literal["pin", "unpin", "drop", "restore"]


@dataclass
class Batch:
    window: Window
    actions: dict[str, Action] = field(default_factory=dict)  # by item id
    _freed: dict[str, int] = field(default_factory=dict)

    def toggle(self, item: Item, action: Action) -> None:
        """Stage an action, or take it back if it is staged. An instruction file goes with its edits."""
        undoing = self.actions.get(item.id) == action
        if not undoing and (why := _why_not(item, action)):
            raise KioskError(f"{opening(item.label, 40)} {why}.")
        whole_file = item.kind == "instruction"
        for each in [other for other in self.window.items if other.key == item.key] if whole_file else [item]:
            if undoing:
                self.actions.pop(each.id, None)
            else:
                self.actions[each.id] = action
                self._freed[each.id] = each.tokens - self._after(each, action).tokens

    def add(self, id: str, action: Action) -> None:
        if not (item := next((item for item in self.window if item.id == id), None)):
            cause = f"No item in the window has the id {id}" if id else "Give an item's id"
            raise KioskError(f"{cause}. `/context all` lists them.")
        if self.actions.get(id) != action:
            self.toggle(item, action)

    @property
    def first_change(self) -> int | None:
        """Its place among all of the window's items; None if the batch changes no byte."""
        changes = (
            at for at, item in enumerate(self.window) if self.actions.get(item.id) in ("drop", "restore")
        )
        return next(changes, None)

    @property
    def freed(self) -> int:
        """The thinking that the rebuild strips included. Negative if more is restored than dropped."""
        later = list(self.window)[first:] if (first := self.first_change) is not None else []
        thinking = (item for item in later if item.kind == "thinking" and item.id not in self.actions)
        return sum(self._freed[id] for id in self.actions) + sum(item.tokens for item in thinking)

    def records(self) -> list[Record]:
        staged = [(item, self.actions[item.id]) for item in self.window if item.id in self.actions]
        pins = {item.id: action == "pin" for item, action in staged if action in ("pin", "unpin")}
        dropped = {item.id: _line(item) for item, action in staged if action == "drop"}
        restored = [item.id for item, action in staged if action == "restore"]
        records: list[Record] = [Pins(pinned=pins)] if pins else []
        if dropped or restored:
            sizes = {"dropped": len(dropped), "restored": len(restored)}
            done = " and ".join(f"{verb} {count(size, 'item')}" for verb, size in sizes.items() if size)
            records.append(Rebuild(reason=f"you {done}", replaced=dropped, how="dropped", restored=restored))
        return records

    def _after(self, item: Item, action: Action) -> Item:
        if action == "drop":
            return stand_in(item, _line(item))
        return (action == "restore" and self.window.original(item.id)) or item


class Drops:
    """What the user has dropped and not restored, known by content, since copies of an item have other ids."""

    def __init__(self) -> None:
        self._marks: set[object] = set()

    def __contains__(self, item: Item) -> bool:
        return _mark(item) in self._marks

    def apply(self, record: Record, window: Window) -> None:
        if isinstance(record, Rebuild) and record.how == "dropped":
            for ids, change in ((record.replaced, self._marks.add), (record.restored, self._marks.discard)):
                for original in filter(None, map(window.original, ids)):
                    change(_mark(original))

    def renewal(self, window: Window) -> Rebuild | None:
        settled = (item for item in window if item.answered or item.kind in ("tool", "instruction"))
        back = [item for item in settled if item.state != "dropped" and self._marks and item in self]
        lines = {item.id: _line(item) for item in back}
        return Rebuild(reason="what you dropped stays out", replaced=lines, how="dropped") if back else None


def _mark(item: Item) -> object:
    if item.kind == "tool":
        return item.label
    return (item.kind, item.key) if item.kind in ("instruction", "call", "result") else hash(item.data)


def _line(item: Item) -> str:
    return f"[The user dropped this, id {item.id}]"


def _why_not(item: Item, action: Action) -> str:
    if action == "restore":
        return "" if item.state else "is already whole"
    if item.kind in ("system", "effort") or (item.kind == "tool" and action != "drop"):
        return "is always kept"
    if item.why == "no result yet":
        return "has no result yet"
    if action == "drop" and item.state == "dropped":
        return "is already dropped"
    if action == "drop":
        return "is pinned: unpin it first" if item.pinned else ""
    if item.kind == "thinking":
        return "cannot be pinned: the API ties thinking to all that comes before it"
    return "has to be restored first" if action == "pin" and item.state in ("cleared", "dropped") else ""
