"""`kiosk -p`: one prompt or command through the same engine, with nobody to ask."""

import asyncio
import gc
import select
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from kiosk_tui.commands.registry import COMMANDS, Choice, columns, parse
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Event
from kiosk_tui.contracts.records import Notice
from kiosk_tui.contracts.text import decode
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.headless.output import Output, print_failure, warn
from kiosk_tui.store.history import Stored

MAX_INPUT = 10 * 1024 * 1024
SERVER_PATIENCE = 10
INPUT_PATIENCE = 3  # seconds; some callers leave standard input open and never write to it


class HeadlessHost:
    attended = False

    def __init__(self, options: Options, format: str, verbose: bool) -> None:
        self.workbench = Workbench(options, attended=False)
        self._format = format
        self._verbose = verbose
        self._output: Output | None = None
        self._shown: list[str] = []
        self._signal = 0

    async def run(self, prompt: str) -> int:
        try:
            stored = self.workbench.requested()
            await self.workbench.load()
            servers = self.workbench.configuration.servers
            first = prompt.split()[0].lower()
            is_message = not (first.startswith("/") and first[1:] in COMMANDS)
            if is_message:  # the slowest step, so it starts first
                connecting = asyncio.create_task(self.workbench.configuration.client.connected())
            await self.open(stored)
            if is_message or first in ("/mcp", "/context"):
                await servers.settled(SERVER_PATIENCE)  # there is no later turn for a slow one to join
                await asyncio.sleep(0)
            command = parse(prompt, self.workbench.session.inbox.commands())
            output = self._output = Output(self.workbench.session, self._format, self._verbose)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self._stop, number)
            output.begin()
            if command:
                await command[0].run(self, command[1])
            else:
                await connecting
                self.workbench.session.submit(prompt)
            gc.freeze()
            gc.enable()
            await self.workbench.session.settled()
            output.answer = "\n\n".join(filter(None, [output.answer, *self._shown]))
            output.end()
            if isinstance(output.lost, BrokenPipeError):
                return 128 + signal.SIGPIPE
            if output.lost and not self._signal:
                raise KioskError(f"Cannot write the output: {output.lost.strerror}. `kiosk -c` resumes.")
            return 128 + self._signal if self._signal else int(output.ending != "done")
        finally:
            await self.workbench.close()

    def show(self, title: str, text: str, markdown: bool = False) -> None:
        self._shown.append(f"{title}\n{text}".strip())

    async def report(self, title: str, text: str, keys: dict[str, str]) -> str | None:
        self.show(title, text)
        return None

    async def confirm(self, title: str, about: str) -> bool:
        self.show("", about)
        return True

    async def edit(self, text: str) -> str:
        raise KioskError("With -p there is no editor. Give the new text after the command.")

    async def browse(self, url: str) -> None:
        """The address has been printed."""

    async def copy(self, text: str) -> None:
        self.show("", text)

    def draft(self, text: str) -> None:
        """There is no next message."""

    def show_diff(self, file: str, diff: str) -> None:
        self.show(f"--- {file}\n+++ {file}", diff)

    async def edit_file(self, path: Path) -> None:
        self.show("With -p there is no editor. The file is:", str(path))

    def inspect(self, expanded: bool) -> bool:
        return False

    def watch_tasks(self) -> bool:
        return False

    async def choose(
        self, title: str, choices: Sequence[Choice], about: str = "", diffs: Sequence[tuple[str, str]] = ()
    ) -> int | None:
        listed = columns([(choice.label, choice.detail) for choice in choices])
        self.show(title, f"{about}\n{listed}\nRun `kiosk` without -p to choose.".strip())
        return None

    async def ask(self, title: str, about: str, default: str = "", secret: bool = False) -> str | None:
        return None

    async def open(self, stored: Stored | None) -> None:
        clearing = self.workbench.is_open and not stored
        session = await self.workbench.open(self._receive, stored)
        if clearing:  # so that the next -c finds the new one
            session.conversation.journal.keep()
            self.show("", f"Started the conversation {session.conversation.journal.id}.")
        if not self.workbench.settings.trusted:
            warn(f"not applied without --trust: {'; '.join(self.workbench.settings.waiting)}")
        if self._format != "text":
            await session.conversation.ledger.load_prices()

    def keys(self) -> Sequence[tuple[str, str]]:
        return ()

    def leave(self, for_demo: bool = False) -> None:
        self._leaving = asyncio.create_task(self.workbench.session.rest())

    def _receive(self, event: Event) -> None:
        if self._output:
            self._output.receive(event)
            if self._output.lost:
                self.workbench.session.interrupt()
        elif isinstance(event, Notice) and not event.n:  # one with a number is only being replayed
            warn(event.text)

    def _stop(self, number: int) -> None:
        self._signal = number
        self.leave()


def run_headless(options: Options, format: str, verbose: bool) -> int:
    try:
        return asyncio.run(HeadlessHost(options, format, verbose).run(_prompt(options)))
    except KioskError as error:
        if format != "text":
            print_failure(str(error))
        raise


def _prompt(options: Options) -> str:
    prompt = "\n\n".join(filter(str.strip, (options.prompt, _standard_input(patient=not options.prompt))))
    if not prompt:
        has_rules = options.allowed or options.disallowed
        hint = " It goes before --allowedTools and --disallowedTools." if has_rules else ""
        raise KioskError(f'Give a prompt: kiosk -p "PROMPT", or on standard input.{hint}')
    return prompt


def _standard_input(patient: bool) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not patient and not select.select([sys.stdin], [], [], INPUT_PATIENCE)[0]:
        warn(
            f"going on without standard input, silent for {INPUT_PATIENCE} s. `< /dev/null` skips this wait."
        )
        return ""
    data = sys.stdin.buffer.read(MAX_INPUT + 1)
    if len(data) > MAX_INPUT:
        raise KioskError("Standard input is over 10 MB. Save it as a file and name that in the prompt.")
    return decode(data)
