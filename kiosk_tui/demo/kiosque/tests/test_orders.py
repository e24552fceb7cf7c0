from app.errors import CardDeclined, OutOfStock, WrongStatus
from app.inventory import OPENING_STOCK

from tests.support import CARD, DECLINED_CARD, CounterTest


class OrderTest(CounterTest):
    def test_placing_reserves_the_ingredients(self):
        self.counter.place({"galette": 2, "forest": 1})
        self.assertEqual(self.counter.inventory.stock["cheese"], OPENING_STOCK["cheese"] - 3)

    def test_an_order_that_cannot_be_made_reserves_nothing(self):
        self.counter.place({"forest": 20})
        with self.assertRaisesRegex(OutOfStock, "mushrooms"):
            self.counter.place({"coffee": 1, "forest": 1})
        self.assertEqual(self.counter.inventory.stock["coffee"], OPENING_STOCK["coffee"])

    def test_the_wait_includes_earlier_orders(self):
        numbers = [self.counter.place({"galette": 2}).number for _ in range(2)]
        self.assertEqual([self.counter.pay(number, [CARD]).wait_minutes for number in numbers], [4, 8])

    def test_a_declined_order_can_be_paid_again(self):
        number = self.counter.place({"lemon": 1}).number
        with self.assertRaises(CardDeclined):
            self.counter.pay(number, [DECLINED_CARD])
        self.assertEqual(self.counter.kitchen.tickets, [])
        self.assertEqual(self.counter.pay(number, [CARD]).status, "paid")

    def test_an_order_is_never_charged_twice(self):
        order = self.counter.pay(self.counter.place({"lemon": 1}).number, [CARD])
        with self.assertRaises(WrongStatus):
            self.counter.pay(order.number, [CARD])
        self.assertEqual(self.counter.terminal.takings, order.bill.total)

    def test_cancelling_undoes_everything(self):
        order = self.counter.pay(self.counter.place({"caramel": 3}).number, [CARD])
        self.counter.cancel(order.number)
        self.assertEqual(self.counter.terminal.takings, 0)
        self.assertEqual(self.counter.kitchen.tickets, [])
        self.assertEqual(self.counter.inventory.stock, OPENING_STOCK)
