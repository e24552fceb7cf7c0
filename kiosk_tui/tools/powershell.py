"""The PowerShell tool: Bash's lifecycle around `pwsh`."""

import shutil

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.project.keys import YES
from kiosk_tui.tools.bash import Bash
from kiosk_tui.tools.schema import inputs
from kiosk_tui.tools.shell import Shell, checked

SWITCH = "CLAUDE_CODE_USE_POWERSHELL_TOOL"
_QUIET = {"NO_COLOR": "1", "POWERSHELL_UPDATECHECK": "Off", "POWERSHELL_TELEMETRY_OPTOUT": "1"}
# The command travels in a variable, so that bash never reads it.
_LAUNCH = (
    'code=$KIOSK_POWERSHELL; unset KIOSK_POWERSHELL; exec pwsh -NoProfile -NonInteractive -Command "$code"'
)


class PowerShell(Bash):
    name = "PowerShell"
    schema = inputs(
        {"command": Bash.schema["properties"]["command"]},
        {name: Bash.schema["properties"][name] for name in ("description", "timeout", "run_in_background")},
    )
    deferred = True

    @staticmethod
    def obstacle(workspace: Workspace) -> str:
        if not (workspace.setting("powershell") or workspace.environment.get(SWITCH, "").lower() in YES):
            return "it is off; set powershell = true to use it"
        found = shutil.which("pwsh", path=workspace.environment.get("PATH"))
        return "" if found else "pwsh is not on the PATH; install PowerShell 7"

    def access(self, input: Json) -> Access:
        """Kiosk cannot analyse it, so it is judged as a whole and never runs in the sandbox."""
        return Access(self.name, input)

    def _shell(self, command: str, environment: dict[str, str]) -> Shell:
        return Shell(_LAUNCH, environment | _QUIET | {"KIOSK_POWERSHELL": checked(command)})
