"""Keeping the window within its budget, by the mildest lever that will do."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

from kiosk_tui.context import clearing
from kiosk_tui.context.items import estimate
from kiosk_tui.context.repairs import without_oldest_media
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Rebuild
from kiosk_tui.contracts.text import count, thousands
from kiosk_tui.engine.allowance import OverBudget
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.compaction import Compactor
from kiosk_tui.model.discovery import discover
from kiosk_tui.model.failures import RequestFailed

DEFAULT_BUDGET = 200_000
RESERVE = 20_000  # beyond the budget, to write the summary in
CLEARING_STARTS = 0.6  # of the budget
WORTH_CLEARING = 30_000  # tokens; a smaller batch would not repay its cache miss
MAX_OVERFLOWS = 2

Result = TypeVar("Result")


class Room:
    def __init__(self, asker: Asker, briefing: Briefing, compactor: Compactor) -> None:
        self.wanted: int | None = None  # the budget that the user has set
        self.directive: str | None = None  # the model has asked for a compaction
        self._asker = asker
        self._conversation = asker.conversation
        self._window = asker.conversation.window
        self._briefing = briefing
        self._compactor = compactor
        self._stuck = (0, 0)  # a size, and the budget, at which compaction failed or freed too little

    @property
    def budget(self) -> int:
        window = self._asker.model.window
        return min(self.wanted, window * 9 // 10) if self.wanted else min(DEFAULT_BUDGET, window * 4 // 5)

    @property
    def reserve(self) -> int:
        return min(RESERVE, self._asker.model.window - self.budget, self.budget // 4)

    async def find_window(self) -> None:
        """Ask the server once. Waiting for a refusal will not do: some drop what does not fit instead."""
        model, client = self._asker.model, self._asker.client
        if model.window_is_guess and client.base_url and not client.endpoint.cloud:
            with contextlib.suppress(KioskError):  # the request itself will report a server that is down
                found = await discover(client.base_url, model.id)
                if self._asker.model is model:
                    self._asker.model = model.holding(found.window or model.window)

    def check_fits(self, message: str) -> None:
        if (tokens := estimate(message)) > 1.5 * self._asker.model.window:  # the estimate can run high
            raise self._too_long(tokens)

    async def make(self) -> None:
        """Before each request."""
        await self.find_window()
        window, budget = self._window, self.budget
        if rebuild := without_oldest_media(window, self._asker.model.max_images):
            self._conversation.record(rebuild)
        if (directive := self.directive) is not None:
            self.directive = None
            return await self._try_compacting("the model asked for a compaction", directive)
        if window.used < max(CLEARING_STARTS * budget, 1.1 * window.undone_at) or self._is_stuck():
            return None
        if not self._clear():
            if window.used >= budget:
                await self._try_compacting("the window reached its budget")
            elif window.last_cleared and self._clearing_is_spent():
                await self._try_compacting("clearing results would have freed too little")
        elif window.used >= budget:
            await self._try_compacting("the window reached its budget")
        return None

    async def retrying(self, ask: Callable[[], Awaitable[Result]]) -> Result:
        """Make room and ask again when the server says that the prompt is too long."""
        overflows = 0
        while True:
            try:
                return await ask()
            except RequestFailed as failure:
                if failure.kind != "overflow":
                    raise
                self._learn(failure)
                self._withdraw_oversized(failure.prompt)
                overflows += 1
                if (
                    overflows > MAX_OVERFLOWS
                    or clearing.fixed_tokens(self._window) > self._asker.model.window
                ):
                    raise KioskError(f"{failure} {self._blame()}") from None
            try:
                await self.compact("the server refused the prompt as too long", tail=overflows == 1)
            except OverBudget:
                raise
            except KioskError as error:
                raise KioskError(f"The prompt is too long for the model. {error} {self._blame()}") from error

    async def compact(self, reason: str, directive: str = "", tail: bool = True) -> None:
        await self._compactor.compact(
            reason, directive, lambda: self.budget, self._learn, tail and not directive
        )
        self._stuck = (0, 0)

    async def summary(self, directive: str) -> str:
        """A handover note that replaces nothing by itself."""
        return await self._compactor.summarise(directive, self.budget, self._learn)

    def _learn(self, failure: RequestFailed) -> None:
        model = self._asker.model
        if failure.window and failure.window < model.window:
            self._asker.model = model.holding(failure.window)

    def _is_stuck(self) -> bool:
        """Another try waits until the window has grown well, or something else has changed."""
        size, budget = self._stuck
        return budget == self.budget and 0.9 * size <= self._window.used < size + budget // 4

    def _withdraw_oversized(self, counted: int | None) -> None:
        """A message that can never fit would make every later request fail too. `counted` is the whole prompt."""
        window = self._window
        unsent = [item for item in window.items if item.kind in ("prompt", "file") and not item.answered]
        # A compaction marks all that it carries as answered, even the message that caused it.
        unsent = unsent or [item for item in window.items if item.kind == "prompt" and not item.exact][-1:]
        size = sum(item.tokens for item in unsent)
        if counted and (estimated := sum(item.tokens for item in window if not item.exact)):
            size += size * max(0, counted - window.used) // estimated  # digits cost far more than estimated
        if size > self.budget // 2 and size + clearing.fixed_tokens(window) > 0.9 * self._asker.model.window:
            lines = {item.id: "[Taken out: it was too long to send]" for item in unsent}
            self._conversation.record(Rebuild(reason="a message was too long to send", replaced=lines))
            raise self._too_long(size)

    def _clear(self) -> bool:
        items = clearing.clearable(self._window, self.budget)
        if (freed := clearing.freed_by_clearing(items)) < WORTH_CLEARING:
            return False
        self._conversation.record(
            Rebuild(
                reason=f"{count(len(items), 'old result')} cleared, to free about {thousands(freed)}",
                replaced={item.id: clearing.cleared_line(item) for item in items},
                instructions=self._briefing.folded(),
            )
        )
        return True

    def _clearing_is_spent(self) -> bool:
        """Results are no longer what fills the window, so waiting for a larger batch is no use."""
        window = self._window
        results = sum(item.tokens for item in window.items if item.kind == "result" and not item.state)
        return window.used - results - clearing.fixed_tokens(window) > CLEARING_STARTS * self.budget / 3

    async def _try_compacting(self, reason: str, directive: str = "") -> None:
        """The turn goes on if this fails: the model's window is larger than the budget."""
        window, budget = self._window, self.budget
        unsent = sum(item.tokens for item in window.items if item.kind == "prompt" and not item.answered)
        try:
            if not directive and window.used - clearing.fixed_tokens(window) - unsent < budget // 4:
                raise KioskError(f"Compacting would free little. {self._blame()}")
            await self.compact(reason, directive)
        except OverBudget:
            raise
        except KioskError as error:
            self._conversation.tell(f"Not compacted, and nothing has changed. {error}", "warning")
        if window.used >= CLEARING_STARTS * budget:
            self._stuck = (window.used, budget)

    def _blame(self) -> str:
        largest = max(self._window, key=lambda item: item.tokens)
        can_grow = self._asker.model.is_claude or self.budget < self._asker.model.window * 4 // 5
        grow = "raise the budget with /autocompact" if can_grow else "give the server a larger window"
        return (
            f"The largest part is {largest.label} (id {largest.id}), at {thousands(largest.tokens)} of a budget of "
            f"{thousands(self.budget)}. Shorten it, drop it in /context, or {grow}."
        )

    def _too_long(self, tokens: int) -> KioskError:
        room = max(0, self._asker.model.window * 9 // 10 - clearing.fixed_tokens(self._window))
        sizes = f"about {thousands(tokens)} tokens, and the model has room for {thousands(room)}"
        return KioskError(f"That message is {sizes}. Save it as a file, and name the file instead.")
