import unittest

from app.errors import CardDeclined, KiosqueError
from app.payments import Terminal, take_payment

from tests.support import CARD, DECLINED_CARD


class PaymentTest(unittest.TestCase):
    def setUp(self):
        self.terminal = Terminal()

    def amounts(self, total, cards):
        return [charge.amount for charge in take_payment(self.terminal, total, cards)]

    def test_one_card_pays_the_whole_bill(self):
        self.assertEqual(self.amounts(1067, [CARD]), [1067])

    def test_two_cards_pay_half_each(self):
        self.assertEqual(self.amounts(1870, [CARD, CARD]), [935, 935])

    def test_a_split_bill_is_paid_in_full(self):
        amounts = self.amounts(1067, [CARD, CARD, CARD])
        self.assertEqual(sum(amounts), 1067)
        self.assertLessEqual(max(amounts) - min(amounts), 1)

    def test_a_declined_card_refunds_the_others(self):
        with self.assertRaises(CardDeclined):
            self.amounts(1870, [CARD, DECLINED_CARD])
        self.assertEqual(self.terminal.takings, 0)

    def test_only_four_digits_are_kept(self):
        [charge] = take_payment(self.terminal, 220, [CARD])
        self.assertEqual(charge.last_four, "4242")

    def test_a_card_is_required(self):
        with self.assertRaisesRegex(KiosqueError, "1 to 6 cards"):
            self.amounts(220, [])
