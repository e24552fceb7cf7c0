"""Every built-in tool."""

from kiosk_tui.contracts.tool import Tool
from kiosk_tui.tools.read import Read

TOOLS: tuple[type[Tool], ...] = (Read,)
