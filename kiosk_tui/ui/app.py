"""The Textual application: a frame for the panes."""

import asyncio
import signal
import traceback

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult

from kiosk_tui.contracts.text import visible
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.project.settings import read_theme
from kiosk_tui.ui.driver import Driver
from kiosk_tui.ui.host import ScreenHost
from kiosk_tui.ui.theme import STYLES, Palette


class KioskApp(App[None], inherit_bindings=False):
    CSS_PATH = STYLES / "kiosk.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (100, "wide")]  # noqa: RUF012
    AUTO_FOCUS = "Draft"

    def __init__(self, workbench: Workbench) -> None:
        self._stored = workbench.requested()
        super().__init__(driver_class=Driver)
        palette = Palette(read_theme(workbench.options.root))
        self.register_theme(palette.theme)
        self.theme = palette.theme.name
        self.host = ScreenHost(self, workbench, palette)

    def compose(self) -> ComposeResult:
        return self.host.panes.compose()

    def on_mount(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.exit, None, 128 + number)
        # Frames are drawn from the loop's own timers, whose faults would otherwise only be logged.
        asyncio.get_running_loop().set_exception_handler(self._loop_failed)
        self.call_after_refresh(lambda: self.run_worker(self.host.start(self._stored)))

    def on_resize(self, event: events.Resize) -> None:
        if self.host.panes.approval.waiting:
            self.call_after_refresh(self.host.panes.approval.fit_height)

    def on_unmount(self) -> None:
        self.host.panes.paused = True

    def _loop_failed(self, loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
        if isinstance(error := context.get("exception"), Exception) and "handle" in context:
            self.call_next(self._raise, error)

    def _raise(self, error: Exception) -> None:
        raise error

    def _fatal_error(self) -> None:
        """Textual's own report prints every local variable, which could include the API key."""
        self.panic(Text(visible(f"{traceback.format_exc()}Kiosk hit a fault of its own, shown above.")))
