"""Putting the parts together: one project's settings and client, and the conversation that is open."""

import os
from collections.abc import Callable

from kiosk_tui.contracts.access import Mode
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Listener
from kiosk_tui.engine.allowance import Allowance
from kiosk_tui.engine.assembly import Shared, assemble
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.session import Session
from kiosk_tui.model.client import Client
from kiosk_tui.permissions.rules import parse_rule, split_rules
from kiosk_tui.project.settings import load_settings
from kiosk_tui.store.checkpoints import Checkpoints
from kiosk_tui.store.folders import project_folder
from kiosk_tui.store.history import Stored, conversations_folder, find_conversation
from kiosk_tui.store.journal import Journal


class Workbench:
    """`attended` says whether someone is there to answer prompts."""

    session: Session
    conversation: Conversation  # set before `session`, while its records are replayed

    def __init__(self, options: Options, attended: bool) -> None:
        self.options = options
        self._attended = attended
        self._flag_rules = (
            *(parse_rule(rule, "allow", "--allowedTools", options.root) for rule in _split(options.allowed)),
            *(
                parse_rule(rule, "deny", "--disallowedTools", options.root)
                for rule in _split(options.disallowed)
            ),
        )
        self._allowance = Allowance(options.max_budget_usd)
        self._checkpoints = Checkpoints(options.root, project_folder(options.root) / "checkpoints")
        self._shadowed: dict[str, str | None] = {}  # the variables that settings have replaced
        self._open: Session | None = None
        self.reload()
        self.starting_mode: Mode = options.mode or self.settings.mode or "default"

    def reload(self) -> None:
        """Read the settings again. They apply from the next `open`."""
        for name, value in self._shadowed.items():
            del os.environ[name]
            os.environ.update({} if value is None else {name: value})
        self.settings = settings = load_settings(self.options.root, trust=self.options.trust)
        self._shadowed = {name: os.environ.get(name) for name in settings.env}
        os.environ.update(settings.env)
        self.client = Client(settings.base_url, settings.api_key, settings.endpoint)
        if self.options.mode == "bypassPermissions" and not settings.bypass_allowed:
            raise KioskError("The setting disableBypassPermissionsMode forbids that mode. Choose another.")

    def reread_settings(self) -> None:
        """After saving one that needs neither a new client nor a new session."""
        self.settings = load_settings(self.options.root, trust=self.options.trust)
        self.session.gate.set_rules(self._flag_rules + self.settings.rules)
        self.session.briefing.instructions.configure(self.settings)

    def requested(self) -> Stored | None:
        """The conversation that the command line names."""
        options = self.options
        if options.resume == "" and not self._attended:
            raise KioskError("With -p, give -r a conversation's id, or use -c for the latest.")
        return (
            find_conversation(options.root, options.resume or "")
            if options.resume or options.latest
            else None
        )

    async def open(
        self, emit: Listener, stored: Stored | None = None, left: Callable[[], None] = lambda: None
    ) -> Session:
        """Leave the open conversation and call `left`; open a new one, or a stored one, which is replayed."""
        mode = self._open.gate.policy.mode if self._open else self.starting_mode
        if stored and self._open and stored.id == self._open.conversation.journal.id:
            await self.close_session()  # or its own lock would make it fork
        journal = (
            Journal.open(stored.folder) if stored else Journal.new(conversations_folder(self.options.root))
        )
        conversation = Conversation(journal, emit)
        await self.close_session()
        left()
        self.conversation = conversation
        await conversation.load()
        self.session = self._open = assemble(self._parts(), conversation, mode)
        if stored and stored.id != journal.id:
            conversation.tell("That conversation is open in another Kiosk, so this is a copy of it.")
        for problem in self.settings.problems:
            conversation.tell(problem, "warning")
        with conversation.reporting_errors():
            await self.session.rewinder.recover()
            conversation.begin(self.options.root)
            self.session.setup.record_prefix()
            self.session.setup.record_model()
            self.session.briefing.sync()
        return self.session

    async def close_session(self) -> None:
        if self._open:
            await self._open.close()
            self._open = None

    async def close(self) -> None:
        await self.close_session()
        await self.client.close()

    def _parts(self) -> Shared:
        return Shared(
            self.options,
            self.settings,
            self.client,
            self._allowance,
            self._checkpoints,
            self._flag_rules,
            self._attended,
        )


def _split(texts: tuple[str, ...]) -> list[str]:
    return [rule for text in texts for rule in split_rules(text)]
