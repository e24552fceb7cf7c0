"""All that a project, its user and their plugins add to Kiosk: found, but not run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kiosk_tui.contracts.text import visible
from kiosk_tui.project.agents import AgentFile, read_agents
from kiosk_tui.project.files import Files, Plugin, Section
from kiosk_tui.project.hooks import Hook, enabled, read_hooks
from kiosk_tui.project.keys import NO
from kiosk_tui.project.language_servers import LanguageServer, read_language_servers
from kiosk_tui.project.layers import Layer
from kiosk_tui.project.plugins import read_plugins
from kiosk_tui.project.servers import Server, read_servers
from kiosk_tui.project.skills import Skill, read_skills

Sections = Callable[[str], Sequence[Section]]


@dataclass
class Sources:
    """Where to look, for as long as Kiosk runs."""

    files: Files
    plugin_folders: tuple[Path, ...] = ()
    mcp_configs: tuple[str, ...] = ()
    last_good: dict[Path, Layer] = field(default_factory=dict)  # of the settings files


@dataclass(frozen=True)
class Extensions:
    plugins: list[Plugin] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    skills: list[Skill] = field(default_factory=list)
    agents: list[AgentFile] = field(default_factory=list)
    links: list[Path] = field(default_factory=list)  # files outside the project that it links to
    switched_off: list[str] = field(default_factory=list)  # things of the user's that the project turns off
    language_servers: list[LanguageServer] = field(default_factory=list)

    @property
    def grants(self) -> list[str]:
        things: list[Hook | Server | Skill | AgentFile | LanguageServer] = [
            *self.hooks,
            *self.servers,
            *self.skills,
            *self.agents,
            *self.language_servers,
        ]
        links = [visible(f"Follow a link out of the project to {path}") for path in self.links]
        return (
            [thing.grant for thing in things if thing.grant]
            + links
            + [visible(f"Switch off {what}") for what in self.switched_off]
        )


def discover(sources: Sources, sections: Sections, trusted: bool) -> Extensions:
    """Without trust, nothing that has a grant is left in."""
    files = sources.files
    links: dict[Path, None] = {}

    def outside(path: Path) -> bool:
        links[path] = None
        return trusted

    def heeded(name: str) -> list[Section]:
        return [section for section in sections(name) if trusted or not section.project]

    plugins = read_plugins(files, heeded("plugins"), sources.plugin_folders)
    hooks: list[Hook] = []
    for plugin in (None, *plugins):
        found, problems = read_hooks(plugin.hooks if plugin else sections("hooks"), plugin=plugin)
        hooks += [hook for hook in found if trusted or not hook.grant]
        files.problems += problems
    servers = read_servers(files, sections, plugins, sources.mcp_configs)
    skills = read_skills(files, plugins, sections("skills.overrides"), outside=outside)
    agents = read_agents(files, plugins, outside=outside)
    languages = read_language_servers(files, sections("lsp.servers"), plugins)
    return Extensions(
        plugins,
        enabled(hooks, heeded("disable_all_hooks")),
        [server for server in servers if trusted or not server.grant],
        [skill if trusted or not skill.grant else skill.disarmed() for skill in skills],
        [agent if trusted or not agent.grant else agent.disarmed() for agent in agents],
        list(links),
        list(_switched_off(sections)),
        [server for server in languages if trusted or not server.grant],
    )


def _switched_off(sections: Sections) -> Iterator[str]:
    """The user's hooks and plugins may be their guards."""
    for section in sections("disable_all_hooks"):
        if section.project and str(section.value).lower() not in NO:
            yield "all hooks, yours too"
    for section in sections("plugins"):
        if section.project and isinstance(section.value, dict):
            yield from (f"the plugin {name}" for name, on in section.value.items() if str(on).lower() in NO)
