"""What is on the screen from the first moment: the draft, the keys, and the outline of the panes."""

from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.widget import Widget

from kiosk_tui.engine.options import Options
from kiosk_tui.ui.draft import Draft, joined
from kiosk_tui.ui.draw.lines import PLAIN, Line, box, fit, pad
from kiosk_tui.ui.footer import Footer
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

WIDE, SIDE = 100, 38  # columns: of a screen with room for the context pane, and of that pane


class Frame:
    def __init__(self, palette: Palette, options: Options, leave: Callable[[], None]) -> None:
        self.palette = palette
        self._asking = False
        self.early: list[str] = []  # sent before there was anything to send it to
        self.draft = Draft(self._intercept, options.root, palette)
        self.draft.offer(options.demo_prompts)
        self.hints = Footer(palette)
        self._leave = leave
        self._outline = _Outline(palette, options.root.name)

    def compose(self) -> ComposeResult:
        palette = self.palette
        chevron = LinesView(
            palette, "chevron", lambda width: pad([(" ❯", palette.accent)], width, palette.on_surface)
        )
        yield self._outline
        yield Container(chevron, self.draft, id="entry")
        yield self.hints

    def show_state(self, asking: bool) -> None:
        if asking != self._asking:
            self.draft.offer(self.draft.offered, shown=not asking)
        self._asking = asking

    async def fill(self, panes: list[Widget]) -> None:
        """Put the real panes in the outline's place."""
        with self._outline.app.batch_update():
            self._outline.display = False
            await self._outline.screen.mount(*panes, after=self._outline)

    def _intercept(self, event: events.Key | events.Paste) -> bool:
        key = event.key if isinstance(event, events.Key) else ""
        if key == "enter" and self.draft.text.strip():
            self.early.append(self.draft.take())
            self.draft.remember(self.early[-1])
        elif key == "ctrl+c":
            self.draft.typed.keep_unsent(joined(*self.early, self.draft.message))
            self._leave()
        return key in ("enter", "ctrl+c")


def title(palette: Palette, place: str) -> Line:
    return [(" kiosk  ", palette.bold + palette.accent), (place, PLAIN)]


class _Outline(LinesView):
    def __init__(self, palette: Palette, place: str) -> None:
        super().__init__(palette, "outline")
        self._place = place

    def draw(self, width: int, height: int) -> list[Line]:
        palette = self.palette
        pane = box([("Context", palette.bold)], [[]] * (height - 5), [], SIDE - 1, palette.faint) * (
            width >= WIDE
        )
        return [
            fit(title(palette, self._place), width),
            [],
            *([(" " * (width - SIDE), PLAIN), *row] for row in pane),
        ]
