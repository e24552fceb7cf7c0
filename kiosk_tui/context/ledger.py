"""What a conversation has cost and how its cache has fared: a second fold of the journal."""

import asyncio
import time
from dataclasses import dataclass

from kiosk_tui.context import prices
from kiosk_tui.context.bill import Bill, Charge
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.records import (
    Attachment,
    Compaction,
    ModelChoice,
    Prefix,
    Rebuild,
    Record,
    Reply,
    Result,
    Rewind,
    Spend,
)

EXPIRED = "the cache had expired"
UNEXPLAINED = "unknown: Kiosk changed nothing"
_RENEWING = ("compaction", "side question", "recap")  # these requests renew the cache that they read


@dataclass(frozen=True)
class Miss:
    at: float
    tokens: int  # written again that had been cached
    cause: str


class Ledger:
    def __init__(self) -> None:
        self.bill = Bill()  # empty until `load_prices` has run
        self.main = Tokens()  # of the conversation's own requests
        self.misses: list[Miss] = []
        self.choice: ModelChoice | None = None
        self.expires = 0.0  # Unix time at which the cache goes cold
        self.sizes: list[int] = []  # of the window, at each reply
        self.last = Tokens()  # of the last reply
        self.priced = False
        self._charges: list[Charge] = []
        self._cached = 0  # tokens that the last reply left in the cache
        self._entries: list[tuple[int, int, float]] = []  # each reply's number, and what it cached until when
        self._causes: list[str] = []

    def apply(self, record: Record) -> None:
        match record:
            case Spend():
                self._spend(record)
            case Prefix() | Rebuild() | Compaction():
                self._causes.append(record.reason)
            case Result() | Attachment() if any(block["type"] == "image" for block in record.content):
                self._causes.append("the first image entered the window")
            case Rewind() if record.to:
                earlier = (entry for entry in reversed(self._entries) if entry[0] < record.to)
                _, self._cached, self.expires = next(earlier, (0, 0, 0))
            case ModelChoice():
                if self.choice and not record.inline:
                    self._causes.append(_difference(self.choice, record))
                self.choice = record

    async def load_prices(self) -> None:
        if not self.priced:
            await asyncio.to_thread(prices.cost, self.choice.model if self.choice else "", Tokens())
            self.priced = True
            self._price()

    def snapshot(self) -> int:
        return len(self._charges)

    def since(self, snapshot: int) -> Bill:
        return Bill.of(self._charges[snapshot:])

    @property
    def hit_rate(self) -> float:
        return self.main.read / (self.main.prompt or 1)

    @property
    def last_hit_rate(self) -> float:
        return self.last.read / (self.last.prompt or 1)

    @property
    def warm_for(self) -> float:
        """Seconds; 0 if the cache is cold."""
        return max(0, self.expires - time.time())

    @property
    def has_expired(self) -> bool:
        return any(EXPIRED in miss.cause for miss in self.misses)

    def _spend(self, record: Spend) -> None:
        tokens = Tokens.of(record.usage)
        self._charges.append(Charge.of(record))
        if self.priced:
            self._price()
        if isinstance(record, Reply) and tokens.prompt:
            self._judge_cache(record, tokens)
        elif tokens.read and record.purpose in _RENEWING:
            self.expires = record.at - record.seconds + record.ttl

    def _judge_cache(self, reply: Reply, tokens: Tokens) -> None:
        started = reply.at - reply.seconds  # an entry's life runs from the start of its request
        if tokens.read < self._cached:
            causes = [*self._causes, EXPIRED if started > self.expires else ""]
            cause = "; ".join(dict.fromkeys(filter(None, causes))) or UNEXPLAINED
            self.misses.append(Miss(reply.at, self._cached - tokens.read, cause))
        self.main, self.last = self.main.plus(tokens), tokens
        self.sizes.append(tokens.prompt + tokens.output)
        self._cached, self._causes = tokens.read + tokens.written, []
        self.expires = started + reply.ttl if self._cached else 0
        self._entries.append((reply.n, self._cached, self.expires))

    def _price(self) -> None:
        for charge in self._charges[self.bill.requests :]:
            self.bill.add(charge)


def _difference(old: ModelChoice, new: ModelChoice) -> str:
    if old.model != new.model:
        return "the model changed"
    if old.fast != new.fast:
        return f"fast mode was turned {'on' if new.fast else 'off'}"
    return "the effort changed"
