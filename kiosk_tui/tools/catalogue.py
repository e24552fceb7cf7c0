"""Every built-in tool."""

from kiosk_tui.contracts.tool import Tool
from kiosk_tui.tools.artifact import Artifact
from kiosk_tui.tools.background import Monitor, TaskStop
from kiosk_tui.tools.bash import Bash
from kiosk_tui.tools.edit import Edit
from kiosk_tui.tools.glob import Glob
from kiosk_tui.tools.grep import Grep
from kiosk_tui.tools.lsp import LSP
from kiosk_tui.tools.notebook_edit import NotebookEdit
from kiosk_tui.tools.powershell import PowerShell
from kiosk_tui.tools.read import Read
from kiosk_tui.tools.remote import RemoteTrigger
from kiosk_tui.tools.write import Write

TOOLS: tuple[type[Tool], ...] = (
    Artifact,
    Bash,
    Edit,
    Glob,
    Grep,
    LSP,
    Monitor,
    NotebookEdit,
    PowerShell,
    Read,
    RemoteTrigger,
    TaskStop,
    Write,
)
