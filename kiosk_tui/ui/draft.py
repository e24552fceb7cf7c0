"""The box that the user types in. It keeps the focus, and offers each key to the rest of the screen first."""

from collections.abc import Callable, Sequence

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widgets import TextArea

from kiosk_tui.contracts.text import strip_escapes, visible

MAX_ROWS = 10
MAX_PASTE = 500_000  # characters: about a whole budget of tokens
NEWLINE_KEYS = ("ctrl+j", "shift+enter", "alt+enter")

_ACTIONS = {
    key: binding.action
    for binding in Binding.make_bindings(TextArea.BINDINGS)
    for key in binding.key.split(",")
} | {"ctrl+underscore": "undo", "alt+b": "cursor_word_left", "alt+f": "cursor_word_right"}


class Draft(TextArea, inherit_bindings=False):
    def __init__(self, intercept: Callable[[events.Key | events.Paste], bool]) -> None:
        super().__init__(highlight_cursor_line=False)
        self.offered: Sequence[str] = ()
        self.cursor_blink = False  # an idle Kiosk does nothing
        self.match_cursor_bracket = False
        self.intercept = intercept
        self.refused: Callable[[str], None] = lambda reason: None
        self.earlier: list[str] = []  # Up brings these back
        self.recalled = 0
        self.changed: Callable[[], None] = lambda: None

    def offer(self, messages: Sequence[str], shown: bool = True) -> None:
        """Tab fills an empty draft with the first of these."""
        self.offered = messages
        self.placeholder = Content(f"Tab: {messages[0]}" if messages and shown else "Ask, or / for commands")

    def put(self, text: str) -> None:
        self.replace(text, (0, 0), self.document.end, maintain_selection_offset=False)

    def remember(self, text: str) -> None:
        self.earlier += [text] * (bool(text.strip()) and self.earlier[-1:] != [text])
        self.recalled = len(self.earlier)

    def take(self) -> str:
        text = self.text
        self.put("")
        return text

    async def on_key(self, event: events.Key) -> None:
        """Bindings would run later than plain keys do, and so reorder a burst of typing."""
        event.stop()
        event.prevent_default()
        if self.intercept(event):
            return
        if event.key in NEWLINE_KEYS:
            self._type("\n")
        elif event.is_printable and event.character:
            self._type(event.character)
        elif event.key in _ACTIONS:
            await self.run_action(_ACTIONS[event.key])

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        if self.intercept(event):
            return
        if len(event.text) > MAX_PASTE:
            self.refused(
                f"That paste is over {MAX_PASTE:,} characters. Save it as a file and mention it with @."
            )
            return
        self._type(visible(strip_escapes(event.text).replace("\r\n", "\n").replace("\r", "\n")))

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        event.stop()
        self._fit()
        self.changed()

    def on_resize(self) -> None:
        self.call_next(self._fit)

    def _type(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def _fit(self) -> None:
        # `height: auto` would lay the whole screen out at every key.
        rows = max(1, min(MAX_ROWS, self.app.size.height // 5, self.wrapped_document.height))
        if self.styles.height is None or self.styles.height.value != rows:
            self.styles.height = rows
