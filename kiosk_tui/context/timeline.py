"""Which records count after any number of rewinds, and where a conversation can be rewound to."""

from kiosk_tui.contracts.records import CallStart, Changed, Prompt, Rebuild, Record, Result, Rewind


class Timeline:
    """It holds only numbers; the records are read from the journal when they are needed."""

    def __init__(self) -> None:
        self.file_events: list[int] = []  # the disk has one history, whichever branch made it
        self.rewinds: list[int] = []
        self.unfinished: dict[str, CallStart] = {}
        self.has_gap = False  # a record is missing, and no rebuild has allowed for that
        self._prompts: set[int] = set()
        self._jumps: dict[int, int] = {}
        self._missing: set[int] = set()
        self._last = 0

    def apply(self, record: Record) -> None:
        if record.n != self._last + 1:
            self._missing.update(range(self._last + 1, min(record.n, self._last + 100_000)))
            self.has_gap = True
        self._last = record.n
        match record:
            case Prompt():
                self._prompts.add(record.n)
            case CallStart():
                self.unfinished[record.call_id] = record
            case Result():
                self.unfinished.pop(record.call_id, None)
            case Changed():
                self.file_events.append(record.n)
            case Rebuild():
                self.has_gap &= not record.strip_thinking
            case Rewind():
                self.file_events.append(record.n)
                self.rewinds.append(record.n)
                if record.to:
                    self._jumps[record.n] = record.to

    def lineage(self) -> list[int]:
        """The records that make the conversation as it is now, in order."""
        numbers, n = [], self._last
        while n > 0:
            if n not in self._jumps and n not in self._missing:
                numbers.append(n)
            n = self._jumps.get(n, n) - 1
        return numbers[::-1]

    def prompts(self) -> list[int]:
        return [n for n in self.lineage() if n in self._prompts]
