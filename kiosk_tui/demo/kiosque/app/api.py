"""The HTTP interface, as a WSGI application."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from http import HTTPStatus

from app import receipts
from app.errors import KiosqueError, NotFound
from app.menu import MENU
from app.model import Order
from app.orders import Counter


class Api:
    def __init__(self, counter: Counter) -> None:
        self.counter = counter
        self.routes = {
            "GET /menu": lambda body: self.menu(),
            "GET /kitchen": lambda body: [asdict(ticket) for ticket in counter.kitchen.tickets],
            "POST /orders": lambda body: counter.place(body.get("items")),
            r"GET /orders/(\d+)": lambda body, number: counter.store.load(number),
            r"GET /orders/(\d+)/receipt": lambda body, number: receipts.render(counter.store.load(number)),
            r"POST /orders/(\d+)/pay": lambda body, number: counter.pay(number, body.get("cards")),
            r"POST /orders/(\d+)/ready": lambda body, number: counter.mark_ready(number),
            r"POST /orders/(\d+)/collect": lambda body, number: counter.collect(number),
            r"POST /orders/(\d+)/cancel": lambda body, number: counter.cancel(number),
        }

    def __call__(self, environ: dict, start_response: Callable) -> list[bytes]:
        try:
            request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}"
            status, answer = HTTPStatus.OK, self.dispatch(request, read_body(environ))
        except KiosqueError as error:
            status, answer = error.status, {"error": str(error)}
        if isinstance(answer, Order):
            answer = asdict(answer) | {"total": answer.bill.total}
        start_response(f"{status.value} {status.phrase}", [("Content-Type", "application/json")])
        return [json.dumps(answer).encode()]

    def dispatch(self, request: str, body: dict) -> object:
        for pattern, handler in self.routes.items():
            if match := re.fullmatch(pattern, request):
                return handler(body, *map(int, match.groups()))
        raise NotFound(f"There is nothing at {request}.")

    def menu(self) -> dict:
        return {
            code: {"name": dish.name, "price": dish.price}
            for code, dish in MENU.items()
            if self.counter.inventory.can_make(dish)
        }


def read_body(environ: dict) -> dict:
    try:
        body = json.loads(environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0)) or "{}")
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise KiosqueError("The body must be a JSON object.")
    return body
