"""From dishes to a bill."""

from dataclasses import dataclass

from app.menu import Dish

MEAL_DEAL = 100  # off for each drink that comes with something to eat
TAX_PERCENT = 10


@dataclass(frozen=True)
class Bill:
    subtotal: int
    discount: int
    tax: int

    @property
    def total(self) -> int:
        return self.subtotal - self.discount + self.tax


def price(lines: list[tuple[Dish, int]]) -> Bill:
    subtotal = sum(dish.price * quantity for dish, quantity in lines)
    drinks = sum(quantity for dish, quantity in lines if dish.is_drink)
    plates = sum(quantity for dish, quantity in lines if not dish.is_drink)
    discount = min(drinks, plates) * MEAL_DEAL
    return Bill(subtotal, discount, percent_of(subtotal - discount, TAX_PERCENT))


def percent_of(cents: int, percent: int) -> int:
    """Half a cent rounds up."""
    return (cents * percent + 50) // 100
