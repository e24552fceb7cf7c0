"""What a front end holds: a project's configuration, and the conversation that is open in it."""

import asyncio
from collections import ChainMap
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kiosk_tui.contracts.access import Mode
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Listener, Reconfigured
from kiosk_tui.contracts.text import count
from kiosk_tui.engine.assembly import assemble, configure
from kiosk_tui.engine.configuration import Configuration
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.hook_effects import HookEffects
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.post import Post
from kiosk_tui.engine.scheduler import Scheduler
from kiosk_tui.engine.session import Session
from kiosk_tui.project.layers import Layer
from kiosk_tui.project.output_styles import DEFAULT
from kiosk_tui.project.settings import Settings, differences
from kiosk_tui.project.skills import Skill
from kiosk_tui.project.watcher import Watcher
from kiosk_tui.store.history import Stored, conversations_folder, find_conversation
from kiosk_tui.store.journal import Journal

MAX_PROBLEMS = 6  # shown at once


class Workbench:
    session: Session
    scheduler: Scheduler
    _effects: HookEffects
    conversation: Conversation  # set before `session`, while its records are replayed

    def __init__(self, options: Options, attended: bool) -> None:
        self.options = options
        self.configuration = Configuration(options, attended, self._servers_changed)
        self.is_open = False
        self._watcher: Watcher | None = None
        self._following: asyncio.Task[None] | None = None
        self._listening: asyncio.Task[None] | None = None
        self._stale = False
        self._told: set[str] = set()  # problems
        self._refused_skills: list[Skill] | None = None  # as they were when a hook kept them out
        self._taking_up = asyncio.Lock()

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def starting_mode(self) -> Mode:
        return self.options.mode or self.settings.mode or "default"

    async def load(self) -> None:
        """Read the settings and make a client, which the next `open` takes up."""
        async with self._taking_up:
            settings = await self._read()
            if not self.is_open and self.options.mode not in (None, *settings.modes):
                raise KioskError(f"A setting forbids {self.options.mode} mode. Choose another.")
            self.configuration.adopt(settings)
        self.configuration.connect()

    async def reread_settings(self) -> None:
        """Take up all that has changed but the way to the model."""
        async with self._taking_up:
            self._adopt(await self._read())

    def watch(self) -> None:
        """Follow the instruction files of the open conversation, and all the settings. Take messages."""
        self.session.briefing.watch()
        if not self._watcher:
            self._watcher = Watcher(lambda: self.settings.folders, self._files_changed, step_ms=150)
            self._watcher.start()
            post = Post(lambda: self.session, lambda: self.is_open)
            self._listening = asyncio.create_task(post.listen())

    def requested(self) -> Stored | None:
        """The conversation that the command line names."""
        options = self.options
        if options.resume == "" and not self.configuration.attended:
            raise KioskError("With -p, give -r a conversation's id, or use -c for the latest.")
        named = options.resume or options.latest
        return find_conversation(options.root, options.resume or "") if named else None

    async def open(
        self, emit: Listener, stored: Stored | None = None, left: Callable[[], None] = lambda: None
    ) -> Session:
        """Leave the open conversation and call `left`; open a new one, or a stored one, which is replayed."""
        source = "resume" if stored else "clear" if self.is_open else "startup"
        mode = self.session.gate.policy.mode if self.is_open else self.starting_mode
        stopped = len(self.session.background.running) if self.is_open else 0
        if (
            stored
            and self.is_open
            and stored.id in [each.conversation.journal.id for each in self._sessions()]
        ):
            await self._close_session(source)  # or its own lock would make a copy
        journal = (
            Journal.open(stored.folder) if stored else Journal.new(conversations_folder(self.options.root))
        )
        await self._close_session(source)
        left()
        self.conversation = conversation = Conversation(journal, emit)
        try:
            await conversation.load()
        except KioskError:
            journal.close()
            raise
        self.session, self.is_open = assemble(self.configuration, conversation, mode), True
        self.scheduler = Scheduler(self.session, self.configuration.attended)
        self._effects = HookEffects(self.session, self._files_changed)
        self._effects.follow()
        if stored and stored.id != journal.id:
            conversation.tell("That conversation is open in another Kiosk, so this is a copy of it.")
        if stopped:
            conversation.tell(
                f"Stopped {count(stopped, 'background task')} of the conversation that you left."
            )
        self._told.clear()
        self._tell_problems()
        await self.session.room.find_window()
        with conversation.reporting_errors():
            await self.session.begin(source)
        return self.session

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
        if self._watcher:
            await self._watcher.close()
        if self._following:
            self._following.cancel()
        await self._close_session("prompt_input_exit" if self.configuration.attended else "other")
        await asyncio.gather(self.configuration.servers.close(), self.configuration.languages.close())
        if hasattr(self.configuration, "client"):
            await self.configuration.client.close()

    def _sessions(self) -> list[Session]:
        """The open conversation's, and those of its subagents and forks."""
        return [self.session, *(work.session for work in self.session.subagents.listing())]

    async def _close_session(self, reason: str) -> None:
        if self.is_open:
            self.is_open = False
            self.scheduler.close()
            await self.session.close(reason)
            await self._effects.watcher.close()

    def _adopt(self, settings: Settings) -> None:
        self.configuration.adopt(settings)
        if self._watcher:
            self._watcher.update()
        self._reconfigure()

    def _reconfigure(self) -> None:
        if self.is_open:
            with self.conversation.reporting_errors():
                for session in self._sessions():
                    configure(session, self.configuration)
                self._effects.follow()
                setup = self.session.setup
                setup.style = self.settings.extensions.styles.get(setup.style.name.lower(), DEFAULT)
                self._tell_problems()
                self.session.refresh()
            self.conversation.emit(Reconfigured())

    def _servers_changed(self) -> None:
        asyncio.get_running_loop().call_soon(self._reconfigure)

    def _files_changed(self) -> asyncio.Task[None]:
        self._stale = True
        if not self._following or self._following.done():
            self._following = asyncio.create_task(self._follow())
        return self._following

    async def _follow(self) -> None:
        while self._stale:
            self._stale = False
            async with self._taking_up:
                with self.conversation.reporting_errors():
                    self._follow_up(self.settings, await self._read())

    def _follow_up(self, old: Settings, new: Settings) -> None:
        changed = differences(old, new)
        if not self.is_open or not (changed or old.problems != new.problems or old.folders != new.folders):
            return
        if changed:
            self.conversation.tell(f"Reloaded: {', '.join(changed)}")
        if set(new.waiting) - set(old.waiting):
            text = "This project asks to run or allow something new. That does not apply until you /trust it."
            self.conversation.tell(text, "warning")
        self._adopt(new)

    async def _read(self) -> Settings:
        """The settings on disk, less the changes that a ConfigChange hook keeps out."""
        old, new = self.settings, await self.configuration.read()
        if not (self.is_open and self.session.hooking.hooks.wants("ConfigChange") and differences(old, new)):
            return new
        known = {(layer.path, layer.text) for layer in old.layers.values()}
        while layer := next(
            (each for each in new.layers.values() if (each.path, each.text) not in known), None
        ):
            known.add((layer.path, layer.text))
            if not layer.saved and await self._blocked(_source(layer), layer.path):
                kept = old.layers.get(layer.path) or Layer(layer.path, layer.root)
                self.configuration.sources.refused[layer.path, layer.text] = kept
                new = await self.configuration.read()
        before, after = old.extensions.skills, new.extensions.skills
        if before != after and old.agreed == new.agreed:
            changed = [each for each in after if each not in before] or [
                each for each in before if each not in after
            ]
            if after == self._refused_skills or (changed and await self._blocked("skills", changed[0].path)):
                self._refused_skills = after
                return replace(new, extensions=replace(new.extensions, skills=before))
        return new

    async def _blocked(self, source: str, path: Path) -> bool:
        said = await self.session.hooking.fire("ConfigChange", {"source": source, "file_path": str(path)})
        if blocked := bool(said.blocked) and source != "policy_settings":
            name = self.configuration.sources.files.label(path)
            self.conversation.tell(f"A hook kept the change to {name} out: {said.blocked}", "warning")
        return blocked

    def _tell_problems(self) -> None:
        connections = ChainMap(*(each.inbox.servers.own for each in self._sessions()))
        problems = list(self.settings.problems)
        for name, each in connections.items():
            problems += each.problems
            if each.state in ("failed", "needs sign-in"):
                fault = f"failed: {each.error}" if each.state == "failed" else "needs a sign-in"
                problems.append(f"The MCP server {name} {fault.rstrip('.')}. See /mcp.")
        new = [problem for problem in problems if problem not in self._told]
        self._told = set(problems)
        for problem in new[:MAX_PROBLEMS]:
            self.conversation.tell(problem, "warning")
        if more := new[MAX_PROBLEMS:]:
            self.conversation.tell(f"`kiosk doctor` lists {len(more)} more problems.", "warning")


def _source(layer: Layer) -> str:
    """As a ConfigChange hook knows it."""
    if layer.project:
        return "local_settings" if layer.path.name == "settings.local.json" else "project_settings"
    return "policy_settings" if layer.managed else "user_settings"
