"""An order, and the statuses that it passes through."""

from dataclasses import dataclass, field

from app.errors import WrongStatus
from app.payments import Charge
from app.pricing import Bill

NEXT_STATUSES = {
    "placed": ("paid", "cancelled"),
    "paid": ("ready", "cancelled"),
    "ready": ("collected",),
    "collected": (),
    "cancelled": (),
}


@dataclass
class Order:
    number: int
    items: dict[str, int]
    bill: Bill
    status: str = "placed"
    charges: list[Charge] = field(default_factory=list)
    wait_minutes: int = 0

    def move_to(self, status: str) -> None:
        if status not in NEXT_STATUSES[self.status]:
            raise WrongStatus(f"Order {self.number} is {self.status}, so it cannot be {status}.")
        self.status = status
