"""A journal together with its views, kept in step."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kiosk_tui import __version__
from kiosk_tui.context.checklist import Checklist
from kiosk_tui.context.editing import Drops
from kiosk_tui.context.ledger import Ledger
from kiosk_tui.context.timeline import Timeline
from kiosk_tui.context.window import Window
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Listener, Replay
from kiosk_tui.contracts.records import (
    Aside,
    Attachment,
    Changed,
    Header,
    Level,
    Note,
    Notice,
    Rebuild,
    Record,
    Result,
    Rewind,
    Scheduled,
    Task,
    Title,
)
from kiosk_tui.contracts.secrets import hide
from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.store.journal import Journal

LOST = (
    "Kiosk stopped before this call's result was saved. It may have run in part: check before repeating it."
)


class Conversation:
    def __init__(self, journal: Journal, emit: Listener) -> None:
        self.journal = journal
        self.emit = emit
        self.name = ""
        self.window = Window(journal.read)
        self.ledger = Ledger()
        self.timeline = Timeline()
        self.drops = Drops()
        self.checklist = Checklist()
        self.seen: dict[str, str] = {}
        self.call_ids: set[str] = set()
        self.modified: dict[str, None] = {}  # the paths of files that calls have changed, the latest last
        self.scheduled: dict[str, Json] = {}  # jobs, by id
        self.last_aside: Aside | None = None

    async def load(self) -> None:
        """Fold and emit what is stored."""
        folded: set[int] = set()  # a program that merges files can repeat lines
        for record in self.journal.replay():
            try:
                if record.n not in folded:
                    self._fold(record)
            except (TypeError, ValueError, LookupError, AttributeError) as error:
                where = f'The line with "n":{record.n} in {self.journal.path}'
                raise KioskError(f"{where} cannot be used ({error!r}). Delete it to open the rest.") from None
            folded.add(record.n)
            if record.n % 500 == 0:
                await asyncio.sleep(0)

    def begin(self, root: Path) -> None:
        """Start a new journal, or mend what a crash left of a loaded one."""
        if not self.journal.stored:
            self.record(Header(version=__version__, root=str(root)))
        if self.journal.damaged:
            damage = count(self.journal.damaged, "damaged part")
            self.tell(f"Skipped {damage} of {self.journal.path}. Every intact record is loaded.", "warning")
        if self.timeline.has_gap:  # later thinking is bound to what is gone
            self.record(Rebuild(reason="part of the journal was damaged", strip_thinking=True))
        self.close_calls(LOST)

    def record(self, record: Record) -> None:
        for name in record.__dataclass_fields__:
            setattr(record, name, hide(getattr(record, name)))
        self.journal.append(record)
        self._fold(record)

    def drop_again(self) -> None:
        """Whatever brings items back from the disk or the past must not bring back what the user dropped."""
        if rebuild := self.drops.renewal(self.window):
            self.record(rebuild)

    def update(self, note: Note) -> None:
        """Record the note unless it is what the model was last told on its topic."""
        if self.window.notes.get(note.topic) != hide(note.text):
            self.record(note)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """For work that has no turn to fail: a full disk becomes a message."""
        try:
            yield
        except KioskError as error:
            self.tell(str(error), "error")

    def tell(self, text: str, level: Level = "info") -> None:
        """Say something to the user that is not worth keeping, or cannot be kept."""
        self.emit(Notice(level=level, text=hide(text)))

    def close_calls(self, explanation: str) -> None:
        """Give every call that has no result one that says why."""
        for id, call in list(self.window.open_calls.items()):
            target = next((value for value in call["input"].values() if isinstance(value, str)), "")
            self.record(
                Result(
                    call_id=id,
                    tool=call["name"],
                    target=target[:500],
                    status="interrupted",
                    content=[text_block(explanation)],
                    summary="interrupted",
                )
            )

    def _fold(self, record: Record) -> None:
        if isinstance(record, Title):
            self.name = record.name
        self.ledger.apply(record)
        self.drops.apply(record, self.window)
        self.timeline.apply(record)
        if isinstance(record, Rewind) and record.to:
            self._start_over()
        elif isinstance(record, Scheduled) and record.owner == self.journal.id:
            self.scheduled.pop(record.id, None)
            self.scheduled |= {record.id: record.job} if record.job else {}
        self._show(record)

    def _start_over(self) -> None:
        """The ledger keeps what was spent; every other view is folded again from what the rewind kept."""
        for view in (self.window, self.seen, self.modified, self.checklist):
            view.clear()
        self.emit(Replay(begins=True))
        for n in self.timeline.lineage():
            self._show(self.journal.read(n))
        self.emit(Replay(begins=False))

    def _show(self, record: Record) -> None:
        self.window.apply(record)
        if isinstance(record, Result):
            self.seen.update(record.seen)
            self.call_ids.add(record.call_id)
        elif isinstance(record, Changed):
            for change in record.changes:
                if change["after"] and change["after"][0] == "file" and (path := change.get("path")):
                    self.modified.pop(path, None)
                    self.modified[path] = None
        elif isinstance(record, Attachment):
            self.seen.update(record.seen)
        elif isinstance(record, Task):
            self.checklist.apply(record)
        elif isinstance(record, Aside):
            self.last_aside = record
        self.emit(record)
