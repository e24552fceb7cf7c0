"""The model's questions. Nothing is chosen at first, and no key that was meant for the draft answers."""

from textwrap import indent

from textual import events

from kiosk_tui.contracts.events import QuestionsAsked
from kiosk_tui.contracts.text import Json
from kiosk_tui.ui.draft import Draft
from kiosk_tui.ui.draw.entries import Plain
from kiosk_tui.ui.draw.lines import PLAIN, Line, box, fit, hang, pad, wrap
from kiosk_tui.ui.prompt import BURST_SECONDS, QUIET_SECONDS, UNSEEN, Prompt
from kiosk_tui.ui.theme import Palette

_OWN_WORDS = {"label": "Something else…"}


class Questions(Prompt):
    def __init__(self, palette: Palette, draft: Draft) -> None:
        super().__init__(palette, "questions", draft)
        self.asked: QuestionsAsked | None = None
        self._answers: list[str] = []
        self._owners: list[int] = []  # the option that each line of the list belongs to

    def ask(self, asked: QuestionsAsked) -> None:
        self.asked, self._answers, self._selected = asked, [], False
        self._shown = UNSEEN
        asked.answer.add_done_callback(lambda _: self._close() if self.asked is asked else None)
        self._begin()

    def press(self, event: events.Key | events.Paste) -> bool:
        pause, self._last_key = event.time - self._last_key, event.time
        key = event.key if isinstance(event, events.Key) else ""
        quiet = min(pause, event.time - self._shown) >= QUIET_SECONDS and not self._draft.text
        if self._page(key):
            return True
        if self.borrowing:
            if key == "escape":
                self._hand_back()
            elif key == "enter" and self._draft.text.strip():
                self._answer(self._draft.message.strip())
            return key in ("escape", "enter")
        if key == "escape":
            if not self._bounced(event):
                self._finish(None)
        elif key == "tab":
            self._selected = not self._selected
        elif (self._selected or quiet) and self._choose(key, pause):
            self._selected = True
        else:
            if isinstance(event, events.Paste) or event.is_printable:  # so it was the start of a message
                self._draft.insert(self._taken)
                self._selected = False
                self._begin()
            return False
        return True

    def point(self, click: events.Click) -> None:
        """A click selects an option, and a click on the one that is selected answers."""
        from_end = len(self._rows) - 1 - click.y
        if self.asked and not self.borrowing and self._settled(click) and 0 < from_end <= len(self._owners):
            row = self._owners[-from_end]
            again = row == self._row and not self._question.get("multiSelect")
            self._selected = self._choose("enter" if again else str(row + 1), pause=1)
            self._taken = ""
        self.fit_height()

    def fit_height(self) -> None:
        # The panes above keep a row each.
        room = max(0, self.screen.query_one("#main").size.height - 2) if self.asked else 0
        self.set_height(min(room, len(self.draw(self.size.width or 80, room))))

    def draw(self, width: int, height: int) -> list[Line]:
        if not self.asked:
            return []
        palette, question, inner = self.palette, self._question, width - 4
        self._mark_shown()
        options = [self._option(row, inner, True) for row in range(len(self._options))]
        if sum(map(len, options)) > height - 6:  # only the chosen one keeps its description
            options = [self._option(row, inner, row == self._row) for row in range(len(options))]
        rows = [line for lines in options for line in lines]
        self._owners = [row for row, lines in enumerate(options) for _ in lines]
        body = self._body.view(inner, max(1, height - 3 - len(rows)))
        total = len(self.asked.questions)
        title = [
            (question.get("header") or "Question", palette.bold + palette.accent),
            (f"  {len(self._answers) + 1} of {total}" * (total > 1), palette.muted),
        ]
        pick = ("1-5 space", "tick") if question.get("multiSelect") else ("1-5 ↑↓", "select")
        keys = [(pick[0].replace("5", str(len(self._options))), pick[1]), ("enter", "answer")]
        keys += [("left", "back")] * bool(self._answers)
        hints = self._hints(
            [("enter", "answer with what you type below")] if self.borrowing else keys, "decline"
        )
        border = palette.faint if self.covered else palette.accent
        return box(title, [*body, self._body.more(), *rows], hints, width, border)

    @property
    def _question(self) -> Json:
        assert self.asked
        return self.asked.questions[len(self._answers)]

    @property
    def _options(self) -> list[Json]:
        return [*self._question["options"], _OWN_WORDS]

    def _option(self, row: int, width: int, described: bool) -> list[Line]:
        palette, option, here = self.palette, self._options[row], row == self._row
        tick = ("[x] " if row in self._ticked else "[ ] ") * self._question.get("multiSelect", False)
        mark = f"{'▸' if here else ' '} {row + 1} {tick}"
        lines = [fit([(option["label"], palette.bold)], width - len(mark))]
        if described and option.get("description"):
            lines += wrap([(option["description"], palette.muted)], width - len(mark))[:4]
        return [
            pad(line, width, palette.on_surface if here else PLAIN)
            for line in hang(lines, (mark, palette.accent))
        ]

    def _begin(self) -> None:
        self._ticked: set[int] = set()
        self._taken = ""  # keys that may yet turn out to be the start of a message
        self._move(-1)

    def _move(self, row: int) -> None:
        self._row, preview = row, self._options[row].get("preview", "").rstrip()
        shown = "\n" + indent(preview, "┊ ", lambda _: True)
        self._body.show([Plain(self._question["question"], words=True), *[Plain(shown)] * bool(preview)])

    def _choose(self, key: str, pause: float) -> bool:
        size, several = len(self._options), self._question.get("multiSelect")
        if (digit := key in list("12345"[:size])) or (key == "space" and self._row >= 0):
            self._move(int(key) - 1 if digit else self._row)
            self._taken += key if digit else " "
            self._ticked ^= {self._row} if several else set()
        elif key in ("up", "down"):
            self._move((self._row + 1 if key == "down" else max(self._row, 0) - 1) % size)
        elif key == "left" and self._answers:
            self._answers.pop()
            self._begin()
        elif key == "enter" and self._row >= 0 and pause > BURST_SECONDS:
            self._ticked = (self._ticked if several else set()) or {self._row}
            if size - 1 in self._ticked:
                self._borrow()
            else:
                self._answer("")
        else:
            return key == "enter" and self._selected
        return True

    def _answer(self, own_words: str) -> None:
        assert self.asked
        labels = [each["label"] for row, each in enumerate(self._question["options"]) if row in self._ticked]
        self._answers.append(", ".join(filter(None, [*labels, own_words])))
        self._hand_back()
        if len(self._answers) < len(self.asked.questions):
            self._begin()
        else:
            self._finish(self._answers)

    def _finish(self, answers: list[str] | None) -> None:
        if self.asked and not self.asked.answer.done():
            self.asked.answer.set_result(answers)
        self._close()

    def _close(self) -> None:
        self.asked = None
        self._hand_back()
        self.fit_height()
