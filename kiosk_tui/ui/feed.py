"""Turning the engine's events into the transcript's entries and the log's rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import overload

from kiosk_tui.context.items import Item, readable, readable_input
from kiosk_tui.contracts.events import CallRunning, Delta, Event, Requesting, Retrying, TurnEnded
from kiosk_tui.contracts.records import (
    Attachment,
    CallStart,
    Compaction,
    Instruction,
    Note,
    Notice,
    Pins,
    Prefix,
    Prompt,
    Rebuild,
    Record,
    Reply,
    Result,
    Rewind,
    Sent,
)
from kiosk_tui.contracts.text import Json, count, strip_escapes, thousands
from kiosk_tui.engine.own_commands import RUN_BY_USER
from kiosk_tui.ui.draw.chunks import Splitter, split
from kiosk_tui.ui.draw.entries import OUTPUT_ROWS, CallLine, Entry, Prose, Remark, Said, Thought, titled

KEPT_TAIL = 4000  # characters of a running call's output
_SAID_ON_FAILURE = 200


@dataclass(slots=True, eq=False)
class LogRow:
    """The rest of a call is read from the journal when it is selected."""

    call_id: str
    reply: int  # the numbers of its records
    result: int
    line: CallLine
    verdict: str = ""
    seconds: float = 0
    entry: int | None = None  # its place among the settled


@dataclass
class _Stream:
    kind: str
    waiting: list[str] = field(default_factory=list)
    splitter: Splitter = field(default_factory=Splitter)
    frozen: list[Entry] = field(default_factory=list)
    thought: str = ""

    def entries(self) -> list[Entry]:
        text, self.waiting = "".join(self.waiting), []
        if self.kind == "thinking":
            self.thought = self.thought + text
            return [Thought(self.thought)] if self.thought.strip() else []
        self.frozen += [Prose(*chunk) for chunk in self.splitter.feed(text)]
        return [*self.frozen, *(Prose(*chunk) for chunk in self.splitter.rest())]


class Feed(Sequence[Entry]):
    """What is settled, followed by what is still moving."""

    def __init__(self, read: Callable[[int], Record] | None = None) -> None:
        """Without `read`, which gives a record by its number, the feed keeps those that it needs."""
        self.peeked = ""  # the fold that a search holds open
        self._unfolded: set[str] = set()
        self._records: dict[int, Record] = {}
        self._keeps, self._read = not read, read or self._records.__getitem__
        self._calls: dict[str, LogRow] = {}
        self.whole = lru_cache(maxsize=32)(self._whole)
        self.settled: list[Entry] = []
        self.rows: list[LogRow] = []
        self.inserted: list[int] = []  # where entries went in ahead of moving ones, for a view to allow for
        self._moving: list[Entry] = []
        self._streams: dict[int, _Stream] = {}
        self._running: dict[str, LogRow] = {}
        self._estimates: list[tuple[int, LogRow, Item]] = []
        self._reply = 0

    def __len__(self) -> int:
        return len(self.settled) + len(self._moving)

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | Sequence[Entry]:
        if isinstance(index, slice):
            return [*self.settled, *self._moving][index]
        entry = self.settled[index] if index < len(self.settled) else self._moving[index - len(self.settled)]
        unfolded = (self.peeked or self._unfolded) and entry.fold
        return (
            self.whole(entry)
            if unfolded and (unfolded == self.peeked or unfolded in self._unfolded)
            else entry
        )

    def toggle(self, index: int) -> bool:
        """Fold or unfold an entry. False if it has nothing to fold."""
        if fold := (entry := self[index]).fold:
            (self._unfolded.discard if entry.whole else self._unfolded.add)(fold)
            self.peeked = ""
        return bool(fold)

    def block(self, index: int) -> range:
        """The entries that make one paragraph, list, code block or call with this one."""
        start, stop = min(index, len(self) - 1), index + 1
        while start > 0 and self[start].joined:
            start -= 1
        while stop < len(self) and self[stop].joined:
            stop += 1
        return range(start, min(stop, len(self)))

    def prompt_from(self, index: int, step: int) -> int:
        """The next of the user's messages in a direction, or else the end that lies there."""
        indexes = range(index + step, len(self.settled) if step > 0 else -1, step)
        return next((at for at in indexes if isinstance(self[at], Said)), len(self) if step > 0 else 0)

    def _whole(self, entry: Entry) -> Entry:
        if isinstance(entry, Said | Thought):
            return replace(entry, whole=True)
        if not isinstance(entry, CallLine) or entry.whole:
            return entry
        row = self._calls[entry.id]
        reply, result = (self._read(n) if n else None for n in (row.reply, row.result))
        blocks = reply.content if isinstance(reply, Reply) else []
        input: Json = next((block["input"] for block in blocks if block.get("id") == entry.id), {})
        output = "\n".join(map(readable, result.content)) if isinstance(result, Result) else entry.output
        target = str(input.get("command", entry.target))  # a record may hold only its start
        return replace(entry, whole=True, target=target, input=readable_input(input), output=output)

    def flush(self, queued: Sequence[str]) -> None:
        """Deltas only pile up until this is called, once a frame."""
        self._moving = [entry for stream in self._streams.values() for entry in stream.entries()]
        self._moving += [row.line for row in self._running.values()]
        self._moving += [Said(text, queued=True) for text in queued]

    def add(self, *entries: Entry) -> None:
        self.inserted += [len(self.settled)] * len(entries) * bool(self._streams)
        self.settled += entries

    def receive(self, event: Event, item: Item | None) -> None:
        """`item` is the newest in the window."""
        if self._keeps and isinstance(event, Reply | Result):
            self._records[event.n] = event
        match event:
            case Delta() if event.kind != "input":
                if event.block not in self._streams:
                    self._streams[event.block] = _Stream(event.kind)
                self._streams[event.block].waiting.append(event.text)
            case Sent() | CallStart():  # the commonest records, and so the first to be passed over
                pass
            case Requesting() | Retrying():
                self._streams.clear()
            case Reply():
                self._streams.clear()
                self._reply = event.n
                self._reconcile()
                self.add(*(entry for block in event.content for entry in _entries(block)))
            case CallRunning():
                row = self._row(event.call_id, event.tool, event.target)
                row.line = replace(
                    row.line, output=strip_escapes(row.line.output + event.output)[-KEPT_TAIL:]
                )
            case Result():
                self._finish(event, item)
            case Prompt():
                self.add(Said(event.text))
            case Attachment() if not event.label.startswith("! "):
                self.add(Remark("info", f"{event.label} · attached", item.tokens if item else 0))
            case Note() if event.topic.endswith(" hook") or (event.origin and not event.lasting):
                self.add(Remark("info", f"{event.topic} · added to the context", item.tokens if item else 0))
            case Instruction():
                text = f"{event.label} · {event.why if event.change == 'loaded' else event.change}"
                self.add(Remark("info", text, item.tokens if item and event.sent else 0))
            case Prefix() | Rebuild() if event.reason:
                self.add(Remark("info", f"Context rebuilt: {event.reason}"))
            case Compaction():
                title = f"Compacted from {thousands(event.before)}: {event.reason}"
                self.add(*titled(title, event.report, words=True))
                for note in (part["block"]["text"] for part in event.parts if part["kind"] == "summary"):
                    summary = note.split("<handover>", 1)[-1].rsplit("</handover>", 1)[0]
                    self.add(Thought(summary.strip(), label="The summary"))
            case Rewind():
                self.add(*titled(*event.report.partition("\n")[::2], words=True))
            case Pins():
                changes = Counter("Pinned" if on else "Unpinned" for on in event.pinned.values())
                self.add(
                    *(Remark("info", f"{verb} {count(number, 'item')}") for verb, number in changes.items())
                )
            case Notice():
                self.add(Remark(event.level, event.text))
            case TurnEnded():
                self._streams.clear()
                self._running.clear()
                if event.ending == "interrupted":
                    self.add(Remark("interrupted", "Stopped. Say what Kiosk should do instead."))

    def _row(self, call_id: str, tool: str, target: str) -> LogRow:
        if call_id not in self._running:
            line = CallLine(tool, target[:500], "running", id=call_id)
            self._running[call_id] = self._calls[call_id] = LogRow(call_id, self._reply, 0, line)
            self.rows.append(self._running[call_id])
        return self._running[call_id]

    def _finish(self, result: Result, item: Item | None) -> None:
        row = self._row(result.call_id, result.tool, result.target)
        del self._running[result.call_id]
        tokens = item.tokens if item else 0
        ending = ""
        if result.status == "error" and result.summary != "failed" and result.verdict != RUN_BY_USER:
            ending = "\n".join(readable(result.content[-1])[-KEPT_TAIL:].rstrip().split("\n")[-OUTPUT_ROWS:])
        row.line = CallLine(
            result.tool,
            result.target,
            result.status,
            result.summary,
            tokens,
            result.diff,
            ending,
            row.call_id,
        )
        row.entry = len(self.settled)
        row.result, row.verdict, row.seconds = result.n, result.verdict, result.seconds
        if item:
            self._estimates.append((len(self.settled), row, item))
        self.add(row.line)
        if result.verdict == RUN_BY_USER:
            self.add(*titled("", result.content[0]["text"]))
        if result.summary == "failed":
            self.add(Remark("info", result.content[0]["text"].partition("\n")[0][:_SAID_ON_FAILURE]))

    def _reconcile(self) -> None:
        """The API has now counted the results that were estimates."""
        for index, row, item in self._estimates:
            if item.tokens != row.line.tokens:
                row.line = self.settled[index] = replace(row.line, tokens=item.tokens)
        self._estimates.clear()


def _entries(block: Json) -> list[Entry]:
    if block["type"] == "text":
        return [Prose(*chunk, block["text"]) for chunk in split(block["text"])]
    return [Thought(block["thinking"])] if block.get("thinking", "").strip() else []
