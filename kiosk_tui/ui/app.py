"""The Textual application. It draws its frame and takes keys before the engine is even imported."""

import asyncio
import gc
import importlib
import signal
import sys
import traceback
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import App, ComposeResult

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import visible
from kiosk_tui.engine.options import Options
from kiosk_tui.ui.driver import Driver
from kiosk_tui.ui.frame import WIDE, Frame
from kiosk_tui.ui.theme import STYLES, Palette, chosen_theme

if TYPE_CHECKING:
    from kiosk_tui.ui.host import ScreenHost


class KioskApp(App[None], inherit_bindings=False):
    CSS_PATH = STYLES / "kiosk.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (WIDE, "wide")]  # noqa: RUF012
    AUTO_FOCUS = "Draft"

    def __init__(self, options: Options) -> None:
        super().__init__(driver_class=Driver)
        self.host: ScreenHost | None = None
        self.failure: KioskError | None = None  # that kept Kiosk from starting
        palette = Palette(chosen_theme(options.root))
        self.register_theme(palette.theme)
        self.theme = palette.theme.name
        self._options = options
        self._frame = Frame(palette, options, self.exit)

    def compose(self) -> ComposeResult:
        return self._frame.compose()

    def on_mount(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.exit, None, 128 + number)
        # Frames are drawn from the loop's own timers, whose faults would otherwise only be logged.
        asyncio.get_running_loop().set_exception_handler(self._loop_failed)
        self.call_after_refresh(lambda: self.run_worker(self._start()))

    def on_unmount(self) -> None:
        if self.host:
            self.host.panes.paused = True

    async def _start(self) -> None:
        interval = sys.getswitchinterval()
        sys.setswitchinterval(0.0005)  # or a thread that imports keeps each key waiting for its turns
        try:
            module = await asyncio.to_thread(importlib.import_module, "kiosk_tui.ui.host")
            self.host = host = module.ScreenHost(self, self._frame, self._options)
            await host.start()
        except KioskError as error:
            self.failure = error
            self.exit(return_code=1)
        finally:
            sys.setswitchinterval(interval)
            gc.freeze()
            gc.enable()

    def _loop_failed(self, loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
        if isinstance(error := context.get("exception"), Exception) and "handle" in context:
            self.call_next(self._raise, error)

    def _raise(self, error: Exception) -> None:
        raise error

    def _fatal_error(self) -> None:
        """Textual's own report prints every local variable, which could include the API key."""
        self.panic(Text(visible(f"{traceback.format_exc()}Kiosk hit a fault of its own, shown above.")))
