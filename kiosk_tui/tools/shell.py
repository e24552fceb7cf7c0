"""How a command is handed to bash, and how bash reports back."""

import fcntl
import os
import re
from pathlib import Path

from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.tools.paths import system_text

MAX_COMMAND = 120_000  # bytes; Linux allows 128 KB in one argument
PREFIX = 'eval "$KIOSK_SETUP"; '  # short and on the first line, so that bash's messages stay true

# Nothing may wait for a person: no pager, editor or password prompt.
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER"), "cat"),
    **dict.fromkeys(
        ("GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"
    ),  # git goes on with the text that it offers
    **dict.fromkeys(("EDITOR", "VISUAL"), "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",  # else a script that is stopped has printed nothing
}
# With the first, gpg prompts on Kiosk's screen; with the second, `cd` goes where the gate did not look.
_WITHHELD = ("GPG_TTY", "CDPATH")
_ANSWERS_BY_EXIT_CODE = re.compile(
    r"(\w+=\S* )*(\S*/)?([ef]?grep|rg|pgrep|diff|cmp|test|\[\[?|git( -[Cc] \S+| --\S+)* (diff|grep)) "
)
_REPORT_DESCRIPTOR = 120  # well above those that scripts open by number


def checked(command: str) -> str:
    if len(os.fsencode(system_text(command, "command"))) > MAX_COMMAND:
        raise ToolError(f"The command is over {MAX_COMMAND:,} bytes. Write it to a file and run that.")
    return command


class Shell:
    """One run of bash, which reports its last command and its directory as it exits."""

    def __init__(self, command: str, environment: dict[str, str]) -> None:
        checked(command)
        self._reader, writer = os.pipe()
        self.descriptor = fcntl.fcntl(writer, fcntl.F_DUPFD_CLOEXEC, _REPORT_DESCRIPTOR)
        os.close(writer)
        os.set_blocking(self._reader, False)
        report = 'builtin printf "%.200s\\0" "$BASH_COMMAND"; builtin pwd -P'
        # The reader is gone once the command has been left to run; that must not change its exit code.
        setup = (
            f"unset KIOSK_SETUP; trap '{{ trap \"\" PIPE; {report}; }} 2>/dev/null >&{self.descriptor}' EXIT"
        )
        self.argv = ["bash", "--norc", "-c", PREFIX + command]
        inherited = {name: value for name, value in environment.items() if name not in _WITHHELD}
        self.environment = inherited | _UNATTENDED | {"KIOSK_SETUP": setup}

    def report(self) -> tuple[bool, Path | None]:
        """Whether exit code 1 only means "no", and the directory, unless bash was killed or replaced."""
        try:
            last_command, _, folder = os.fsdecode(os.read(self._reader, 2**16)).partition("\0")
        except BlockingIOError:
            return False, None
        return bool(_ANSWERS_BY_EXIT_CODE.match(last_command)), Path(folder[:-1]) if folder else None

    def close(self) -> None:
        os.close(self._reader)
        os.close(self.descriptor)
