"""Opening the full screen, and leaving it."""

import asyncio
import contextlib

from kiosk_tui.engine.options import Options
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.ui.app import KioskApp


def run_screen(options: Options) -> int | None:
    """The exit status, or None if the user asked for the demo."""
    return asyncio.run(_run(options))


async def _run(options: Options) -> int | None:
    workbench = Workbench(options, attended=True)
    app = KioskApp(workbench)
    try:
        await app.run_async()
        if app.host.failure:
            raise app.host.failure
        if (
            workbench.is_open
            and (journal := workbench.conversation.journal).stored
            and not options.demo_prompts
        ):
            with contextlib.suppress(OSError):  # the terminal may be gone
                print(f"Resume this conversation with: kiosk -r {journal.id[:8]}", flush=True)
    finally:
        app.host.panes.paused = True
        await workbench.close()
    return None if app.host.wants_demo else app.return_code or 0
