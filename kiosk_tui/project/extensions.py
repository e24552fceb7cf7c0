"""All that a project, its user and their plugins add to Kiosk: found, but not run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from kiosk_tui.contracts.text import visible
from kiosk_tui.permissions.rules import Rule
from kiosk_tui.project.agents import AgentFile, read_agents
from kiosk_tui.project.files import Files, Plugin, Section, Sections
from kiosk_tui.project.hooks import Hook, enabled, read_hooks
from kiosk_tui.project.keys import switch
from kiosk_tui.project.language_servers import LanguageServer, read_language_servers
from kiosk_tui.project.layers import Layer
from kiosk_tui.project.output_styles import Style, read_styles
from kiosk_tui.project.plugins import read_plugins
from kiosk_tui.project.servers import Server, read_servers
from kiosk_tui.project.skills import Skill, read_skills

T = TypeVar("T", Skill, AgentFile, Style)


@dataclass
class Sources:
    """Where to look, for as long as Kiosk runs."""

    files: Files
    plugin_folders: tuple[Path, ...] = ()
    mcp_configs: tuple[str, ...] = ()
    settings: str = ""  # of --settings: a full path, or JSON
    rules: tuple[Rule, ...] = ()  # of the command line
    last_good: dict[Path, Layer] = field(default_factory=dict)  # of the settings files
    refused: dict[tuple[Path, str | None], Layer] = field(default_factory=dict)  # a text: what stays instead


@dataclass(frozen=True)
class Extensions:
    plugins: list[Plugin] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    skills: list[Skill] = field(default_factory=list)
    agents: list[AgentFile] = field(default_factory=list)
    language_servers: list[LanguageServer] = field(default_factory=list)
    styles: dict[str, Style] = field(default_factory=dict)  # by name in lower case
    grants: list[str] = field(default_factory=list)  # all that was asked for, permitted or not


def discover(
    sources: Sources, sections: Sections, permits: Callable[[str], bool], may_read: Callable[[Path], bool]
) -> Extensions:
    """Whatever has a grant is left in only if `permits` says so."""
    files = sources.files
    asked: dict[str, None] = {}

    def granted(grant: str) -> bool:
        asked[grant] = None
        return not grant or permits(grant)

    def outside(path: Path) -> bool:
        return granted(visible(f"Follow a link out of the project to {path}"))

    # The user's hooks and plugins may be their guards, so a project needs trust to switch them off.
    def heeded(section: Section) -> Section:
        if not (section.project and isinstance(section.value, dict)):
            return section
        kept = {
            name: on
            for name, on in section.value.items()
            if switch(on) is not False or granted(visible(f"Switch off the plugin {name}"))
        }
        return replace(section, value=kept)

    plugins = read_plugins(files, list(map(heeded, sections("plugins"))), sources.plugin_folders)
    agents = list(readable(read_agents(files, plugins, outside=outside), files, may_read))
    hooks = [hook for hook in _hooks(files, sections, plugins, agents) if granted(hook.grant)]
    configured = read_servers(files, sections, plugins, sources.mcp_configs)
    servers = [server for server in configured if granted(server.grant)]
    skills = read_skills(files, plugins, sections("skills.overrides"), outside=outside, permits=granted)
    languages = read_language_servers(files, sections("lsp.servers"), plugins)
    styles: dict[str, Style] = {}
    for style in readable(read_styles(files, plugins, outside=outside), files, may_read):
        styles.setdefault(style.name.lower(), style)
    return Extensions(
        plugins=plugins,
        hooks=enabled(hooks, hook_switches(sections, granted)),
        servers=servers,
        skills=[
            each if granted(each.grant) else each.disarmed() for each in readable(skills, files, may_read)
        ],
        agents=[each if granted(each.grant) else each.disarmed() for each in agents],
        language_servers=[each for each in languages if granted(each.grant)],
        styles=styles,
        grants=list(filter(None, asked)),  # last, when all has been asked
    )


def readable(found: Iterable[T], files: Files, may_read: Callable[[Path], bool]) -> Iterator[T]:
    """Less those whose link, in the project, leads to a file that is kept from the model."""
    for each in found:
        if each.project and not may_read(each.path) and files.label(each.path) != each.label:
            cause = "a permission rule keeps what this links to from the model. Change the rule to load it."
            files.report(each.label, cause)
        else:
            yield each


def hook_switches(sections: Sections, permits: Callable[[str], bool]) -> list[Section]:
    return [
        each
        for each in sections("disable_all_hooks")
        if not (each.project and switch(each.value)) or permits("Switch off all hooks, yours too")
    ]


def _hooks(
    files: Files, sections: Sections, plugins: list[Plugin], agents: list[AgentFile]
) -> Iterator[Hook]:
    for plugin in (None, *plugins):
        found, problems = read_hooks(plugin.hooks if plugin else sections("hooks"), plugin=plugin)
        files.problems += problems
        yield from found
    for agent in agents:
        found, problems = read_hooks([agent.hooks] if agent.hooks else [])
        files.problems += problems
        for hook in found:
            event = "SubagentStop" if hook.event == "Stop" else hook.event
            yield replace(hook, agent=agent.name, event=event)
