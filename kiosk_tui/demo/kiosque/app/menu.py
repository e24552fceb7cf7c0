"""What the kiosk sells, and what goes into it."""

from dataclasses import dataclass

from app.errors import KiosqueError, NotFound

MAX_QUANTITY = 20


@dataclass(frozen=True)
class Dish:
    name: str
    price: int
    is_drink: bool
    minutes: int
    recipe: dict[str, int]


MENU = {
    "galette": Dish("Galette complète", 850, False, 4, {"buckwheat": 1, "egg": 1, "ham": 1, "cheese": 1}),
    "forest": Dish("Galette forestière", 790, False, 4, {"buckwheat": 1, "mushrooms": 1, "cheese": 1}),
    "lemon": Dish("Lemon crêpe", 450, False, 2, {"batter": 1, "lemon": 1}),
    "caramel": Dish("Salted caramel crêpe", 520, False, 2, {"batter": 1, "caramel": 1}),
    "coffee": Dish("Coffee", 220, True, 1, {"coffee": 1}),
    "juice": Dish("Apple juice", 350, True, 0, {"juice": 1}),
}


def look_up(items: dict[str, int]) -> list[tuple[Dish, int]]:
    """The dish and the quantity for each item of an order."""
    if not isinstance(items, dict) or not items:
        raise KiosqueError("Choose at least one item.")
    for code, quantity in items.items():
        if code not in MENU:
            raise NotFound(f"There is no {code} on the menu.")
        if not isinstance(quantity, int) or not 1 <= quantity <= MAX_QUANTITY:
            raise KiosqueError(f"Choose between 1 and {MAX_QUANTITY} of each item.")
    return [(MENU[code], quantity) for code, quantity in items.items()]
