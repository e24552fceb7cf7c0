"""The subagents that files define."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from kiosk_tui.contracts.access import MODES
from kiosk_tui.project.discovery import Finder, launch_folders, own_origins, plugin_origin, project_origins
from kiosk_tui.project.disk import FileFault
from kiosk_tui.project.fields import Fields, fill, grant_line
from kiosk_tui.project.files import Files, MayLeave, Plugin, Section
from kiosk_tui.project.keys import EFFORTS, KEYS
from kiosk_tui.project.servers import Server, parse_server

_MODE = KEYS["permissions.default_mode"]


@dataclass(frozen=True)
class AgentFile:
    name: str
    description: str
    prompt: str
    path: Path  # the real one
    label: str
    source: str
    project: bool = False  # what it runs or allows waits for trust
    tools: tuple[str, ...] | None = None  # None: those of its parent
    disallowed_tools: tuple[str, ...] = ()
    model: str | None = None
    mode: str | None = None
    max_turns: int | None = None
    skills: tuple[str, ...] = ()
    hooks: Section | None = None
    servers: Section | None = None  # as written
    own_servers: tuple[Server, ...] = ()
    background: bool = False
    effort: str | None = None
    isolation: str | None = None
    omit_instructions: bool = False
    memory: str | None = None

    @cached_property
    def grant(self) -> str:
        """What a project's agent needs trust for; empty if nothing."""
        parts = {
            "work in the mode": self.mode not in _MODE.free and self.mode,
            "start the servers": self.servers and self.servers.value,
            "share, across projects, the memory of": self.memory == "user" and self.name,
        }
        return grant_line(self.label, parts) if self.project else ""

    def disarmed(self) -> "AgentFile":
        mode = self.mode if self.mode in _MODE.free else None
        memory = None if self.memory == "user" else self.memory
        return replace(self, mode=mode, hooks=None, servers=None, own_servers=(), memory=memory)


def read_agents(files: Files, plugins: Sequence[Plugin], *, outside: MayLeave) -> list[AgentFile]:
    """Best first. No name occurs twice."""
    finder, (managed, user) = Finder(files, outside), own_origins(files.root)
    origins = [managed, *project_origins(files.root, launch_folders(files.root)), user]
    groups = [finder.read(origin, [Path(origin.folder, "agents")], _build) for origin in origins]
    groups += [finder.read(plugin_origin(plugin, files.root), plugin.agents, _build) for plugin in plugins]
    named: dict[str, AgentFile] = {}
    for group in groups:
        here: dict[str, AgentFile] = {}
        for agent in group:
            if (twin := here.setdefault(agent.name, agent)) is not agent:
                cause = f"{twin.label} is also named {agent.name}, so this is skipped. Rename one of them."
                files.report(agent.label, cause)
            named.setdefault(agent.name, agent)
    return list(named.values())


def _build(fields: Fields) -> AgentFile | None:
    if fields.is_readme:
        return None
    origin, written = fields.origin, fields.text("name")
    if not written and not fields.text("description"):
        raise FileFault("this is not an agent. Start it with frontmatter that has a name and a description.")
    name = fields.name(written or fields.place.name.rpartition(":")[2])
    if not name or (":" in name and not origin.plugin):
        raise fields.fault("name", "this name cannot be used. Make it letters, digits and dashes.")
    tools = fields.tools("tools")
    inherits = fields.text("tools").lower() in ("", "inherit", "all") or "*" in tools
    agent = AgentFile(
        name=name,
        description=fields.description(),
        prompt=fill(fields.body, dict(origin.variables, CLAUDE_PROJECT_DIR=str(origin.root))),
        path=Path(fields.place.real),
        label=fields.label,
        source=origin.source,
        project=origin.project,
        tools=None if inherits else tools,
        disallowed_tools=fields.tools("disallowedTools"),
        model=fields.model(),
        mode=_mode(fields),
        max_turns=_max_turns(fields),
        skills=fields.strings("skills"),
        hooks=fields.section("hooks", fields.data("hooks")),
        servers=_servers(fields),
        own_servers=tuple(_own_servers(fields)),
        background=fields.flag("background", False),
        effort=fields.choice("effort", EFFORTS),
        isolation=fields.choice("isolation", ("worktree",)),
        omit_instructions=fields.flag("omitClaudeMd", False),
        memory=fields.choice("memory", ("user", "project", "local")),
    )
    if origin.plugin and (agent.hooks or agent.servers or agent.mode not in (None, *_MODE.free)):
        cause = "a plugin's agent cannot add hooks or servers, or loosen the mode."
        fields.report("name", f"{cause} Copy it to your own agents.")
        return replace(agent.disarmed(), memory=agent.memory)
    return agent


def _mode(fields: Fields) -> str | None:
    mode = fields.choice("permissionMode", (*MODES, "manual"))
    if fields.origin.project and mode in _MODE.barred:
        fields.report("permissionMode", f"a project cannot choose {mode}. Start Kiosk in that mode instead.")
        return None
    return "default" if mode == "manual" else mode


def _max_turns(fields: Fields) -> int | None:
    text = fields.text("maxTurns")
    if text.isdecimal() and len(text) < 10 and int(text):
        return int(text)
    if text:
        fields.report("maxTurns", '"maxTurns" is skipped. Make it a whole number above 0.')
    return None


def _own_servers(fields: Fields) -> Iterator[Server]:
    for name, entry in section.value.items() if (section := _servers(fields)) else ():
        try:
            yield replace(parse_server(name, entry), source=fields.label)
        except ValueError as advice:
            fields.report("mcpServers", f'the MCP server "{name}" is skipped. {advice}.')


def _servers(fields: Fields) -> Section | None:
    """A bare name stands for a server of the session, which the agent has anyway."""
    value = fields.data("mcpServers")
    if isinstance(value, list):
        value = {name: server for item in value if isinstance(item, dict) for name, server in item.items()}
    return fields.section("mcpServers", None if isinstance(value, str) and ":" not in value else value)
