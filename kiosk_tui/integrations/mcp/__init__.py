"""MCP servers. Only `link` and `transports` import the SDK, and they are loaded in a thread."""

from kiosk_tui.integrations.mcp.connection import Connection
from kiosk_tui.integrations.mcp.servers import Servers

__all__ = ["Connection", "Servers"]
