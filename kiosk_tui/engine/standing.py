"""The facts that the model always has: what it can call on, and where things are. Changes are appended."""

from dataclasses import dataclass

from kiosk_tui.contracts.text import prompt
from kiosk_tui.engine import notes
from kiosk_tui.engine.agent_types import agent_listing
from kiosk_tui.engine.configuration import Configuration
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.gate import Gate
from kiosk_tui.engine.planning import Planner
from kiosk_tui.engine.setup import Setup
from kiosk_tui.engine.skills import Skills
from kiosk_tui.engine.toolbox import Toolbox
from kiosk_tui.integrations.mcp import Servers
from kiosk_tui.project.memory import memory_folder


@dataclass
class Standing:
    conversation: Conversation
    configuration: Configuration
    gate: Gate
    toolbox: Toolbox
    setup: Setup
    planner: Planner
    skills: Skills
    servers: Servers
    _state: object = None

    def update(self) -> None:
        """Cheap when nothing has changed, since it comes before every request."""
        conversation, settings = self.conversation, self.configuration.settings
        window = conversation.window
        state = (
            settings,
            self.gate.policy,
            self.toolbox.borrowed,
            len(window.loaded),
            window.notes,
            self.skills.listing(),
        )
        if state == self._state and window.notes:
            return
        self.setup.record_prefix()
        self.planner.tell_mode()
        tools = self.toolbox.offered()
        offered, origins = {tool.name for tool in tools}, {tool.origin for tool in tools}
        connections = self.servers.connections
        connecting = [name for name, each in connections.items() if each.state == "connecting"]
        waiting = f"\nMCP servers still connecting: {', '.join(connecting)}" * bool(connecting)
        self._state_fact(
            "deferred tools", self.toolbox.listing() + waiting if "ToolSearch" in offered else ""
        )
        self._state_fact(
            "skills", self.skills.listing() if "Skill" in offered else "", "Skills, for the Skill tool:\n"
        )
        self._state_fact("agents", agent_listing(settings) if "Agent" in offered else "", "Types of Agent:\n")
        memory = memory_folder(settings, self.configuration.options.root) if not self.setup.role else None
        self._state_fact("memory", prompt("memory").format(folder=memory) if memory else "")
        folders = "\n".join(map(str, self.gate.policy.folders[1:]))
        self._state_fact("more folders", folders, "These folders count as part of the project:\n")
        hosts = ", ".join(dict.fromkeys(self.gate.policy.sandbox.allowed_domains))
        network = hosts and "\n\n" + prompt("sandbox-network").format(hosts=hosts)
        self._state_fact("the sandbox", (prompt("sandbox") + network) * self.gate.contains)
        for name, connection in connections.items():
            if connection.state == "ready":
                origin = f"MCP server {name}"
                text = connection.instructions if origin in origins or not connection.tools else ""
                self._state_fact(origin, text, f"The {origin} says of itself:\n", origin)
        self._state = state

    def _state_fact(self, topic: str, text: str, heading: str = "", origin: str = "") -> None:
        if text or topic in self.conversation.window.notes:
            text = heading + text if text else f"The earlier note on {topic} no longer holds."
            self.conversation.update(notes.note(topic, text, lasting=True, origin=origin))
