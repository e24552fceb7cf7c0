"""The dialogs: choose from a list, type a line, read a report."""

import asyncio
import time
from collections.abc import Sequence
from typing import TypeVar

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen

from kiosk_tui.commands.registry import Choice
from kiosk_tui.ui.draft import Draft
from kiosk_tui.ui.draw.entries import Entry, Plain
from kiosk_tui.ui.draw.lines import PLAIN, Line, box, key_hints, pad, rule, spread, wrap
from kiosk_tui.ui.draw.scroll import PAGES, STEPS, Scroll
from kiosk_tui.ui.prompt import QUIET_SECONDS
from kiosk_tui.ui.query import edited
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

MAX_CHOICES_SHOWN = 12
MAX_NUMBERED = 5  # a longer list is searched by typing
PREVIEW_ROWS = 6
LOADING_SECONDS = 0.1  # between redraws, while choices load

Value = TypeVar("Value")


class Dialog(ModalScreen[Value | None]):
    """A title, a text that scrolls if it must, and controls."""

    def __init__(self, palette: Palette, title: str, about: str) -> None:
        super().__init__()
        self.palette = palette
        self.typed = ""
        self._title = title
        self._about = Scroll(palette)
        self._about.show([Plain(about, words=True)] if about else [])
        self._view = _DialogView(self)
        self._opened = time.monotonic()
        self._controls_top = 0

    def add(self, entries: Sequence[Entry]) -> None:
        self._about.show([*self._about.entries, *entries])

    def controls(self, width: int) -> tuple[list[Line], Line]:
        """The lines under the text, and the keys to name in the frame."""
        raise NotImplementedError

    def press(self, event: events.Key) -> None:
        """A key that the dialog has no use for itself."""
        self.type(event)

    def type(self, event: events.Key | events.Paste) -> None:
        self.typed = self.typed if (typed := edited(self.typed, event)) is None else typed

    def point(self, row: int) -> None:
        """A line of the controls was clicked."""

    def wheel(self, lines: int) -> None:
        self._about.move(lines)

    def page(self, direction: int) -> None:
        self._about.page(direction)

    def click(self, event: events.Click, key: str = "") -> None:
        if event.time - self._opened < QUIET_SECONDS or not self.is_current:
            return  # it was aimed at what was here before
        if key:
            self.on_key(events.Key(key, None))
        else:
            self.point(event.y - self._controls_top)
        self._view.on_resize()

    def on_resize(self) -> None:
        self._view.on_resize()

    def compose(self) -> ComposeResult:
        yield self._view

    def lines(self, width: int) -> list[Line]:
        palette = self.palette
        controls, hints = self.controls(width - 4)
        about = self._about.view(width - 4, max(1, self.app.size.height - 5 - len(controls)))
        if about:
            about.append(self._about.more())
        title = [(self._title, palette.bold + palette.accent)]
        self._controls_top = 1 + len(about)
        return box(title, about + controls, hints, width, palette.accent)

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        if not self.is_current:
            return
        if event.key in ("escape", "ctrl+c"):
            self.dismiss(None)
        elif event.key in PAGES:
            self.page(PAGES[event.key])
        else:
            self.press(event)
        self._view.on_resize()

    def on_paste(self, event: events.Paste) -> None:
        self.type(event)
        self._view.on_resize()


class _DialogView(LinesView):
    def __init__(self, dialog: "Dialog[Value]") -> None:
        super().__init__(dialog.palette)
        self._lines, self._wheel, self._click = dialog.lines, dialog.wheel, dialog.click

    def draw(self, width: int, height: int) -> list[Line]:
        return self._lines(width)

    def scroll_lines(self, lines: int) -> None:
        self._wheel(lines)

    def point(self, click: events.Click) -> None:
        self._click(click)

    def click_hint(self, key: str, click: events.Click) -> None:
        self._click(click, key)

    def on_resize(self) -> None:
        self.set_height(len(self._lines(self.size.width or 80)))


