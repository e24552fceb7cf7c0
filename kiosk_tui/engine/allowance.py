"""`--max-budget-usd`: one limit on everything that a run of Kiosk spends."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from kiosk_tui.context import prices
from kiosk_tui.context.bill import Bill, Charge
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Spend

SHORTEST_ANSWER = 500  # tokens


class OverBudget(KioskError):
    pass


class Allowance:
    def __init__(self, dollars: float | None) -> None:
        self._dollars = dollars
        self._bill = Bill()
        self._promised: dict[
            asyncio.Future[None], float
        ] = {}  # the most that each request under way can cost

    def charge(self, spend: Spend) -> None:
        if self._dollars is not None:
            self._bill.add(Charge.of(spend))

    @contextlib.asynccontextmanager
    async def output_tokens(
        self, model: str, fast: bool, next_prompt: Callable[[], Tokens], wanted: int
    ) -> AsyncIterator[int]:
        """How many a request may ask for without passing the limit. Their price is set aside for the block."""
        if self._dollars is None:
            yield wanted
            return
        prompt = next_prompt()
        base = await asyncio.to_thread(prices.cost, model, prompt, fast)
        whole = prices.cost(model, prompt._replace(output=wanted), fast)
        while (
            self._promised
            and (self._bill.cost or 0) + sum(self._promised.values(), whole or 0) > self._dollars
        ):
            await asyncio.wait(self._promised, return_when=asyncio.FIRST_COMPLETED)
        if base is None or whole is None or self._bill.cost is None:
            raise KioskError(
                f"The price of {model} is unknown, so --max-budget-usd cannot hold. Leave it out."
            )
        affordable = int(wanted * (self._dollars - self._bill.cost - base) / (whole - base))
        if affordable < min(wanted, SHORTEST_ANSWER):
            spent = prices.dollars(self._bill.cost)
            raise OverBudget(
                f"Stopped at {spent}: another request could pass --max-budget-usd {self._dollars:g}."
            )
        self._promised[over := asyncio.get_running_loop().create_future()] = whole
        try:
            yield min(wanted, affordable)
        finally:
            del self._promised[over]
            over.set_result(None)
