"""Blocking work that Esc must not leave half done."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def finish(work: Callable[..., T], *arguments: object) -> T:
    """Run it in a thread, and wait for its result even if cancelled."""
    future = asyncio.get_running_loop().run_in_executor(None, work, *arguments)
    while not future.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([future])
    return future.result()