class Picker(Dialog[int]):
    """It can open under someone's hands. Their words go on into the draft, and decide nothing here."""

    def __init__(
        self, palette: Palette, title: str, about: str, choices: Sequence[Choice], draft: Draft
    ) -> None:
        super().__init__(palette, title, about)
        self._choices = list(choices)
        self._numbered = len(choices) <= MAX_NUMBERED and not any(choice.preview for choice in choices)
        self._row = 0
        self._draft = draft
        self._typing = self._numbered and bool(draft.text)
        self._first = 0
        self._listed: dict[int, int] = {}  # the place among the matches, by line of the controls
        self._loading = [index for index, choice in enumerate(choices) if choice.load][::-1]
        self._previews = any(choice.preview for choice in choices)
        self.set_class(self._previews, "previews")

    def on_mount(self) -> None:
        self.run_worker(self._load())

    def point(self, row: int) -> None:
        """Where there is a preview, the first click shows it."""
        if (place := self._listed.get(row)) is not None:
            if place == self._row or not self._previews:
                self.dismiss(self._matches()[place])
            self._row = place

    def wheel(self, lines: int) -> None:
        if self._numbered:
            super().wheel(lines)
        else:
            self._row = max(0, min(self._row + lines, len(self._matches()) - 1))

    def page(self, direction: int) -> None:
        if self._numbered or self._about.entries:
            super().page(direction)
        else:
            self.wheel(direction * len(self._listed))

    def press(self, event: events.Key) -> None:
        matches = self._matches()
        number = int(event.key) - 1 if self._numbered and event.key.isdecimal() else -1
        if event.key in ("up", "down", "tab") and matches:
            step = 0 if self._typing and event.key == "tab" else -1 if event.key == "up" else 1
            self._row, self._typing = (self._row + step) % len(matches), False
        elif event.key == "enter" and matches and not self._typing:
            self.dismiss(matches[min(self._row, len(matches) - 1)])
        elif number in matches and not self._typing and event.time - self._opened >= QUIET_SECONDS:
            self.dismiss(number)
        else:
            self.type(event)

    def type(self, event: events.Key | events.Paste) -> None:
        if not self._numbered:
            super().type(event)
            self._row = 0
        elif isinstance(event, events.Paste):
            self._typing = True
            self._draft.paste(event.text)
        elif event.is_printable and event.character:
            self._typing = True
            self._draft.type(event.character)

    def controls(self, width: int) -> tuple[list[Line], Line]:
        palette, matches = self.palette, self._matches()
        lines: list[Line] = []
        if not self._numbered:
            search = (self.typed, PLAIN) if self.typed else ("type to search", palette.muted)
            found = f"reading {len(self._loading):,} more · " * bool(self._loading) + f"{len(matches):,}"
            lines = [spread([("❯ ", palette.accent), search], [(found, palette.muted)], width)]
        self._row = max(0, min(self._row, len(matches) - 1))
        previews = self._previews and self.app.size.height >= 2 * PREVIEW_ROWS + 4
        room = max(2, min(MAX_CHOICES_SHOWN, self.app.size.height - 5 - previews * (PREVIEW_ROWS + 1)))
        self._first = first = max(self._row - room + 1, min(self._first, self._row))
        self._listed = {}
        for row, index in enumerate(matches[first : first + room], first):
            self._listed[len(lines)] = row
            choice, chosen = self._choices[index], row == self._row
            mark = ("▸ " if chosen else "  ") + f"{index + 1} " * self._numbered
            detail = choice.detail * (width >= 60 or not self._previews)
            line = spread([(mark, palette.accent), (choice.label, PLAIN)], [(detail, palette.muted)], width)
            lines.append(pad(line, width, palette.on_surface if chosen else PLAIN))
        if previews:  # at a steady height, so that nothing jumps during a search
            lines += [[]] * (1 + min(room, len(self._choices)) - len(lines))
            text = self._choices[matches[self._row]].preview if matches else "Nothing matches."
            rows = [row for part in text.split("\n") for row in wrap([(part, palette.muted)], width)[:3]]
            lines += [rule("─", [], "─", width, palette.faint), *(rows + [[]] * PREVIEW_ROWS)[:PREVIEW_ROWS]]
        if self._typing:
            return lines, key_hints(palette, ("tab", "to choose, since you are typing"), ("esc", "close"))
        return lines, key_hints(palette, ("↑↓", "select"), ("enter", "choose"), ("esc", "close"))

    def _matches(self) -> list[int]:
        words = [] if self._numbered else self.typed.casefold().split()
        texts = (f"{choice.label} {choice.detail}".casefold() for choice in self._choices)
        return [index for index, text in enumerate(texts) if all(word in text for word in words)]

    async def _load(self) -> None:
        def some() -> dict[int, Choice]:
            deadline, loaded = time.monotonic() + LOADING_SECONDS, {}
            while self._loading and time.monotonic() < deadline:
                choice = self._choices[index := self._loading.pop()]
                loaded[index] = choice.load() if choice.load else choice
            return loaded

        while self._loading:
            for index, choice in (await asyncio.to_thread(some)).items():
                self._choices[index] = choice
            self._view.on_resize()


class Question(Dialog[str]):
    def __init__(self, palette: Palette, title: str, about: str, default: str, secret: bool) -> None:
        super().__init__(palette, title, about)
        self._default = default
        self._secret = secret

    def press(self, event: events.Key) -> None:
        if event.key == "enter":
            self.dismiss(self.typed.strip() or self._default)
        else:
            super().press(event)

    def controls(self, width: int) -> tuple[list[Line], Line]:
        palette = self.palette
        typed = "•" * len(self.typed) if self._secret else self.typed
        spans = [
            ("❯ ", palette.accent),
            (typed, PLAIN),
            ("▏", palette.accent),
            (self._default * (not typed), palette.muted),
        ]
        lines = [pad(line, width, palette.on_surface) for line in wrap(spans, width, words=False)[-4:]]
        return lines, key_hints(palette, ("enter", "accept"), ("esc", "close"))


class Report(Dialog[str]):
    def __init__(self, palette: Palette, title: str, text: str, keys: dict[str, str]) -> None:
        super().__init__(palette, title, text)
        self._keys = keys

    def press(self, event: events.Key) -> None:
        if event.key in self._keys or event.key == "enter":
            self.dismiss(event.key if event.key in self._keys else None)
        elif event.key in STEPS:
            self.wheel(STEPS[event.key])

    def controls(self, width: int) -> tuple[list[Line], Line]:
        return [], key_hints(self.palette, *self._keys.items(), ("esc", "close"))
