"""Orders in SQLite, one JSON document each."""

import json
import sqlite3
from dataclasses import asdict

from app.errors import NotFound
from app.model import Order
from app.payments import Charge
from app.pricing import Bill


class OrderStore:
    def __init__(self, path: str) -> None:
        self._db = sqlite3.connect(path)
        self._db.execute("CREATE TABLE IF NOT EXISTS orders (number INTEGER PRIMARY KEY, document TEXT)")

    def next_number(self) -> int:
        return self._db.execute("SELECT COALESCE(MAX(number), 0) + 1 FROM orders").fetchone()[0]

    def save(self, order: Order) -> Order:
        with self._db:
            self._db.execute("REPLACE INTO orders VALUES (?, ?)", (order.number, json.dumps(asdict(order))))
        return order

    def load(self, number: int) -> Order:
        row = self._db.execute("SELECT document FROM orders WHERE number = ?", (number,)).fetchone()
        if row is None:
            raise NotFound(f"There is no order {number}.")
        fields = json.loads(row[0])
        fields["bill"] = Bill(**fields["bill"])
        fields["charges"] = [Charge(**charge) for charge in fields["charges"]]
        return Order(**fields)

    def close(self) -> None:
        self._db.close()
