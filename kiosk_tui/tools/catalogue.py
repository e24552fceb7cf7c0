"""Every built-in tool."""

from kiosk_tui.contracts.tool import Tool
from kiosk_tui.tools.background import Monitor, TaskStop
from kiosk_tui.tools.bash import Bash
from kiosk_tui.tools.edit import Edit
from kiosk_tui.tools.glob import Glob
from kiosk_tui.tools.grep import Grep
from kiosk_tui.tools.read import Read
from kiosk_tui.tools.remote import RemoteTrigger
from kiosk_tui.tools.write import Write

TOOLS: tuple[type[Tool], ...] = (Bash, Edit, Glob, Grep, Monitor, Read, RemoteTrigger, TaskStop, Write)
