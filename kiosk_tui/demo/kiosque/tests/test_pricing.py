import unittest

from app.menu import look_up
from app.pricing import Bill, percent_of, price


class PricingTest(unittest.TestCase):
    def test_tax_is_added(self):
        self.assertEqual(price(look_up({"galette": 2})).total, 1870)

    def test_the_meal_deal_needs_a_plate_for_each_drink(self):
        bill = price(look_up({"galette": 1, "coffee": 2}))
        self.assertEqual(bill, Bill(subtotal=1290, discount=100, tax=119))

    def test_half_a_cent_rounds_up(self):
        self.assertEqual([percent_of(cents, 10) for cents in (24, 25)], [2, 3])
