"""The window: a pure, incremental fold of the journal into what the model sees now."""

from collections import Counter
from collections.abc import Iterator

from kiosk_tui.context.items import Item, Layer, items_of, make_item, result_block, stand_in
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.records import Instruction, Note, Prefix, Prompt, Rebuild, Record, Reply, Result
from kiosk_tui.contracts.text import Json, text_block


class Window:
    """After any record, and with any record missing, its items make a request of valid structure."""

    def __init__(self) -> None:
        self.prefix: list[Item] = []  # tools, then system
        self.items: list[Item] = []
        self.used = 0
        self.newest: Item | None = None  # what the last result or instruction became
        self.cached = 0  # how many of `items` the last answered request shares with the next
        self.open_calls: dict[str, Json] = {}  # calls that still have a stand-in for a result
        self.instructions: dict[str, Instruction] = {}  # the files in force, by path
        self.known: dict[str, str] = {}  # their text as of the last answer
        self.update_tokens = 0  # spent on answered edits to them since they were last folded
        self.notes: dict[str, str] = {}  # the latest on each topic
        self.has_gap = False  # a record is missing, so later thinking may be bound to what is gone
        self._last = 0
        self._unmeasured: list[Item] = []

    def __iter__(self) -> Iterator[Item]:
        yield from self.prefix
        yield from self.items

    def apply(self, record: Record) -> None:
        self.has_gap |= record.n != self._last + 1
        self._last = record.n
        match record:
            case Reply():
                self._answer(record)
            case Result():
                self._fill(record)
            case Prompt():
                self._append(items_of(record))
            case Note():
                self._supersede(record.topic, record)
                self.notes[record.topic] = record.text
            case Instruction():
                self._supersede(record.path, record)
                if record.change == "removed":
                    self.instructions.pop(record.path, None)
                else:
                    self.instructions[record.path] = record
            case Prefix():
                self.prefix = items_of(record)
                self._rebuilt(self.items, 0)
            case Rebuild():
                self._rebuild(record)

    def by_layer(self) -> Counter[tuple[Layer, bool]]:
        """Tokens by layer and by whether they are exact."""
        tokens: Counter[tuple[Layer, bool]] = Counter()
        for item in self:
            tokens[item.layer, item.exact] += item.tokens
        return tokens

    def _append(self, items: list[Item]) -> None:
        self.items += items
        self.newest = items[-1] if items else None
        self._unmeasured += items
        self.used += sum(item.tokens for item in items)

    def _unanswered(self) -> Iterator[tuple[int, Item]]:
        for index in reversed(range(len(self.items))):
            if self.items[index].answered:
                return
            yield index, self.items[index]

    def _swap(self, index: int, items: list[Item]) -> None:
        self._unmeasured.remove(self.items[index])
        self._unmeasured += items
        self.used += sum(item.tokens for item in items) - self.items[index].tokens
        self.items[index : index + 1] = items
        self.newest = items[-1] if items else None

    def _supersede(self, key: str, record: Record) -> None:
        """News that the model has not seen yet gives way to newer news of the same thing."""
        index = next((index for index, item in self._unanswered() if item.key == key), None)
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

    def _answer(self, reply: Reply) -> None:
        said = items_of(reply)
        news = _settled([*(item for _, item in self._unanswered()), *said])
        self.update_tokens += sum(item.tokens for item in news if item.key in self.known)
        self.known = {path: file.text for path, file in self.instructions.items()}
        self.cached = len(self.items)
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

    def _reconcile(self, counted: int) -> None:
        """The API counts only the whole, so what is new since its last count shares the difference."""
        estimate = sum(item.tokens for item in self._unmeasured)
        remainder = counted - (self.used - estimate)
        if estimate and estimate / 4 <= remainder <= 4 * estimate + 500:
            _share(self._unmeasured, remainder)
        else:  # the old counts no longer hold, as with another model's tokenizer
            _share(list(self), counted)
        self.used, self._unmeasured = counted, []

    def _rebuild(self, record: Rebuild) -> None:
        lines = record.replaced
        items = [stand_in(item, lines[item.id]) if item.id in lines else item for item in self.items]
        if record.instructions is not None:
            items = _settled(items_of(record)) + [item for item in items if item.kind != "instruction"]
            self.instructions = {fields["path"]: Instruction(**fields) for fields in record.instructions}
            self.known = {path: file.text for path, file in self.instructions.items()}
            self.update_tokens = 0
        self.has_gap &= not record.strip_thinking
        self._rebuilt(items, 0 if record.strip_thinking else _shared(self.items, items))

    def _rebuilt(self, items: list[Item], intact: int) -> None:
        """Thinking is bound to all that precedes it, so none survives past the first `intact` items."""
        items = items[:intact] + [item for item in items[intact:] if item.kind != "thinking"]
        self.cached = min(self.cached, intact, _shared(self.items, items))
        self.items = items
        self.used = sum(item.tokens for item in self)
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
