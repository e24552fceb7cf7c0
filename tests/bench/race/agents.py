"""How each agent is launched: a throwaway home, a bare environment, a loopback model."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

MODEL = "claude-sonnet-5-5"
KEY = "sk-ant-stand-in-0000000000000000000000"
ALLOWED = "--allowedTools=Edit,Bash,Grep,mcp__time"


Call = tuple[str, dict[str, object]]  # a tool's name and its input


@dataclass(frozen=True)
class Agent:
    """A launch recipe. `files` gives the configuration to write under the home folder."""

    program: str
    flags: list[str]
    one_shot: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: Callable[[str, Path], dict[str, object]] = lambda url, project: {}
    allow: list[str] = field(default_factory=list)  # flags under which the features run without a prompt
    last_drawn: str = (
        ""  # text that shows only once the whole interface is there, if that is after it takes keys
    )
    has_hooks: bool = True  # in Claude Code's format
    # How the model calls each tool. The defaults are Claude Code's.
    read: Callable[[str], Call] = lambda path: ("Read", {"file_path": path})
    edit: Callable[[str, str, str], Call] = lambda path, old, new: (
        "Edit",
        {"file_path": path, "old_string": old, "new_string": new},
    )
    shell: Callable[[str], Call] = lambda command: ("Bash", {"command": command})
    grep: str = "Grep"
    delegate: Callable[[str], Call] | None = lambda task: (
        "Agent",
        {"description": "Look", "prompt": task, "run_in_background": False},
    )
    # From a server's command: a file in the project, its content, and the name of the server's tool.
    mcp: Callable[[list[str]], tuple[str, object, str]] | None = lambda command: (
        "servers.json",
        {"mcpServers": {"time": {"command": command[0], "args": command[1:]}}},
        "mcp__time__get_current_time",
    )

    def prepare(self, home: Path, project: Path, url: str) -> tuple[list[str], dict[str, str]]:
        """Write the configuration and return the command and its whole environment."""
        program = shutil.which(self.program, path=os.environ["RACE_PATH"])
        if program is None:
            raise SystemExit(f"{self.program} is not on RACE_PATH")
        for name, content in self.files(url, project).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(json.dumps(content))
        env = {
            "HOME": str(home),
            "PATH": os.environ["RACE_PATH"] + ":/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "SHELL": "/bin/bash",
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
        }
        return [program, *self.flags], env | self.env


AGENTS = {
    "kiosk": Agent(
        "kiosk",
        ["--model", MODEL],
        ["-p"],
        {"KIOSK_ENDPOINT": "anthropic"},
        allow=[ALLOWED, "--trust"],
        last_drawn="compaction reserve",
    ),
    "claude": Agent(
        "claude",
        ["--model", MODEL, "--permission-mode", "default"],
        ["-p"],
        {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "ENABLE_TOOL_SEARCH": "true",  # its default against the real service
        },
        lambda url, project: {
            ".claude.json": {
                "hasCompletedOnboarding": True,
                "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
                "projects": {str(project): {"hasTrustDialogAccepted": True}},
            }
        },
        allow=[ALLOWED],
    ),
    "opencode": Agent(
        "opencode",
        ["--model", f"anthropic/{MODEL}"],
        ["run"],
        {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_PURE": "1",
        },
        lambda url, project: {
            ".config/opencode/opencode.json": {
                "share": "disabled",
                "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}},
            }
        },
        has_hooks=False,
        read=lambda path: ("read", {"filePath": path}),
        edit=lambda path, old, new: ("edit", {"filePath": path, "oldString": old, "newString": new}),
        shell=lambda command: ("bash", {"command": command}),
        grep="grep",
        delegate=lambda task: ("task", {"description": "Look", "prompt": task, "subagent_type": "general"}),
        mcp=lambda command: (
            "opencode.json",
            {"mcp": {"time": {"type": "local", "command": command}}},
            "time_get_current_time",
        ),
    ),
    "pi": Agent(
        "pi",
        ["--provider", "anthropic", "--model", MODEL],
        ["-p"],
        {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1"},
        lambda url, project: {".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": url}}}},
        allow=["--tools", "read,edit,bash,grep"],
        has_hooks=False,
        read=lambda path: ("read", {"path": path}),
        edit=lambda path, old, new: ("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]}),
        shell=lambda command: ("bash", {"command": command}),
        grep="grep",
        delegate=None,
        mcp=None,
    ),
}
# To race two builds or two Pythons, link the second one's `kiosk` onto RACE_PATH under this name.
AGENTS["kiosk-other"] = replace(AGENTS["kiosk"], program="kiosk-other")
