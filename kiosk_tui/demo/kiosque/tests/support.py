import unittest

from app.inventory import OPENING_STOCK, Inventory
from app.kitchen import Kitchen
from app.orders import Counter
from app.payments import Terminal
from app.storage import OrderStore

CARD = "4242424242424242"
DECLINED_CARD = "4000000000000000"


class CounterTest(unittest.TestCase):
    """Each test has a freshly opened kiosk."""

    def setUp(self):
        self.counter = Counter(OrderStore(":memory:"), Inventory(OPENING_STOCK), Terminal(), Kitchen())
        self.addCleanup(self.counter.store.close)
