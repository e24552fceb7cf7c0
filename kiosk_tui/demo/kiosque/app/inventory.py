"""The portions of each ingredient that are left today."""

from collections import Counter

from app.errors import OutOfStock
from app.menu import Dish

OPENING_STOCK = {
    "batter": 80,
    "buckwheat": 60,
    "caramel": 30,
    "cheese": 50,
    "coffee": 120,
    "egg": 36,
    "ham": 30,
    "juice": 24,
    "lemon": 40,
    "mushrooms": 20,
}


class Inventory:
    def __init__(self, stock: dict[str, int]) -> None:
        self.stock = Counter(stock)

    def can_make(self, dish: Dish) -> bool:
        return not Counter(dish.recipe) - self.stock

    def reserve(self, lines: list[tuple[Dish, int]]) -> None:
        """Takes all that an order needs, or nothing."""
        needed = ingredients(lines)
        if missing := needed - self.stock:
            raise OutOfStock(f"Sorry, we have run out of {', '.join(sorted(missing))}.")
        self.stock -= needed

    def release(self, lines: list[tuple[Dish, int]]) -> None:
        self.stock += ingredients(lines)


def ingredients(lines: list[tuple[Dish, int]]) -> Counter[str]:
    needed: Counter[str] = Counter()
    for dish, quantity in lines:
        needed.update({name: portions * quantity for name, portions in dish.recipe.items()})
    return needed
