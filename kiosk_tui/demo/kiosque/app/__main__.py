"""Opens the kiosk for the day."""

from wsgiref.simple_server import make_server

from app.api import Api
from app.inventory import OPENING_STOCK, Inventory
from app.kitchen import Kitchen
from app.orders import Counter
from app.payments import Terminal
from app.storage import OrderStore

counter = Counter(OrderStore("kiosque.db"), Inventory(OPENING_STOCK), Terminal(), Kitchen())
with make_server("127.0.0.1", 8000, Api(counter)) as server:
    print("Kiosque is open at http://127.0.0.1:8000")
    server.serve_forever()
