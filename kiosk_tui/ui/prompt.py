"""What a permission request and a question share: no key that was meant for something else answers one."""

import time
from abc import abstractmethod

from textual import events

from kiosk_tui.ui.draft import Draft
from kiosk_tui.ui.draw.lines import Line, key_hints
from kiosk_tui.ui.draw.scroll import Scroll
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

QUIET_SECONDS = 0.3
BURST_SECONDS = 0.03  # a key with another this close to it is a paste that was not bracketed
UNSEEN = float("inf")


class Prompt(LinesView):
    def __init__(self, palette: Palette, id: str, draft: Draft) -> None:
        super().__init__(palette, id)
        self.borrowing = False  # the draft's box takes a rule, a reason or an answer
        self.covered = False  # a search, a list or a dialog has the keys
        self._beside = False  # a pane is open, and Esc is for that
        self._selected = False  # Tab has moved here from the draft
        self._draft = draft
        self._body = Scroll(palette)
        self._shown = UNSEEN
        self._last_key = self._regained = 0.0

    @abstractmethod
    def press(self, event: events.Key | events.Paste) -> bool:
        """Sees input before the draft does. True if it was for the prompt."""

    @abstractmethod
    def fit_height(self) -> None: ...

    def give_way(self, covered: bool, beside: bool) -> None:
        """When the keys come back, it is as new as when it arrived."""
        if (covered, beside) != (self.covered, self._beside):
            self.covered, self._beside, self._selected, self._shown = covered, beside, False, UNSEEN
            self._regained = time.monotonic() * self.display

    def scroll_lines(self, lines: int) -> None:
        self._body.move(lines)

    def click_hint(self, key: str, click: events.Click) -> None:
        if self.covered or (click.chain == 1 and self._settled(click)):
            super().click_hint(key, click)

    def _settled(self, event: events.Event) -> bool:
        """By the time of the event, not of its handling: keys can wait in line while the screen is busy."""
        return event.time - self._shown >= QUIET_SECONDS

    def _bounced(self, escape: events.Event) -> bool:
        """It is one too many of those that closed something else."""
        return escape.time - self._regained < QUIET_SECONDS

    def _mark_shown(self) -> None:
        if self.size.height and not self.covered:
            self._shown = min(self._shown, time.monotonic())

    def _page(self, key: str) -> bool:
        return (not self._body.at_end or self._body.top != (0, 0)) and self._body.press(key)

    def _hints(self, keys: list[tuple[str, str]], refuse: str) -> Line:
        if self.covered:
            return key_hints(self.palette, ("esc", "to close what is open, then answer"))
        if self.borrowing:
            return key_hints(self.palette, *keys, ("esc", "back"))
        if self._draft.text and not self._selected:
            keys = [("tab", "to answer, since you are typing")]
        return key_hints(self.palette, *keys, *[("esc", refuse)] * (not self._beside))

    def _borrow(self, text: str = "") -> None:
        self.borrowing, self._draft.set_aside = True, self._draft.take()
        self._draft.put(text)

    def _hand_back(self, remember: bool = True) -> None:
        if self.borrowing:
            self._draft.remember(self._draft.text * remember)
            self._draft.put(self._draft.set_aside or "")
            self.borrowing, self._draft.set_aside = False, None
