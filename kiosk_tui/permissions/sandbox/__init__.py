"""Containing shell commands with the operating system's help."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from kiosk_tui.contracts.text import decode, visible
from kiosk_tui.permissions.sandbox.settings import SandboxSettings

if sys.platform == "darwin":
    from kiosk_tui.permissions.sandbox import macos as system
else:
    from kiosk_tui.permissions.sandbox import linux as system

__all__ = ["SandboxSettings", "missing", "system"]


@cache
def missing() -> str:
    """Empty if a command can really be contained here, else how to get a sandbox. The first call blocks."""
    if lack := system.lack():
        return lack
    argv, descriptors = system.wrap({Path("/"): "read"}, SandboxSettings())
    try:
        trial = subprocess.run(
            [*argv, "/bin/sh", "-c", ":"],
            pass_fds=descriptors,
            input=b"",
            capture_output=True,
            env={},
            timeout=10,
        )
        failure = trial.returncode and (decode(trial.stderr).strip() or f"exit {trial.returncode}")
    except (OSError, subprocess.TimeoutExpired) as error:
        failure = type(error).__name__
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
    return f"it does not start ({visible(failure[:200])}); {system.remedy()}" if failure else ""
