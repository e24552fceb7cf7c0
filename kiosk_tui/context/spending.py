"""What all stored conversations have cost lately, and on what."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from kiosk_tui.context import prices
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.records import Reply, Spend
from kiosk_tui.contracts.text import Json
from kiosk_tui.store.history import stored_conversations


@dataclass
class Spending:
    """A skill, plugin or server bears its share of each prompt that its text was in."""

    cost: float = 0
    unpriced: int = 0
    by_origin: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, spend: Json) -> None:
        tokens, fast = Tokens.of(spend["usage"]), spend["usage"].get("speed") == "fast"
        if (rest := prices.cost(spend["model"], tokens, fast)) is None:
            self.unpriced += 1
            return
        self.cost += rest
        prompt_cost = prices.cost(spend["model"], tokens._replace(output=0), fast) or 0
        for origin, held in spend["origins"].items():
            share = prompt_cost * min(1, held / (tokens.prompt or 1))
            self._put_down(origin, share)
            rest -= share
        self._put_down("conversation" if spend["purpose"] == "main" else spend["purpose"], rest)

    def _put_down(self, origin: str, cost: float) -> None:
        """What a plugin brought is listed under the plugin as well."""
        self.by_origin[origin] += cost
        if plugin := re.match(r"(?:skill |subagent |MCP server plugin:)([^:/]+):", origin):
            self.by_origin[f"plugin {plugin[1]}"] += cost


def spending_since(moment: float) -> Spending:
    spending, counted = Spending(), set()
    for stored in stored_conversations(None):
        for spend in stored.lines(Reply, Spend) if stored.modified >= moment else ():
            if spend["at"] >= moment and (key := (spend["at"], spend["n"])) not in counted:  # copies repeat
                counted.add(key)
                spending.add(spend)
    return spending
