import contextlib
import time

import pytest
from textual import events

from kiosk_tui.engine.options import Options
from kiosk_tui.ui.app import KioskApp
from tests.harness import until


class Screen:
    """The real app on Textual's headless driver."""

    def __init__(self, app, pilot):
        self.app, self.pilot, self.panes, self.workbench = app, pilot, app.host.panes, app.host.workbench

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    def press(self, *keys):
        """A burst, with no pause between the keys."""
        names = {" ": "space", "?": "question_mark", "/": "slash"}
        for key in keys:
            self.app.post_message(events.Key(names.get(key, key), key if len(key) == 1 else None))

    def paste(self, text):
        self.app.post_message(events.Paste(text))

    async def see(self, text):
        try:
            await until(lambda: text in self.text)
        except AssertionError:
            pytest.fail(f"never saw {text!r} in:\n{self.text}")

    async def lose(self, text):
        await until(lambda: text not in self.text)

    async def say(self, text, then):
        self.press(*text, "enter")
        await self.see(then)

    async def click(self, text):
        await self.see(text)
        y, line = next((y, line) for y, line in enumerate(self.text.split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text), y))

    async def idle(self):
        await until(lambda: not self.workbench.session.busy)
        await self.lose("esc stop")

    async def hands_off(self):
        """Long enough for a prompt's own rule of 0.3 s without a key."""
        end = time.monotonic() + 0.35
        await until(lambda: time.monotonic() > end)


@pytest.fixture
def screen(root):
    @contextlib.asynccontextmanager
    async def start(size=(120, 36), **options):
        app = KioskApp(Options(root=root, **options))
        try:
            async with app.run_test(size=size) as pilot:
                await until(lambda: app.host and (not app.host.panes.paused or len(app.screen_stack) > 1))
                yield Screen(app, pilot)
        finally:
            await app.host.workbench.close()

    return start
