"""What a slash command is, and what it may ask of the front end that runs it."""

import os
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.store.history import Stored


@dataclass(frozen=True)
class Choice:
    label: str
    detail: str = ""
    preview: str = ""
    load: Callable[[], "Choice"] | None = None  # slow; what it returns takes this one's place


class Host(Protocol):
    workbench: Workbench
    attended: bool  # someone is there to choose

    def show(self, title: str, text: str, markdown: bool = False) -> None:
        """Show text that is no part of the conversation."""

    async def report(self, title: str, text: str, keys: dict[str, str]) -> str | None:
        """Show text until the user closes it or presses one of `keys`, which is returned."""

    async def confirm(self, title: str, about: str) -> bool:
        """With nobody to ask, the command itself is the consent."""

    async def edit(self, text: str) -> str:
        """The text as the user leaves it in their editor."""

    async def browse(self, url: str) -> None: ...

    async def copy(self, text: str) -> None:
        """To the clipboard; with -p, to the output."""

    def draft(self, text: str) -> None:
        """Offer text for the user's next message."""

    def show_diff(self, file: str, diff: str) -> None: ...

    async def edit_file(self, path: Path) -> None: ...

    def inspect(self, expanded: bool) -> bool:
        """Open the inspector, if this front end has one."""

    def watch_tasks(self) -> bool:
        """Open the list of background work, if this front end has one."""

    async def choose(
        self, title: str, choices: Sequence[Choice], about: str = "", diffs: Sequence[tuple[str, str]] = ()
    ) -> int | None:
        """The index of the user's choice; None if they make none. `diffs` are shown with their files' names."""

    async def ask(self, title: str, about: str, default: str = "", secret: bool = False) -> str | None:
        """A line of text from the user; None if they give none."""

    async def open(self, stored: Stored | None) -> None:
        """Leave this conversation for a stored one, or a new one."""

    def keys(self) -> Sequence[tuple[str, str]]:
        """Each key and what it does."""

    def leave(self, for_demo: bool = False) -> None: ...


Run = Callable[[Host, str], Awaitable[None]]


@dataclass(frozen=True)
class Command:
    names: tuple[str, ...]
    hint: str
    description: str
    run: Run
    during_turn: bool

    @property
    def usage(self) -> str:
        return f"/{self.names[0]} {self.hint}".strip()


COMMANDS: dict[str, Command] = {}  # by name and by alias


def command(*names: str, hint: str = "", during_turn: bool = True) -> Callable[[Run], Run]:
    """Register a command. The first line of its docstring describes it in help and completion."""

    def register(run: Run) -> Run:
        description = (run.__doc__ or "").split("\n")[0].rstrip(".")

        async def undisturbed(host: Host, argument: str) -> None:
            with host.workbench.session.background.hold():
                await run(host, argument)

        entry = Command(names, hint, description, run if during_turn else undisturbed, during_turn)
        COMMANDS.update(dict.fromkeys(names, entry))
        return run

    return register


def all_commands() -> list[Command]:
    return sorted(set(COMMANDS.values()), key=lambda command: command.names)


def parse(text: str, messages: Collection[str] = ()) -> tuple[Command, str] | None:
    """None if the text is a message, as one that starts with a path or a name in `messages` is."""
    if not (match := re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", text.strip(), re.DOTALL)):
        return None
    if (found := COMMANDS.get(match[1].lower())) is None:
        if match[1] in messages or os.path.exists(f"/{match[1]}"):
            return None
        import difflib

        near = difflib.get_close_matches(match[1], [*COMMANDS, *messages], 1)
        hint = f" Did you mean /{near[0]}?" if near else ""
        raise KioskError(f"There is no command /{match[1]}.{hint} /help lists them.")
    return found, match[2] or ""


def columns(rows: Sequence[Sequence[str]], numeric: Sequence[int] = ()) -> str:
    """Plain text in aligned columns; those in `numeric` align right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = (
        (cell.rjust(widths[at]) if at in numeric else cell.ljust(widths[at]) for at, cell in enumerate(row))
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in aligned)
