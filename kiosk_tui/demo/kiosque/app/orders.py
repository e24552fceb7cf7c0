"""The life of an order. Each step saves last, so one that fails leaves the stored order as it was."""

from dataclasses import dataclass

from app import menu, payments, pricing
from app.inventory import Inventory
from app.kitchen import Kitchen
from app.model import Order
from app.storage import OrderStore


@dataclass
class Counter:
    store: OrderStore
    inventory: Inventory
    terminal: payments.Terminal
    kitchen: Kitchen

    def place(self, items: dict[str, int]) -> Order:
        lines = menu.look_up(items)
        bill = pricing.price(lines)
        self.inventory.reserve(lines)
        return self.store.save(Order(self.store.next_number(), items, bill))

    def pay(self, number: int, cards: list[str]) -> Order:
        order = self.store.load(number)
        order.move_to("paid")
        order.charges = payments.take_payment(self.terminal, order.bill.total, cards)
        order.wait_minutes = self.kitchen.send(number, menu.look_up(order.items))
        return self.store.save(order)

    def mark_ready(self, number: int) -> Order:
        order = self.store.load(number)
        order.move_to("ready")
        order.wait_minutes = 0
        self.kitchen.remove(number)
        return self.store.save(order)

    def collect(self, number: int) -> Order:
        order = self.store.load(number)
        order.move_to("collected")
        return self.store.save(order)

    def cancel(self, number: int) -> Order:
        order = self.store.load(number)
        order.move_to("cancelled")
        payments.refund_all(self.terminal, order.charges)
        self.kitchen.remove(number)
        self.inventory.release(menu.look_up(order.items))
        return self.store.save(order)
