"""What one SKILL.md or command file says."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.permissions.rules import parse_rule
from kiosk_tui.project.disk import FileFault
from kiosk_tui.project.expansion import shell_commands
from kiosk_tui.project.fields import Fields, fill, grant_line
from kiosk_tui.project.files import Section, as_list
from kiosk_tui.project.keys import EFFORTS


@dataclass(frozen=True)
class Trigger:
    """A hint for the model. Kiosk never matches the pattern."""

    pattern: str
    description: str


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    path: Path  # the real one
    label: str
    source: str  # "project", "user", "managed", "bundled" or "plugin NAME"
    project: bool = False  # what it runs or allows waits for trust
    aliases: tuple[str, ...] = ()
    when: str = ""
    triggers: tuple[Trigger, ...] = ()
    paths: tuple[str, ...] = ()  # from the project's root
    hint: str = ""  # for its arguments
    arguments: tuple[str, ...] = ()  # their names, by position
    for_model: bool = True
    for_user: bool = True
    name_only: bool = False  # in the listing
    allowed_tools: tuple[str, ...] = ()
    disallowed_tools: tuple[str, ...] = ()
    model: str | None = None
    effort: str | None = None
    fork: bool = False
    agent: str | None = None
    background: bool = True  # when it forks
    hooks: Section | None = None
    runs_commands: bool = True
    variables: dict[str, str] = field(default_factory=dict)  # its plugin's

    @cached_property
    def grant(self) -> str:
        """What a project's skill needs trust for; empty if nothing."""
        if not self.project:
            return ""
        parts = {
            "use, without asking,": self.allowed_tools,
            "run": shell_commands(self),
            "add the hooks": self.hooks and self.hooks.value,
        }
        return grant_line(self.label, parts)

    def disarmed(self) -> "Skill":
        return replace(self, allowed_tools=(), hooks=None, runs_commands=False)


def build_skill(fields: Fields) -> Skill:
    own, folder = fields.text("name"), fields.place.name
    # A title such as "PDF Tools" is not what its author types.
    names = [folder, own] if " " in own else [own, folder]
    return _build(fields, [*names, fields.text("id")], fields.strings("paths"))


def build_command(fields: Fields) -> Skill | None:
    return None if fields.is_readme else _build(fields, [fields.place.name], ())


def _build(fields: Fields, written_names: list[str], paths: tuple[str, ...]) -> Skill:
    origin, path = fields.origin, Path(fields.place.real)
    names = [name for written in written_names if written and (name := fields.name(written))]
    if not names:
        raise FileFault("it has no name that can be typed. Rename it with letters or digits.")
    if origin.plugin:
        names += [name.removeprefix(f"{origin.plugin}:") for name in names]
    if not (description := fields.description()):
        raise FileFault("it is empty, so it is skipped. Write its instructions, or remove it.")
    bash = fields.text("shell").lower() in ("", "bash")
    if not bash:
        cause = "its ! commands do not run, because Kiosk has only bash. Rewrite them for bash."
        fields.report("shell", cause)
    return Skill(
        name=names[0],
        description=description,
        body=fields.body or description,
        path=path,
        label=fields.label,
        source=origin.source,
        project=origin.project,
        aliases=tuple(dict.fromkeys(name for name in names if name != names[0])),
        when=fields.text("when_to_use"),
        triggers=_triggers(fields),
        paths=paths,
        hint=fields.text("argument-hint"),
        arguments=_arguments(fields),
        for_model=not fields.flag("disable-model-invocation", False, unclear=True),
        for_user=fields.flag("user-invocable", True, unclear=True),
        allowed_tools=_allowed_tools(fields),
        disallowed_tools=fields.tools("disallowed-tools"),
        model=fields.model(),
        effort=fields.choice("effort", EFFORTS),
        fork=fields.choice("context", ("fork", "inline")) == "fork",
        agent=fields.text("agent") or None,
        background=fields.flag("background", True),
        hooks=fields.section("hooks", fields.data("hooks")),
        runs_commands=bash,
        variables=dict(origin.variables),
    )


def _allowed_tools(fields: Fields) -> tuple[str, ...]:
    if (key := fields.key("allowed-tools")) != "allowed-tools":
        if key:  # it allows nothing in Claude Code either
            fields.report(key, "this field allows nothing as it is spelled. Write allowed-tools.")
        return ()
    origin, allowed = fields.origin, []
    folders = {"CLAUDE_SKILL_DIR": os.path.dirname(fields.place.real), "CLAUDE_PROJECT_DIR": str(origin.root)}
    for written in fields.tools(key):
        rule = fill(written, folders | dict(origin.variables))
        try:
            parse_rule(rule, "allow", key, origin.root)
            allowed.append(rule)
        except KioskError as error:
            fields.report(key, str(error))
    return tuple(allowed)


def _arguments(fields: Fields) -> tuple[str, ...]:
    try:
        return tuple(name for text in fields.strings("arguments") for name in text.split())
    except FileFault:
        fields.report("arguments", '"arguments" is skipped. Make it a list of names.')
        return ()


def _triggers(fields: Fields) -> tuple[Trigger, ...]:
    triggers = []
    for item in as_list(fields.data("triggers") or None):
        table = item if isinstance(item, dict) else {"pattern": item}
        parts = {name.lower(): " ".join(str(part or "").split()) for name, part in table.items()}
        pattern, description = parts.get("pattern", ""), parts.get("description", "")
        if pattern or description:
            triggers.append(Trigger(pattern, description))
        else:
            fields.report("triggers", "a trigger is skipped. Give it a pattern or a description.")
    return tuple(triggers)
