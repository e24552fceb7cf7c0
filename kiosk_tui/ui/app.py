"""The Textual application. It draws its frame and takes keys before the engine is even imported."""

import asyncio
import gc
import importlib
import os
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
from kiosk_tui.ui.view import LinesView

if TYPE_CHECKING:
    from kiosk_tui.contracts.events import Event
    from kiosk_tui.ui.host import ScreenHost

VAST = 200  # columns: more than the transcript can use
_SAVE_TITLE = "\x1b[22;0t"
_RESTORE_TITLE = "\x1b]2;\a\x1b[23;0t"  # a terminal that saved none is left with its default


class KioskApp(App[None], inherit_bindings=False):
    CSS_PATH = STYLES / "kiosk.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (WIDE, "wide"), (VAST, "vast")]  # noqa: RUF012
    AUTO_FOCUS = "Draft"

    def __init__(self, options: Options) -> None:
        super().__init__(driver_class=Driver, ansi_color=bool(os.environ.get("NO_COLOR")) or None)
        self.host: ScreenHost | None = None
        self.failure: KioskError | None = None  # that kept Kiosk from starting
        palette = Palette(chosen_theme(options.root))
        self.register_theme(palette.theme)
        self.theme = palette.theme.name
        self._options = options
        self._frame = Frame(palette, options, self.exit)
        self._caption = "Kiosk"
        self._holds_terminal = self._reports_focus = False

    @property
    def watched(self) -> bool:
        """The terminal has said that it has the focus."""
        return self._reports_focus and self.app_focus

    def entitle(self, caption: str) -> None:
        if caption != self._caption:
            self._caption = caption
            self.send_escape(f"\x1b]2;{caption}\a")

    def send_escape(self, sequence: str) -> None:
        if self._holds_terminal and self._driver:
            self._driver.write(sequence)

    def compose(self) -> ComposeResult:
        return self._frame.compose()

    def on_mount(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.exit, None, 128 + number)
        # Frames are drawn from the loop's own timers, whose faults would otherwise only be logged.
        asyncio.get_running_loop().set_exception_handler(self._loop_failed)
        self.app_suspend_signal.subscribe(self, lambda _: self._release_title(), immediate=True)
        self.app_resume_signal.subscribe(self, lambda _: self._take_title(), immediate=True)
        self.app_resume_signal.subscribe(self, lambda _: self.screen.refresh())  # it comes back blank
        self._take_title()
        self.call_after_refresh(lambda: self.run_worker(self._start()))

    def on_unmount(self) -> None:
        self._release_title()
        if self.host:
            self.host.panes.paused = True

    def on_app_focus(self) -> None:
        self._reports_focus = True

    on_app_blur = on_app_focus

    def _watch_app_focus(self, focus: bool) -> None:
        """Textual would restyle the screen, and unfocus the draft, so that a dropped file's path was lost."""

    def _take_title(self) -> None:
        if not self._holds_terminal:
            self._holds_terminal = True
            self.send_escape(f"{_SAVE_TITLE}\x1b]2;{self._caption}\a")

    def _release_title(self) -> None:
        self.send_escape(_RESTORE_TITLE)
        self._holds_terminal = False

    async def _surround(self, host: "ScreenHost") -> None:
        from kiosk_tui.ui.beacon import Beacon
        from kiosk_tui.ui.status_line import StatusLine

        await self.mount(line := StatusLine(self._frame.palette, host.workbench))
        host.panes.listeners += [line.receive, Beacon(self, host.workbench).receive, self._follow_theme]

    def _follow_theme(self, event: "Event") -> None:
        palette = self._frame.palette
        if self.host and (name := self.host.workbench.settings.values.get("theme") or "dark") != palette.name:
            palette.load(name)
            self.register_theme(palette.theme)
            self.theme = palette.theme.name
            self.call_next(self._repaint)

    def _repaint(self) -> None:
        for view in (view for screen in self.screen_stack for view in screen.query(LinesView)):
            view.redraw()
            view.refresh()

    async def _start(self) -> None:
        # Textual makes tasks start inside `create_task`, before the engine has stored them.
        asyncio.get_running_loop().set_task_factory(None)
        interval = sys.getswitchinterval()
        sys.setswitchinterval(0.0005)  # or a thread that imports keeps each key waiting for its turns
        try:
            module = await asyncio.to_thread(importlib.import_module, "kiosk_tui.ui.host")
            self.host = host = module.ScreenHost(self, self._frame, self._options)
            await self._surround(host)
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
