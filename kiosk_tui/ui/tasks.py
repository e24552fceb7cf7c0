"""The list of background work. An agent that is opened takes the place of the main transcript."""

from textual import events

from kiosk_tui.commands.background import spent
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Event
from kiosk_tui.contracts.text import elapsed, thousands
from kiosk_tui.contracts.work import State, Work
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.ui.draft import Draft
from kiosk_tui.ui.draw.entries import Plain
from kiosk_tui.ui.draw.lines import PLAIN, Line, around, box, fit, key_hints, pad, rule
from kiosk_tui.ui.draw.scroll import STEPS, Scroll
from kiosk_tui.ui.feed import Feed
from kiosk_tui.ui.grid import cells
from kiosk_tui.ui.theme import Palette
from kiosk_tui.ui.view import LinesView

BAR = 10  # cells
_MARKS: dict[State, tuple[str, str]] = {
    "running": ("◐", "accent"),
    "done": ("✓", "good"),
    "failed": ("✗", "bad"),
    "stopped": ("■", "muted"),
}


class Tasks(LinesView):
    def __init__(self, palette: Palette, workbench: Workbench, draft: Draft) -> None:
        super().__init__(palette, "tasks")
        self._workbench = workbench
        self._draft = draft
        self._selected: Work | None = None
        self._opened = False  # the selected one fills the pane, and takes the draft
        self._listed: list[Work] = []
        self._feed: Feed | None = None
        self._scroll = Scroll(palette, follows=True)

    @property
    def watched(self) -> Feed | None:
        return self._feed if self._opened and self.display else None

    def press(self, key: str) -> bool:
        works, work, opened = self._works(), self._selected, self._opened
        if not work:
            return False
        if key == "ctrl+x":
            self.run_worker(self._workbench.session.background.board.stop(work))
        elif opened and key == "escape":
            self._opened = False
        elif opened and key == "enter" and work.session and self._draft.text.strip()[:1] not in "/!":
            self._steer(work)
        elif opened or self._draft.text or key not in ("enter", *STEPS):
            return self.watched is None and self._scroll.press(key)
        elif key == "enter":
            self._opened = True
        else:
            self._select(works[(works.index(work) + STEPS[key]) % len(works)])
        return True

    def scroll_lines(self, lines: int) -> None:
        self._scroll.move(lines)

    def on_hide(self) -> None:
        self._select(None)

    def point(self, click: events.Click) -> None:
        if 0 < click.y <= len(self._listed) and self._listed[click.y - 1] is self._selected:
            self._opened = True
            self._workbench.session.background.changed()
        elif 0 < click.y <= len(self._listed):
            self._select(self._listed[click.y - 1])

    def draw(self, width: int, height: int) -> list[Line]:
        palette, works, inner, rows = self.palette, self._works(), width - 4, height - 2
        running = sum(not work.ended for work in works)
        title = [("Background work", palette.bold), (f"  {running} running", palette.muted)]
        body: list[Line] = [[("Nothing yet. Agents, monitors and commands show here.", palette.muted)]]
        if work := self._selected:
            size = 1 if self._opened else max(1, rows // 2)
            self._listed = works[around(works.index(work), size, len(works))]
            body = [self._row(each, inner) for each in self._listed]
            body += self._details(work, inner, rows - len(body))
        keys = [("↑↓", "select"), ("enter", "open"), ("ctrl+x", "stop")] * bool(work) + [("esc", "close")]
        if work and self._opened:
            title = [(f"Above: {work.id}'s transcript", palette.bold)] if work.session else title
            sending = [("enter", f"send to {work.id}")] * bool(work.session)
            keys = [*sending, ("ctrl+x", "stop"), ("esc", "back")]
        border = palette.accent if self._opened else palette.faint
        return box(title, (body + [[]] * rows)[:rows], key_hints(palette, *keys), width, border)

    def _select(self, work: Work | None) -> None:
        if self._selected:
            self._selected.watcher = None
        self._selected, self._opened, self._feed = work, False, None
        self._scroll.show([])

    def _works(self) -> list[Work]:
        """Each after the one that started it."""
        works = list(self._workbench.session.background.board.works.values())
        order = {work: index for index, work in enumerate(works)}
        works.sort(key=lambda work: [order.get(each, -1) for each in _lineage(work)])
        if self._selected not in order:
            self._select(next((work for work in works if not work.ended), works[-1] if works else None))
        return works

    def _row(self, work: Work, width: int) -> Line:
        palette, (glyph, role) = self.palette, _MARKS[work.state]
        chosen = work is self._selected and not self._opened
        figures: Line = [(f" {spent(work):>13} {elapsed(work.seconds):>7}", palette.muted)]
        if width >= 70:
            figures = [(" ", PLAIN), *pad(self._bar(work), BAR), *figures]
        room = width - 3 - 22 - (BAR + 1) * (width >= 70)
        name = [
            (f"{'  ' * (len(_lineage(work)) - 1)}{work.name or work.id} ", palette.bold),
            (work.title, PLAIN),
        ]
        line = [
            ("▸" if chosen else " ", palette.accent),
            (f"{glyph} ", palette[role]),
            *fit(name, room - room * 2 // 5),
            *fit([(f" {work.doing}", palette.muted)], room * 2 // 5),
            *figures,
        ]
        return pad(line, width, palette.on_surface if chosen else PLAIN)

    def _bar(self, work: Work) -> Line:
        if not work.session:
            return []
        filled = min(BAR, 1 + BAR * work.session.conversation.window.used // work.session.room.budget)
        return [("■" * filled, self.palette["conversation"]), ("·" * (BAR - filled), self.palette.faint)]

    def _details(self, work: Work, width: int, height: int) -> list[Line]:
        palette = self.palette
        head = [rule("─", [], "─", width, palette.faint)]
        if session := work.session:
            used = f" {thousands(session.conversation.window.used)} / {thousands(session.room.budget)}"
            grid = [cell.span for cell in cells(session, max(1, width - len(used)), palette)]
            head.append([*grid, (used, palette.muted)])
            (self._follow(work) if self._feed is None else self._feed).flush(session.inbox.queue)
        else:
            self._scroll.entries = [Plain(work.detail or work.doing or "No output yet.")]
        return head + self._scroll.view(width, max(1, height - len(head)))

    def _follow(self, work: Work) -> Feed:
        conversation, feed = work.session.conversation, Feed()
        items = {item.n: item for item in conversation.window}
        for n in conversation.timeline.lineage():
            feed.receive(conversation.journal.read(n), items.get(n))

        def watch(event: Event) -> None:
            feed.receive(event, conversation.window.newest)
            self._workbench.session.background.changed()

        self._feed, work.watcher = feed, watch
        self._scroll.show(feed)
        return feed

    def _steer(self, work: Work) -> None:
        try:
            self._workbench.session.subagents.message(work.id, self._draft.message)
        except KioskError as error:
            return self._draft.refused(str(error))
        self._draft.remember(self._draft.take())
        return None


def _lineage(work: Work) -> list[Work]:
    return [*_lineage(work.parent), work] if work.parent else [work]
