"""The box that the user types in. It keeps the focus, and offers each key to the rest of the screen first."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widgets import TextArea

from kiosk_tui.contracts.text import count, strip_escapes, visible
from kiosk_tui.store.typed import Typed
from kiosk_tui.ui.pasting import dropped_files
from kiosk_tui.ui.theme import Palette

MAX_ROWS = 10
MAX_PASTE = 500_000  # characters: about a whole budget of tokens
FOLDED_PASTE, FOLDED_TEXT = 1000, 20_000  # characters
NEWLINE_KEYS = ("ctrl+j", "shift+enter", "alt+enter")
CHIP = re.compile(r"\[(?:Pasted|Image) #\d+[^\[\]\n]*\]")

_ACTIONS = {
    key: binding.action
    for binding in Binding.make_bindings(TextArea.BINDINGS)
    for key in binding.key.split(",")
    if binding.action not in ("cut", "copy", "paste")
} | {"ctrl+underscore": "undo", "alt+b": "cursor_word_left", "alt+f": "cursor_word_right"}
# What each key cuts: whether it lies before the cursor, and its pattern, read away from the cursor.
_CUTS = {
    "ctrl+k": (False, r"[^\n]+|\n"),
    "alt+d": (False, r"\W*\w*"),
    "ctrl+u": (True, r"[^\n]+|\n"),
    "ctrl+w": (True, r"\s*\S*"),
    "alt+backspace": (True, r"\W*\w*"),
}


class Draft(TextArea, inherit_bindings=False):
    def __init__(
        self, intercept: Callable[[events.Key | events.Paste], bool], root: Path, palette: Palette
    ) -> None:
        super().__init__(highlight_cursor_line=False)
        self.offered: Sequence[str] = ()
        self.cursor_blink = False  # an idle Kiosk does nothing
        self.match_cursor_bracket = False
        self.intercept = intercept
        self.refused: Callable[[str], None] = lambda reason: None
        self.changed: Callable[[], None] = lambda: None
        self.typed = Typed(root)
        self.earlier: list[str] = []  # Up brings these back
        self.chips: dict[str, str] = {}  # as each is shown: the text that it stands for
        self.stashed = ""
        self.set_aside: str | None = None  # the draft, while a prompt has its box
        self._root = root
        self._palette = palette
        self._recalled = (0, "")  # how far back, and as it was put here
        self._cut = self._last_key = ""

    @property
    def message(self) -> str:
        """The real text. A leading space keeps what a chip hides from starting a command."""
        shown = self.text
        text = self._unfolded(shown)
        return " " * (text.startswith(("!", "/")) and text[0] != shown[0]) + text

    @property
    def before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    @property
    def has_chips(self) -> bool:
        return bool(self._chips_in(self.text))

    @property
    def is_recalled(self) -> bool:
        return bool(self._recalled[0]) and self.text == self._recalled[1]

    def offer(self, messages: Sequence[str], shown: bool = True) -> None:
        """Tab fills an empty draft with the first of these."""
        self.offered = messages
        usual = "Ask, or / for commands, @ for files, ! for the shell"
        self.placeholder = Content(f"Tab: {messages[0]}" if messages and shown else usual)

    def put(self, text: str) -> None:
        for chip, folded in sorted(self.chips.items(), key=lambda pair: -len(pair[1])):
            text = text.replace(folded, chip)
        if len(text) > FOLDED_TEXT:
            text = self.fold(self._unfolded(text))
        self.replace(text, (0, 0), self.document.end, maintain_selection_offset=False)

    def give_back(self, *texts: str) -> None:
        if self.set_aside is None:
            self.put(joined(*texts, self.text))
        else:
            self.set_aside = joined(*texts, self.set_aside)

    def take(self) -> str:
        text = self.message
        self.put("")
        return text

    def remember(self, text: str) -> None:
        if (text := self._unfolded(text)).strip() and self.earlier[-1:] != [text]:
            self.earlier.append(text)
            self.typed.add(text)
        self._recalled = (0, "")

    def recall(self, direction: int) -> None:
        """Step through the history. A draft that this would replace joins it first."""
        back = self._recalled[0] if self.is_recalled else 0
        if self.text.strip() and not back:
            if direction > 0:
                return
            self.remember(self.message)
            back = 1
        back = max(0, min(back - direction, len(self.earlier)))
        self.put(visible(self.earlier[-back]) if back else "")
        self._recalled = (back, self.text)

    def is_on_edge(self, direction: int) -> bool:
        on_edge = (
            self.navigator.is_first_wrapped_line if direction < 0 else self.navigator.is_last_wrapped_line
        )
        return on_edge(self.cursor_location)

    def type(self, text: str, over: int = 0) -> None:
        """In place of the selection, and of `over` characters before it."""
        (row, column), end = sorted(self.selection)
        for chip in self._chips_in(self.document[row]):
            if chip.start() < column < chip.end():  # breaking a chip would lose its text
                row, column = end = (row, chip.end())
        self.replace(text, (row, column - over), end, maintain_selection_offset=False)

    def fold(self, text: str, image: bool = False) -> str:
        """The chip that stands for the text from now on."""
        number, lines = len(self.chips) + 1, len(text.splitlines())
        size = count(lines, "line") if lines > 1 else count(len(text), "character")
        self.chips[chip := f"[Image #{number}]" if image else f"[Pasted #{number}: {size}]"] = text
        return chip

    def open_chip(self) -> None:
        """The one at the cursor, or else the first."""
        at, chips = self._cursor_index(), self._chips_in(self.text)
        for chip in sorted(chips, key=lambda chip: not chip.start() <= at <= chip.end())[:1]:
            if len(text := self.chips[chip[0]]) > FOLDED_TEXT:  # every key would be slow
                self.refused("That is too long to open here. Edit the draft in your editor.")
            else:
                self._replace_span(text, *chip.span())

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        for chip in self._chips_in(line.plain):
            line.stylize(self._palette.bold + self._palette.accent, *chip.span())
        return line

    async def on_key(self, event: events.Key) -> None:
        """Bindings would run later than plain keys do, and so reorder a burst of typing."""
        event.stop()
        event.prevent_default()
        key, last, self._last_key = event.key, self._last_key, event.key
        if self.intercept(event):
            return
        if key in NEWLINE_KEYS:
            self.type("\n")
        elif key in _CUTS:
            self._cut_text(*_CUTS[key], again=last in _CUTS)
        elif key == "ctrl+y":
            self.type(self._cut)
        elif key in ("backspace", "delete", "ctrl+d") and self.chips and self.selection.is_empty:
            self._remove(key == "backspace", r"(?s).")
        elif key in _ACTIONS:
            await self.run_action(_ACTIONS[key])
        elif event.is_printable and event.character:
            self.type(event.character)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        if not self.intercept(event):
            self.paste(event.text)

    def paste(self, text: str) -> None:
        if len(text) > MAX_PASTE:
            return self.refused(
                f"That paste is over {MAX_PASTE:,} characters. Save it as a file and mention it with @."
            )
        text = visible(strip_escapes(text).replace("\r\n", "\n").replace("\r", "\n"))
        starts_word = not self.before_cursor[-1:].strip() and not self.text.startswith(("!", "/"))
        if starts_word and (mentions := dropped_files(text, self._root)):
            return self.type(mentions)
        return self.type(
            self.fold(text) if len(text) > FOLDED_PASTE or text.count("\n") >= MAX_ROWS else text
        )

    def on_click(self) -> None:
        if any(chip.start() <= self._cursor_index() < chip.end() for chip in self._chips_in(self.text)):
            self.open_chip()

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        event.stop()
        self._fit()
        self.changed()

    def on_resize(self) -> None:
        self.call_next(self._fit)

    def _cut_text(self, backwards: bool, pattern: str, again: bool) -> None:
        """Cuts in a row come back as one."""
        cut, earlier = self._remove(backwards, pattern), self._cut * again
        self._cut = (cut + earlier if backwards else earlier + cut) or self._cut

    def _remove(self, backwards: bool, pattern: str) -> str:
        """A chip goes whole or not at all."""
        text, at = self.text, self._cursor_index()
        match = re.match(pattern, text[:at][::-1] if backwards else text[at:])
        length = match.end() if match else 0
        start, end = (at - length, at) if backwards else (at, at + length)
        for chip in self._chips_in(text):
            if chip.start() < end and start < chip.end():
                start, end = min(start, chip.start()), max(end, chip.end())
        self._replace_span("", start, end)
        return text[start:end]

    def _replace_span(self, text: str, start: int, end: int) -> None:
        heads = (self.text[:index] for index in (start, end))
        first, last = ((head.count("\n"), len(head.rpartition("\n")[2])) for head in heads)
        self.replace(text, first, last, maintain_selection_offset=False)

    def _cursor_index(self) -> int:
        return len(self.get_text_range((0, 0), self.cursor_location))

    def _chips_in(self, text: str) -> list[re.Match[str]]:
        return [chip for chip in CHIP.finditer(text) if chip[0] in self.chips] if self.chips else []

    def _unfolded(self, text: str) -> str:
        return CHIP.sub(lambda chip: self.chips.get(chip[0], chip[0]), text)

    def _fit(self) -> None:
        # `height: auto` would lay the whole screen out at every key.
        rows = max(1, min(MAX_ROWS, self.app.size.height // 5, self.wrapped_document.height))
        if self.styles.height is None or self.styles.height.value != rows:
            self.styles.height = rows


def joined(*texts: str) -> str:
    """Several messages as one. A space before a `!` keeps the rest from becoming part of its command."""
    parts = [text for text in texts if text]
    return " " * (len(parts) > 1 and parts[0].startswith("!")) + "\n".join(parts)
