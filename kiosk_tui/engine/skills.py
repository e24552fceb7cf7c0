"""Skills in a conversation: listed in a line each, and loaded when the model or the user calls on one."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from kiosk_tui.context.items import BYTES_PER_TOKEN, carried
from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Attachment
from kiosk_tui.contracts.text import Json, text_block
from kiosk_tui.contracts.tool import Outcome, ToolError
from kiosk_tui.engine import notes
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.calls import CallRunner
from kiosk_tui.engine.configuration import Configuration
from kiosk_tui.engine.mentions import MENTION, Mentions
from kiosk_tui.engine.setup import Setup
from kiosk_tui.permissions.rules import Rule, parse_rule
from kiosk_tui.project import skills as catalogue
from kiosk_tui.project.expansion import expand, fill_in, shell_commands
from kiosk_tui.project.extensions import hook_switches, readable
from kiosk_tui.project.files import Files
from kiosk_tui.project.hooks import enabled, read_hooks
from kiosk_tui.project.skills import Skill

KEPT_EACH, KEPT_IN_ALL = 5_000, 25_000  # tokens, across a compaction
MAX_FOUND = 10
ORIGIN = "skill "

Fork = Callable[[Skill, str, tuple[Rule, ...]], Awaitable[str]]


@dataclass
class Skills:
    configuration: Configuration
    runner: CallRunner
    briefing: Briefing
    setup: Setup
    mentions: Mentions
    fork: Fork | None  # a subagent at the greatest depth runs a forking skill itself
    _nested: list[Skill] = field(default_factory=list)
    _looked_in: set[Path] = field(default_factory=set)
    _listing: tuple[object, str] = (None, "")

    def all(self) -> list[Skill]:
        return self.configuration.settings.extensions.skills + self._nested

    def named(self, name: str) -> Skill | None:
        name = name.strip().removeprefix("/")
        return next((skill for skill in self.all() if name == skill.name or name in skill.aliases), None)

    def listing(self) -> str:
        self._look_in_subfolders()
        skills, matches = self.all(), self.briefing.instructions.matches
        state = (
            self.configuration.settings,
            len(skills),
            [matches(skill.paths) for skill in skills if skill.paths],
        )
        if state != self._listing[0]:
            self._listing = (state, catalogue.listing(skills, matches))
        return self._listing[1]

    def real_name(self, name: str) -> str:
        return skill.name if (skill := self.named(name)) else name

    def is_plain(self, name: str) -> bool:
        """Only text, which needs no approval."""
        skill = self.named(name)
        return not skill or not (
            skill.allowed_tools or skill.hooks or (skill.runs_commands and shell_commands(skill))
        )

    async def load(self, name: str, arguments: str) -> Outcome:
        """For the model. What names no skill is searched for."""
        if (skill := self.named(name)) and not skill.for_model:
            raise ToolError(f"Only the user can start {skill.name}.")
        if skill:
            body, attached = await self.invoke(skill, arguments)
            return Outcome(
                [text_block(body), *(block for each in attached for block in each.content)],
                "loaded",
                origin=ORIGIN + skill.name,
                seen={path: stamp for each in attached for path, stamp in each.seen.items()},
            )
        found = catalogue.listing(catalogue.search(self.all(), name)[:MAX_FOUND], lambda _: True)
        return Outcome([text_block(f"No skill has that name. The nearest:\n{found or '(none)'}")], "searched")

    async def invoke(self, skill: Skill, arguments: str) -> tuple[str, list[Attachment]]:
        """Its text, and the files that it names."""
        rules, fork = self._rules(skill), self.fork if skill.fork else None
        with self.runner.gate.lending(rules, lasting=not fork):
            body, attached = await self._invoke(skill, arguments)
            if not fork:
                self.setup.borrow_model(skill.model, skill.effort)
                return body, attached
        return await fork(skill, body, rules), []

    async def preload(self, name: str) -> bool:
        """For an agent whose file names it. Nobody was asked, so it gives only its text."""
        skill = self.named(name)
        about = Access("Skill", {"skill": self.real_name(name)}, harmless=True)
        if not (skill and skill.for_model and self.runner.gate.judge(about).decision == "allow"):
            return False
        body, attached = await self._invoke(replace(skill.disarmed(), fork=False), "")
        text = f"The skill {skill.name}, loaded for you:\n\n{body}"
        for record in (notes.note(f"Skill {skill.name}", text, origin=ORIGIN + skill.name), *attached):
            self.runner.conversation.record(record)
        return True

    async def _invoke(self, skill: Skill, arguments: str) -> tuple[str, list[Attachment]]:
        runner, settings = self.runner, self.configuration.settings
        variables = {
            "CLAUDE_SESSION_ID": runner.conversation.journal.id,
            "CLAUDE_EFFORT": self.setup.asker.effort,
            "CLAUDE_PROJECT_DIR": str(runner.workspace.root),
        }
        if settings.values.get("skills.disable_shell"):
            skill = replace(skill, runs_commands=False)
        body = await expand(skill, arguments, variables, lambda command: self._run(skill, command))
        if skill.hooks:
            hooks, problems = read_hooks([skill.hooks])
            runner.hooking.hooks.add(enabled(hooks, hook_switches(settings.sections, settings.permits)))
            for problem in problems:
                runner.conversation.tell(problem, "warning")
        if skill.fork and self.fork:
            return body, []
        # Only the body's own mentions count, and none in a command's output.
        named = " ".join(match[0] for match in MENTION.finditer(skill.body))
        return body, await self.mentions.attach(fill_in(skill, named, arguments, variables), by_user=False)

    def carried(self) -> list[Json]:
        """The latest body of each invoked skill, the newest first."""
        window = self.runner.conversation.window
        latest = {
            item.origin: item
            for item in window.items
            if item.origin.startswith(ORIGIN) and not (item.state or item.pinned)
        }
        parts, room = [], KEPT_IN_ALL
        for origin, item in sorted(latest.items(), key=lambda pair: -pair[1].n):
            text, limit = item.text, int(KEPT_EACH * BYTES_PER_TOKEN)
            text = (
                text
                if len(text) <= limit
                else f"{text[: limit - 100]}\n[Cut here; Recall id {item.id} has it all]"
            )
            if (room := room - min(item.tokens, KEPT_EACH)) < 0:
                break
            text = (
                text
                if text.startswith("<kiosk-")
                else f'<kiosk-instructions about="the {origin}">\n{text}\n</kiosk-instructions>'
            )
            parts.append(carried("note", item.label, "an invoked skill", text_block(text), origin=origin))
        return parts

    async def _run(self, skill: Skill, command: str) -> str:
        outcome = await self.runner.unasked("Bash", {"command": command})
        text = "\n".join(block.get("text", "") for block in outcome.content)
        if outcome.status != "ok":
            advice = " Allow it in the skill's allowed-tools, or with /permissions." * (
                outcome.status == "denied"
            )
            raise KioskError(f"The skill {skill.name} was not loaded, because of `{command}`: {text}{advice}")
        return text

    def _rules(self, skill: Skill) -> tuple[Rule, ...]:
        root, source = self.runner.workspace.root, f"the skill {skill.name}"
        rules = [parse_rule(text, "deny", source, root) for text in skill.disallowed_tools]
        for text in skill.allowed_tools:
            try:
                rules.append(parse_rule(text, "allow", source, root))
            except KioskError as error:
                self.runner.conversation.tell(str(error), "warning")
        return tuple(rules)

    def _look_in_subfolders(self) -> None:
        """Skills found below the root were in no trust dialog, so they only give text."""
        subfolders = self.briefing.instructions.subfolders()
        new = [folder for folder in subfolders if folder not in self._looked_in]
        self._looked_in.update(new)
        if any(os.path.isdir(f"{folder}/.claude/skills") for folder in new):
            settings = self.configuration.settings
            files, known = (
                Files(self.runner.workspace.root),
                {skill.path for skill in settings.extensions.skills},
            )
            found = catalogue.read_skills(
                files, [], settings.sections("skills.overrides"), subfolders, outside=lambda _: False
            )
            self._nested = [
                skill if settings.blanket_trust else skill.disarmed()
                for skill in readable(found, files, self.runner.gate.may_read)
                if skill.path not in known
            ]
