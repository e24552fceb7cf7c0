"""What is offered and remarked on as the draft changes: `/` commands, `@` paths and their cost, `!`."""

import asyncio
import contextlib
import re
import time
from functools import partial
from typing import TYPE_CHECKING

from kiosk_tui.commands.registry import COMMANDS, all_commands
from kiosk_tui.context.items import estimate
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import thousands
from kiosk_tui.engine.file_index import FileIndex
from kiosk_tui.ui.draft import CHIP
from kiosk_tui.ui.draw.lines import Line
from kiosk_tui.ui.pasting import mention
from kiosk_tui.ui.suggestions import Suggestion

if TYPE_CHECKING:
    from kiosk_tui.ui.host import ScreenHost

INDEX_SECONDS = 5  # an older index is made again at the next `@`
WEIGH_SECONDS = 0.1  # without a key

_COMMAND = re.compile(r"/([\w:-]*)(\s|\Z)")
_AT_CURSOR = re.compile(r'(?<!\S)@(?:"([^"]{0,200})|([^\s"]{0,200}?))((?::|#L?)[\dL-]*)?\Z')
_ATTACHING = re.compile(rf'(?<!\S)@(?:"[^"\n]+"|\S+)|{CHIP.pattern}')


class Completion:
    def __init__(self, host: "ScreenHost") -> None:
        self._host = host
        self._draft, self._list = host.panes.draft, host.panes.suggestions
        self._index = FileIndex()
        self._indexed = -float("inf")
        self._wanted: re.Match[str] | None = None  # the mention at the cursor
        self._answered = self._tabbed = ""  # the mention that the list is for, and one that Tab waits for
        self._finding = self._plain = False
        self._dismissed = ""
        self._attaching: list[str] = []
        self._costs: list[Line] = []
        self._hint: Line = []
        self._weighing: asyncio.Task[None] | None = None

    def commands(self) -> dict[str, tuple[str, str]]:
        """Kiosk's own, then skills and prompts: their hints and descriptions."""
        own = {command.names[0]: (command.hint, command.description) for command in all_commands()}
        return own | dict(sorted(self._host.workbench.session.inbox.commands().items())) | own

    def update(self) -> bool:
        """False, at once, for one more key of a plain message."""
        text = self._draft.text
        plain = bool(text) and not (
            text.startswith(("/", "!")) or "@" in text or (self._draft.chips and "[" in text)
        )
        if plain and self._plain:
            return False
        self._plain = plain
        self._dismissed *= text == self._dismissed
        shell, command = text.startswith("!"), _COMMAND.match(text)
        listing = not (shell or self._dismissed or self._draft.is_recalled)
        started, self._wanted = (
            self._wanted,
            _AT_CURSOR.search(self._draft.before_cursor) if listing else None,
        )
        self._tabbed *= bool(self._wanted and self._wanted[0] == self._tabbed)
        if not self._wanted:
            self._answered = ""
            self._list.show(self._matching(command[1]) if listing and command and not command[2] else [])
        elif not self._finding:
            self._finding = True
            self._host.run(self._find())
        if self._wanted and not started and time.monotonic() - self._indexed > INDEX_SECONDS:
            self._host.run(self._build_index())
        self._weigh_soon([] if shell else _ATTACHING.findall(text))
        self._hint = self._hint_for(shell, command[1] if command and command[2] else "")
        self._list.remark(self._hint, *self._costs)
        return True

    def accept(self, enter: bool) -> bool:
        """False if there is nothing to complete. Keys can outrun the list, so it may be for an older word."""
        self.update()
        if self._wanted and self._wanted[0] != self._answered:
            self._tabbed = self._wanted[0] * (not enter)
            return not enter
        selected = self._list.selected
        return bool(selected and selected.take(enter) is not False)

    def dismiss(self) -> bool:
        if listed := bool(self._list.selected):
            self._dismissed = self._draft.text
            self.update()
        return listed

    def pause(self) -> None:
        """Leave the list to another, until the next update."""
        self._wanted, self._plain = None, False

    def _matching(self, typed: str) -> list[Suggestion]:
        known, wanted = self.commands(), typed.lower()
        aliases = {
            name: (it.hint, it.description) for name, it in COMMANDS.items() if name.startswith(wanted)
        }
        known |= aliases if typed else {}
        names = [name for name in known if wanted in name.lower()]
        names.sort(key=lambda name: (name != typed, not name.lower().startswith(wanted)))
        return [
            Suggestion(f"/{name} {known[name][0]}", known[name][1], partial(self._take_command, name))
            for name in names
        ]

    def _take_command(self, name: str, enter: bool) -> bool:
        self._draft.put(f"/{name}" + " " * (not enter))
        return not enter  # Enter goes on to send it

    def _take_path(self, name: str, enter: bool) -> bool:
        if not (typed := self._wanted) or (enter and name.rstrip("/") == _path(typed).rstrip("/")):
            return False
        word = mention(name + (typed[3] or ""))
        # A folder stays open, to go on into it.
        self._draft.type(
            word.removesuffix('"') if name.endswith("/") and not enter else f"{word} ", len(typed[0])
        )
        return True

    def _hint_for(self, shell: bool, name: str) -> Line:
        palette = self._list.palette
        if shell:
            return [("Runs in your shell, unasked. The model sees it and its output.", palette.warning)]
        command = COMMANDS.get(name.lower())
        about = (command.hint, command.description) if command else name and self.commands().get(name)
        return (
            [(f"/{name} {about[0]}".strip(), palette.accent), (f"  {about[1]}  ", palette.muted)]
            if about
            else []
        )

    async def _build_index(self) -> None:
        self._indexed = float("inf")
        with contextlib.suppress(OSError, KioskError):  # folders still complete without it
            await self._index.build(self._host.workbench.session.runner.workspace)
        self._indexed, self._answered = time.monotonic(), ""
        if self._wanted:
            self.update()

    async def _find(self) -> None:
        """One search at a time, and always for the newest word."""
        try:
            while (typed := self._wanted) and typed[0] != self._answered:
                indexed, workspace = self._indexed, self._host.workbench.session.runner.workspace
                names = await asyncio.to_thread(self._index.find, _path(typed), workspace)
                if self._wanted and indexed == self._indexed:
                    self._answered = typed[0]
                    self._list.show([Suggestion(name, "", partial(self._take_path, name)) for name in names])
            if awaited := self._tabbed and self._tabbed == self._answered and self._list.selected:
                self._tabbed = ""
                awaited.take(False)
        finally:
            self._finding = False

    def _weigh_soon(self, attaching: list[str]) -> None:
        if attaching != self._attaching:
            self._attaching, self._costs = attaching, self._costs * bool(attaching)
            if self._weighing:
                self._weighing.cancel()
            self._weighing = asyncio.create_task(self._weigh()) if attaching else None

    async def _weigh(self) -> None:
        await asyncio.sleep(WEIGH_SECONDS)
        palette, draft = self._list.palette, self._draft
        weighed = await self._host.workbench.session.inbox.mentions.weigh(draft.message)
        weighed |= {
            chip[1:].partition(":")[0]: estimate(draft.chips[chip])
            for chip in self._attaching
            if chip in draft.chips and chip.startswith("[Pasted")
        }
        images = {text[2:-1]: chip[1:-1] for chip, text in draft.chips.items() if chip.startswith("[Image")}
        costs = {images.get(name, name): cost for name, cost in weighed.items() if isinstance(cost, int)}
        parts = " · ".join(
            f"{name} ({thousands(cost)})" if len(costs) > 1 else name for name, cost in costs.items()
        )
        total = [(f"+{thousands(sum(costs.values()))} tokens  ", palette.accent), (parts, palette.muted)]
        refused = (f"@{name} is not attached: {why}" for name, why in weighed.items() if isinstance(why, str))
        self._costs = [total * bool(costs), *([(text, palette.warning)] for text in refused)]
        if not self._host.keyboard.searching:
            self._list.remark(self._hint, *self._costs)


def _path(typed: re.Match[str]) -> str:
    return typed[1] or typed[2] or ""
