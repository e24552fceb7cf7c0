"""Receipts for the 32-column printer."""

from app import menu
from app.errors import WrongStatus
from app.model import Order
from app.pricing import TAX_PERCENT

WIDTH = 32


def render(order: Order) -> str:
    if not order.charges:
        raise WrongStatus(f"Order {order.number} has not been paid for.")
    lines = [f"KIOSQUE - order {order.number}".center(WIDTH), "-" * WIDTH]
    for dish, quantity in menu.look_up(order.items):
        lines.append(row(f"{quantity} {dish.name}", dish.price * quantity))
    if order.bill.discount:
        lines.append(row("Meal deal", -order.bill.discount))
    lines += [row(f"Tax {TAX_PERCENT}%", order.bill.tax), "-" * WIDTH, row("Total", order.bill.total)]
    lines += [row(f"Card {charge.last_four}", charge.amount) for charge in order.charges]
    if order.status == "cancelled":
        lines.append("REFUNDED".center(WIDTH))
    return "\n".join(lines)


def row(label: str, cents: int) -> str:
    euros, rest = divmod(abs(cents), 100)
    amount = f"{'-' if cents < 0 else ''}{euros}.{rest:02}"
    return label.ljust(WIDTH - len(amount)) + amount
