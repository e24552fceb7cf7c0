"""Running a workflow's script in Monty: a Python in a process of its own, with no files, shell or network."""

import asyncio
import importlib
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import ToolError

if TYPE_CHECKING:
    from pydantic_monty import OSPolicy, ResourceLimits

LIMITS: "ResourceLimits" = {
    "max_feed_duration_secs": 60,  # its own computing; waiting for agents is free
    "max_total_sleep_secs": 3600,
    "max_memory": 256 * 2**20,
    "max_suspensions": 100_000,
}

# Values leave as text, so that turning them into text is under the script's limits too.
_PRELUDE = """
import asyncio, json
_type, _dumps = type, json.dumps  # a script may take these names

async def agent(prompt, *, label=None, type=None, model=None, schema=None, phase=None):
    call = dict(prompt=prompt, label=label, type=type, model=model, schema=schema, phase=phase)
    return await _agent(_dumps(call))

def phase(title):
    _phase(str(title)[:80])

log = print

async def _settle(job):
    job = job() if "function" in str(_type(job)) else job
    return await job if "coroutine" in str(_type(job)) else job

async def parallel(*jobs):
    is_list = len(jobs) == 1 and not any(kind in str(_type(jobs[0])) for kind in ("function", "coroutine"))
    return await asyncio.gather(*[_settle(job) for job in (jobs[0] if is_list else jobs)])

async def pipeline(items, *stages):
    async def carry(value):
        for stage in stages:
            value = None if value is None else await _settle(stage(value))
        return value
    return await parallel([carry(item) for item in items])

def _as_text(value):
    try:
        return value if isinstance(value, str) else _dumps(value, ensure_ascii=False)
    except (TypeError, ValueError):
        return repr(value)
"""


async def check_syntax(script: str) -> None:
    await run_script(f"return\n{script}", None, 0, {}, first_line=2)  # parses all of it and runs none


async def run_script(script: str, args: object, started: float, host: Json, first_line: int = 1) -> str:
    """The value of its last line. The clock and chance follow from `started`, so a second run asks the same."""
    await asyncio.to_thread(importlib.import_module, "pydantic_monty")
    from pydantic_monty import AsyncMonty, MontyError, MontyRuntimeError, MontySyntaxError

    world: OSPolicy = {"datetime": datetime.fromtimestamp(started, UTC), "random_start": {"seed": started}}
    try:
        async with AsyncMonty() as pool, pool.checkout(limits=LIMITS, os_policy=world) as session:
            feed = partial(session.feed_run, external_lookup=host, print_callback=host.get("_print"))
            await feed(_PRELUDE)
            value = await feed(script, inputs={"args": args})
            return str(await feed("_as_text(value)", inputs={"value": value}))
    except MontyError as error:
        frames = error.traceback() if isinstance(error, MontyRuntimeError | MontySyntaxError) else []
        lines = [at.line + 1 - first_line for at in frames if at.filename == "<python-input-1>"]
        place = f" at line {lines[-1]}" if lines else ""
        raise ToolError(f"The script failed{place}: {str(error)[:2000]}") from None
