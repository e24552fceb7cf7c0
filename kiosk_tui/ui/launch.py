"""Opening the full screen, and leaving it."""

import asyncio
import contextlib

from kiosk_tui.engine.options import Options
from kiosk_tui.ui.app import KioskApp


def run_screen(options: Options) -> int | None:
    """The exit status, or None if the user asked for the demo."""
    return asyncio.run(_run(options))


async def _run(options: Options) -> int | None:
    app = KioskApp(options)
    try:
        await app.run_async()
        if app.failure:
            raise app.failure
        if app.host and (command := app.host.way_back()):
            with contextlib.suppress(OSError):  # the terminal may be gone
                print(f"Resume this conversation with: {command}", flush=True)
    finally:
        if app.host:
            app.host.keep_unsent()
            if unsaved := app.host.panes.draft.typed.unsaved:
                with contextlib.suppress(OSError):
                    print(f"This unsent message could not be saved:\n{unsaved}", flush=True)
            await app.host.workbench.close()
    return None if app.host and app.host.wants_demo else app.return_code or 0
