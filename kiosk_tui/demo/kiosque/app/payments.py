"""Taking money from cards, and giving it back."""

from dataclasses import dataclass
from itertools import count

from app.errors import CardDeclined, KiosqueError

MAX_CARDS = 6


@dataclass(frozen=True)
class Charge:
    reference: int
    last_four: str
    amount: int


class Terminal:
    """A simulated card terminal. It declines any card that ends in 0000."""

    def __init__(self) -> None:
        self.takings = 0
        self._references = count(1)

    def charge(self, card: str, amount: int) -> Charge:
        if card.endswith("0000"):
            raise CardDeclined(f"The card ending in {card[-4:]} was declined.")
        self.takings += amount
        return Charge(next(self._references), card[-4:], amount)

    def refund(self, charge: Charge) -> None:
        self.takings -= charge.amount


def split_evenly(total: int, ways: int) -> list[int]:
    """One share for each card, as equal as whole cents allow."""
    share = total // ways
    return [share] * ways


def take_payment(terminal: Terminal, total: int, cards: list[str]) -> list[Charge]:
    """Charges every card its share, or none of them."""
    check_cards(cards)
    charges: list[Charge] = []
    try:
        for position, share in enumerate(split_evenly(total, len(cards))):
            charges.append(terminal.charge(cards[position], share))
    except CardDeclined:
        refund_all(terminal, charges)
        raise
    return charges


def refund_all(terminal: Terminal, charges: list[Charge]) -> None:
    for charge in charges:
        terminal.refund(charge)


def check_cards(cards: list[str]) -> None:
    if not isinstance(cards, list) or not 1 <= len(cards) <= MAX_CARDS:
        raise KiosqueError(f"Pay with 1 to {MAX_CARDS} cards.")
    if not all(isinstance(card, str) and card.isdigit() for card in cards):
        raise KiosqueError("A card number holds only digits.")
