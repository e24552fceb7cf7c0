"""Adding up what requests cost."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from kiosk_tui.context import prices
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.records import Spend


class Charge(NamedTuple):
    model: str
    tokens: Tokens
    fast: bool
    seconds: float

    @classmethod
    def of(cls, spend: Spend) -> "Charge":
        return cls(spend.model, Tokens.of(spend.usage), spend.usage.get("speed") == "fast", spend.seconds)


@dataclass
class Account:
    requests: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    seconds: float = 0
    cost: float | None = 0  # None once anything in it has no known price

    def charge(self, charge: Charge, cost: float | None) -> None:
        self.requests += 1
        self.tokens = self.tokens.plus(charge.tokens)
        self.seconds += charge.seconds
        self.cost = None if cost is None or self.cost is None else self.cost + cost


@dataclass
class Bill(Account):
    """The total, and an account for each model."""

    accounts: dict[str, Account] = field(default_factory=lambda: defaultdict(Account))

    @classmethod
    def of(cls, charges: Iterable[Charge]) -> "Bill":
        bill = cls()
        for charge in charges:
            bill.add(charge)
        return bill

    def add(self, charge: Charge) -> None:
        cost = prices.cost(charge.model, charge.tokens, charge.fast)
        self.charge(charge, cost)
        self.accounts[charge.model].charge(charge, cost)
