"""The types of subagent: those built in, and those that files define."""

from pathlib import Path

from kiosk_tui.context.items import opening
from kiosk_tui.contracts.text import prompt
from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.project.agents import AgentFile
from kiosk_tui.project.settings import Settings

MAX_LISTING = 6_000  # characters
GENERAL = "general-purpose"

_BUILT_IN = {
    GENERAL: "any task of several steps, with every tool",
    "Explore": "finds things in the code; only reads",
    "Plan": "works out how to make a change; only reads",
}


def agent_types(settings: Settings) -> dict[str, AgentFile]:
    built_in = {
        name: AgentFile(
            name, about, prompt(f"agents/{name}"), Path(), "built in", "bundled",
            mode=None if name == GENERAL else "plan", omit_instructions=name != GENERAL,
        )
        for name, about in _BUILT_IN.items()
    }  # fmt: skip
    return built_in | {agent.name: agent for agent in settings.extensions.agents}


def agent_listing(settings: Settings) -> str:
    agents = agent_types(settings)
    width = max(30, min(250, MAX_LISTING // len(agents)))
    lines = [
        opening(f"- {name}: {agent.description}", max(width, len(name) + 3)) for name, agent in agents.items()
    ]
    return "\n".join(lines[: MAX_LISTING // 30])


def find_type(settings: Settings, name: str) -> AgentFile:
    types = agent_types(settings)
    if (name or GENERAL) not in types:
        raise ToolError(f"There is no agent named {name}. Use one of: {opening(', '.join(types), 2000)}.")
    return types[name or GENERAL]
