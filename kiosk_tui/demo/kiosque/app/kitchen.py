"""The tickets on the kitchen's screen."""

from dataclasses import dataclass
from math import ceil

from app.menu import Dish

GRIDDLES = 2


@dataclass(frozen=True)
class Ticket:
    order: int
    dishes: list[str]
    minutes: int


class Kitchen:
    def __init__(self) -> None:
        self.tickets: list[Ticket] = []

    def send(self, order: int, lines: list[tuple[Dish, int]]) -> int:
        """Queues a ticket, and returns the customer's wait in minutes."""
        dishes = [f"{quantity} x {dish.name}" for dish, quantity in lines]
        minutes = sum(dish.minutes * quantity for dish, quantity in lines)
        self.tickets.append(Ticket(order, dishes, minutes))
        return ceil(sum(ticket.minutes for ticket in self.tickets) / GRIDDLES)

    def remove(self, order: int) -> None:
        self.tickets = [ticket for ticket in self.tickets if ticket.order != order]
