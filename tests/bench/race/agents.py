"""How each agent is launched: a throwaway home, a bare environment, a loopback model."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

MODEL = "claude-sonnet-5-5"
KEY = "sk-ant-stand-in-0000000000000000000000"


@dataclass(frozen=True)
class Agent:
    """A launch recipe. `files` gives the configuration to write under the home folder."""

    program: str
    flags: list[str]
    one_shot: list[str]
    read_tool: tuple[str, str]  # the tool's name and the name of its path parameter
    env: dict[str, str] = field(default_factory=dict)
    files: Callable[[str, Path], dict[str, object]] = lambda url, project: {}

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
        "kiosk", ["--model", MODEL], ["-p"], ("Read", "file_path"), {"KIOSK_ENDPOINT": "anthropic"}
    ),
    "claude": Agent(
        "claude",
        ["--model", MODEL, "--permission-mode", "default"],
        ["-p"],
        ("Read", "file_path"),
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
    ),
    "opencode": Agent(
        "opencode",
        ["--model", f"anthropic/{MODEL}"],
        ["run"],
        ("read", "filePath"),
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
    ),
    "pi": Agent(
        "pi",
        ["--provider", "anthropic", "--model", MODEL],
        ["-p"],
        ("read", "path"),
        {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1"},
        lambda url, project: {".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": url}}}},
    ),
}
