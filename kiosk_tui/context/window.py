"""The window: a pure, incremental fold of the journal into what the model sees now."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from kiosk_tui.context.items import Item, Layer, items_of, make_item, result_block, stand_in
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import (
    Attachment,
    Compaction,
    Instruction,
    ModelChoice,
    Note,
    Pins,
    Prefix,
    Prompt,
    Rebuild,
    Record,
    Reply,
    Result,
    Sent,
)
from kiosk_tui.contracts.text import Json, text_block


class Window:
    """After any record, and with any record missing, its items make a request of valid structure."""

    def __init__(self, read: Callable[[int], Record]) -> None:
        """`read` gives an earlier record, so that what was cleared need not stay in memory."""
        self._read = read
        self.clear()

    def clear(self) -> None:
        self.prefix: list[Item] = []  # tools, then system
        self.items: list[Item] = []
        self.prefix_record: Prefix | None = None
        self.choice: ModelChoice | None = None
        self.loaded: dict[str, Json] = {}  # deferred tools that a search has found, by name
        self.used = 0
        self.newest: Item | None = None  # what the last result or instruction became
        self.cached = 0  # how many of `items` the last answered request shares with the next
        self.open_calls: dict[str, Json] = {}  # calls that still have a stand-in for a result
        self.instructions: dict[str, Instruction] = {}  # the files in force, by path
        self.known: dict[str, str] = {}  # their text as of the last request
        self.update_tokens = 0  # spent on answered edits to them since they were last folded
        self.notes: dict[str, str] = {}  # the latest on each topic
        self.dropped_files: set[str] = set()  # instruction files that the user has taken out
        self.last_cleared: Item | None = None
        self.attributed: list[Item] = []  # the items that have an origin
        self.media: list[Item] = []  # and those that hold images or documents
        self.has_efforts = self.prefix_cached = False
        self.mid_turn = False  # the model has not finished with the last message
        self.effort = ""  # that of the request; later messages may override it
        self.undone_at = 0  # its size when the user undid a compaction
        self._compacted: tuple[int, list[Item]] | None = None  # the last compaction, and what it replaced
        self._sent = 0  # the number of the last Sent record
        self._unmeasured: list[Item] = []

    def __iter__(self) -> Iterator[Item]:
        yield from self.prefix
        yield from self.items

    def apply(self, record: Record) -> None:
        match record:
            case Reply():
                self._answer(record)
            case Sent():
                self._send(record)
            case Result():
                self._fill(record)
                self.loaded = {tool["name"]: tool for tool in record.loads} | self.loaded
            case Prompt() | Attachment():
                self._append(items_of(record))
                self.mid_turn = True
            case Note():
                self._supersede(record.topic if record.lasting else None, record)
                self.notes[record.topic] = record.text
            case Instruction():
                self._supersede(record.path, record)
                if record.change == "removed":
                    self.instructions.pop(record.path, None)
                else:
                    self.instructions[record.path] = record
            case Prefix():
                self.prefix, self.prefix_record = items_of(record), record
                self.prefix_cached = False
                self._rebuilt(self.items, wholly=True)
            case ModelChoice():
                self._choose(record)
            case Rebuild():
                self._rebuild(record)
            case Compaction():
                self._compact(record)
            case Pins():
                for item in self.items:
                    item.pinned = record.pinned.get(item.id, item.pinned)

    @property
    def can_undo(self) -> bool:
        return self._compacted is not None

    def original(self, id: str) -> Item | None:
        """An item as it first entered the window, whatever has become of it."""
        n = id.partition(".")[0]
        with contextlib.suppress(KioskError, ValueError):
            return next((item for item in items_of(self._read(int(n))) if item.id == id), None)
        return None

    def cached_items(self) -> set[Item]:
        return {*self.prefix, *self.items[: self.cached]} if self.prefix_cached else set()

    def by_layer(self) -> Counter[tuple[Layer, bool]]:
        """Tokens by layer and by whether they are exact."""
        tokens: Counter[tuple[Layer, bool]] = Counter()
        for item in self:
            tokens[item.layer, item.exact] += item.tokens
        return tokens

    def _append(self, items: list[Item]) -> None:
        self.items += items
        self._count_in(items)

    def _count_in(self, items: list[Item]) -> None:
        self.newest = items[-1] if items else None
        self._unmeasured += items
        for item in items:
            self.used += item.tokens
            if item.origin:
                self.attributed.append(item)
            if item.media:
                self.media.append(item)

    def _unanswered(self) -> Iterator[tuple[int, Item]]:
        for index in reversed(range(len(self.items))):
            if self.items[index].answered:
                return
            yield index, self.items[index]

    def _unsent(self) -> Iterator[tuple[int, Item]]:
        return ((index, item) for index, item in self._unanswered() if item.n > self._sent)

    def _swap(self, index: int, items: list[Item]) -> None:
        self._unmeasured.remove(self.items[index])
        self.used -= self.items[index].tokens
        self.items[index : index + 1] = items
        self._count_in(items)

    def _supersede(self, key: str | None, record: Record) -> None:
        """News that the model has not seen yet gives way to newer news of the same thing."""
        index = next((index for index, item in self._unsent() if item.key == key), None)
        if index is None:
            self._append(items_of(record))
        else:
            self._swap(index, items_of(record))

    def _fill(self, result: Result) -> None:
        if self.open_calls.pop(result.call_id, None) is not None:
            for index in reversed(range(len(self.items))):
                if self.items[index].key == result.call_id:
                    return self._swap(index, items_of(result))
        return None

    def _send(self, record: Sent) -> None:
        for _, item in self._unanswered():
            if item.key in self.known and item.n > self._sent:
                self.update_tokens += item.tokens
        self.known = {path: file.text for path, file in self.instructions.items()}
        self._sent = record.n

    def _answer(self, reply: Reply) -> None:
        # A file can change while the model writes. Its reply knows nothing of that, so it goes first.
        new = list(self._unanswered())
        late = [(index, item) for index, item in new if item.layer == "project" and item.n > self._sent]
        for index, _ in late:
            self._swap(index, [])
        said, self.mid_turn = items_of(reply), reply.stop_reason != "end_turn"
        _settled([entry[1] for entry in new if entry not in late] + said)
        self.cached, self.prefix_cached = len(self.items), True
        tokens = Tokens.of(reply.usage)
        if tokens.prompt:
            self._reconcile(tokens.prompt)
        if reply.stop_reason != "interrupted" and tokens.output:
            _share(said, tokens.output)
        self._append(said)
        self.open_calls = {block["id"]: block for block in reply.content if block["type"] == "tool_use"}
        for index, id in enumerate(self.open_calls, len(said)):
            block = result_block(id, [text_block("No result yet.")], failed=True)
            self._append([make_item(f"{reply.n}.{index}", "result", "(running)", "no result yet", block, id)])
        self._append([item for _, item in reversed(late)])

    def _reconcile(self, counted: int) -> None:
        """The API counts only the whole, so what is new since its last count shares the difference."""
        estimate = sum(item.tokens for item in self._unmeasured)
        remainder = counted - (self.used - estimate)
        if estimate and estimate / 4 <= remainder <= 4 * estimate + 500:
            _share(self._unmeasured, remainder)
        else:  # the old counts no longer hold, as with another model's tokenizer
            _share(list(self), counted)
        self.used, self._unmeasured = counted, []

    def _choose(self, choice: ModelChoice) -> None:
        self.choice = choice
        if not choice.inline:
            self._rebuilt(self._without_efforts(self.items))
            self.cached, self.prefix_cached = 0, False
            return
        # It has to come before the user's next words, even if those are already waiting.
        self.items = [item for item in self.items if item.kind != "effort" or item.answered]
        place = len(self.items) - len(list(self._unanswered()))
        self._rebuilt([*self.items[:place], *items_of(choice), *self.items[place:]])

    def _without_efforts(self, items: list[Item]) -> list[Item]:
        self.effort = self.choice.effort if self.choice else ""
        return [item for item in items if item.kind != "effort"]

    def _rebuild(self, record: Rebuild) -> None:
        items, prefix = self.items, self.prefix
        if record.undo and self._compacted:
            n, gone = self._compacted
            items = self._without_efforts(gone + [item for item in items if item.n != n])
            self._compacted = None
        self.prefix = [self._revised(item, record) for item in prefix]
        items = [self._revised(item, record) for item in items]
        items = [item for item in items if item.kind != "thinking" or item.id not in record.replaced]
        self.prefix_cached &= self.prefix == prefix
        if record.instructions is not None:
            items = self._headed(record, items)
        self._rebuilt(items, wholly=record.strip_thinking or record.undo or self.prefix != prefix)
        self.undone_at = self.used if record.undo else self.undone_at

    def _revised(self, item: Item, record: Rebuild) -> Item:
        if item.id in record.replaced:
            return replace(stand_in(item, record.replaced[item.id]), state=record.how)
        if item.id in record.restored and (original := self.original(item.id)):
            return replace(original, answered=item.answered, pinned=item.pinned)
        return item

    def _compact(self, record: Compaction) -> None:
        cut = next((at for at, item in enumerate(self.items) if item.id == record.keep_from), len(self.items))
        self._compacted, self.undone_at = (record.n, self.items[:cut]), 0
        self._rebuilt(self._headed(record, self._without_efforts(self.items[cut:])), wholly=True)

    def _headed(self, record: Rebuild | Compaction, items: list[Item]) -> list[Item]:
        """The record's own items, then the others less their instructions."""
        pinned = {item.key for item in self.items if item.kind == "instruction" and item.pinned}
        head = _settled(items_of(record))
        for item in head:
            item.pinned |= item.key in pinned
        self.instructions = {fields["path"]: Instruction(**fields) for fields in record.instructions or []}
        self.known = {path: file.text for path, file in self.instructions.items()}
        self.update_tokens = 0
        return head + [item for item in items if item.kind != "instruction"]

    def _rebuilt(self, items: list[Item], wholly: bool = False) -> None:
        """Thinking is bound to all that precedes it, so none survives past the first change."""
        intact = 0 if wholly else _shared(self.items, items)
        self.items = items[:intact] + [item for item in items[intact:] if item.kind != "thinking"]
        self.cached = min(self.cached, intact)
        self.used = sum(item.tokens for item in self)
        self.dropped_files = {item.key for item in items if item.kind == "instruction" and item.state}
        self.last_cleared = next((item for item in reversed(items) if item.state == "cleared"), None)
        self.attributed = [item for item in self if item.origin]
        self.media = [item for item in items if item.media]
        self.has_efforts = any(item.kind == "effort" for item in items)
        self._unmeasured = [item for item in self if not item.exact]


def _settled(items: list[Item]) -> list[Item]:
    for item in items:
        item.answered = True
    return items


def _shared(old: list[Item], new: list[Item]) -> int:
    """The length of the start that two lists have in common."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a.data != b.data), min(len(old), len(new)))


def _share(items: list[Item], total: int) -> None:
    """Scale the items' tokens so that they add up to `total` exactly."""
    weight = sum(item.tokens for item in items) or 1
    running = given = 0
    for item in items:
        running += item.tokens
        item.tokens, item.exact = running * total // weight - given, True
        given += item.tokens
