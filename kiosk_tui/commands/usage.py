"""What has been spent, and how the cache has done."""

import asyncio
import time

from kiosk_tui.commands.registry import Host, columns, command
from kiosk_tui.context.ledger import Ledger
from kiosk_tui.context.prices import dollars
from kiosk_tui.context.spending import spending_since
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import count, thousands

BILLING = "https://platform.claude.com/settings/billing"
FLAGGED_SHARE = 0.1
_FIGURES = ("input", "output", "cache read", "cache write", "cost")
_PERIODS = {"d": ("24 hours", 86_400), "w": ("7 days", 7 * 86_400)}


@command("usage", "cost", "stats", hint="[d | w]")
async def usage(host: Host, argument: str) -> None:
    """Show tokens, cost and the cache, and what the last day or week went on."""
    period: str | None = argument.lower()[:1] or "d"
    if period not in _PERIODS:
        raise KioskError("Use /usage d for the last 24 hours, or /usage w for the last 7 days.")
    ledger = host.workbench.conversation.ledger
    await ledger.load_prices()
    while period:
        text = f"{_conversation(ledger)}\n\n{await asyncio.to_thread(_period, *_PERIODS[period])}"
        period = await host.report("Usage", text, {key: name for key, (name, _) in _PERIODS.items()})


@command("usage-credits")
async def usage_credits(host: Host, argument: str) -> None:
    """Open the Console's billing page."""
    host.show("Billing", BILLING)
    await host.browse(BILLING)


def countdown(ledger: Ledger) -> str:
    minutes, seconds = divmod(int(ledger.warm_for), 60)
    return f"warm {minutes}:{seconds:02}" if ledger.warm_for else "cold"


def _conversation(ledger: Ledger) -> str:
    bill = ledger.bill
    rows: list[tuple[str, ...]] = [("This conversation", *_FIGURES)]
    for name, account in bill.accounts.items():
        tokens = account.tokens
        figures = map(thousands, (tokens.input, tokens.output, tokens.read, tokens.written))
        rows.append((f"  {name.removeprefix('claude-')}", *figures, dollars(account.cost)))
    misses = count(len(ledger.misses), "miss", "misses")
    cache = f"{ledger.hit_rate:.0%} from cache (last request {ledger.last_hit_rate:.0%}) · {misses} · {countdown(ledger)}"
    facts = [
        ("Estimated cost", f"{dollars(bill.cost)} for {count(bill.requests, 'request')}"),
        ("API time", f"{bill.seconds:.1f} s"),
        ("Prompt cache (main)", cache),
    ]
    for miss in ledger.misses[-1:]:
        facts.append(("Last miss", f"{thousands(miss.tokens)} tokens, because {miss.cause}"))
    return f"{columns(rows, range(1, 6))}\n\n{columns(facts)}"


def _period(name: str, seconds: int) -> str:
    spending = spending_since(time.time() - seconds)
    unpriced = f", and {count(spending.unpriced, 'request')} of unknown price" if spending.unpriced else ""
    rows = []
    for what, cost in sorted(spending.by_origin.items(), key=lambda each: -each[1])[:12]:
        share = cost / (spending.cost or 1)
        flag = "▲ over 10%" if share > FLAGGED_SHARE and what != "conversation" else ""
        rows.append((f"  {what}", dollars(cost), f"{share:.0%}", flag))
    return f"Last {name}, all projects: {dollars(spending.cost)}{unpriced}\n{columns(rows, [1, 2])}".strip()
