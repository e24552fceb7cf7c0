"""Putting the parts together: one project's settings and client, and the conversation that is open."""

import asyncio
import os
from collections.abc import Callable

from kiosk_tui.contracts.access import Mode
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Listener
from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.engine.notes import git_state
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.session import Session
from kiosk_tui.model.catalogue import DEFAULT_EFFORT, DEFAULT_MODEL, check_effort, find_model
from kiosk_tui.model.client import Client, child_environment
from kiosk_tui.permissions.policy import Policy
from kiosk_tui.permissions.rules import parse_rule, split_rules
from kiosk_tui.project.instructions import Instructions
from kiosk_tui.project.settings import load_settings
from kiosk_tui.store.folders import config_folder, data_folder, project_folder
from kiosk_tui.store.history import Stored, conversations_folder, find_conversation
from kiosk_tui.store.journal import Journal
from kiosk_tui.tools.catalogue import TOOLS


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
        self._open: Session | None = None
        self.reload()
        self.starting_mode: Mode = options.mode or self.settings.mode or "default"

    def reload(self) -> None:
        """Read the settings again. They apply from the next `open`."""
        self.settings = settings = load_settings(self.options.root, trust=self.options.trust)
        os.environ.update(settings.env)
        self.client = Client(settings.base_url, settings.api_key, settings.endpoint)
        check_effort(self.options.effort or settings.effort or DEFAULT_EFFORT)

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
        self.session = self._open = self._assemble(conversation, mode)
        if stored and stored.id != journal.id:
            conversation.tell("That conversation is open in another Kiosk, so this is a copy of it.")
        for problem in self.settings.problems:
            conversation.tell(problem, "warning")
        with conversation.reporting_errors():
            conversation.begin(self.options.root)
            self.session.set_up()
        return self.session

    async def close_session(self) -> None:
        if self._open:
            await self._open.close()
            self._open = None

    async def close(self) -> None:
        await self.close_session()
        await self.client.close()

    def _assemble(self, conversation: Conversation, mode: Mode) -> Session:
        options, settings, root = self.options, self.settings, self.options.root
        output = project_folder(root) / "output"
        policy = Policy(
            root=root,
            rules=self._flag_rules + settings.rules,
            mode=mode,
            extra_folders=settings.extra_folders,
            free_reads=(output,),
            protected=(config_folder(), data_folder()),
        )
        gate = Gate(policy, conversation.emit, self._attended)
        workspace = Workspace(
            root=root,
            cwd=root,
            spill_folder=output / conversation.journal.id,
            environment=child_environment(),
            may_read=gate.may_read,
            seen=conversation.seen,
            documents=self.client.endpoint.anthropic,
        )
        instructions = Instructions(root, trusted=settings.trusted, may_read=gate.may_read)
        instructions.configure(settings)
        briefing = Briefing(conversation, instructions, root)
        # A resumed conversation keeps its model, and so its cache, unless a flag says otherwise.
        last = conversation.ledger.choice
        name = options.model or (last and last.model) or settings.model or DEFAULT_MODEL
        effort = options.effort or (last and last.effort) or settings.effort or DEFAULT_EFFORT
        return Session(
            options=options,
            conversation=conversation,
            gate=gate,
            briefing=briefing,
            asker=Asker(
                conversation, self.client, find_model(name, settings.context_window), check_effort(effort)
            ),
            runner=CallRunner(conversation, workspace, [tool(workspace) for tool in TOOLS], gate, briefing),
            git=asyncio.create_task(git_state(root, workspace.environment)),
        )


def _split(texts: tuple[str, ...]) -> list[str]:
    return [rule for text in texts for rule in split_rules(text)]
