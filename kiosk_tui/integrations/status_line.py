"""Running the user's `statusLine` command."""

import asyncio
import os
import tempfile
from collections import deque
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, to_json
from kiosk_tui.integrations.hooks.commands import SHELL
from kiosk_tui.integrations.processes import Supervisor

SECONDS, MAX_BYTES = 10, 16 * 1024
# A job's output loses its colours, so the command's output and its errors change places.
_SWAP = "exec 3>&1 1>&2 2>&3 3>&-; "


async def run_status_command(
    supervisor: Supervisor, command: str, facts: Json, cwd: Path, environment: dict[str, str]
) -> str:
    """What it prints, escapes and all."""
    errors: deque[str] = deque(maxlen=4)
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with tempfile.TemporaryFile() as stdin, os.fdopen(reader, "rb", 0) as output, os.fdopen(writer, "wb"):
        stdin.write(to_json(facts))
        stdin.seek(0)
        job = supervisor.start(
            [*SHELL, _SWAP + command], cwd, environment, errors.append, (), stdin.fileno(), writer
        )
        job.pause = 0.05
        supervisor.watch(job, errors.clear)  # a script may leave a child behind, to refresh a cache
        if not (await asyncio.wait([job.exited], timeout=SECONDS))[0]:
            await job.stop()
            raise KioskError(f"it did not end in {SECONDS} s")
        job.drain()
        printed = (output.read(MAX_BYTES) or b"").decode(errors="replace")
    if (code := job.exited.result()) and not printed.strip():
        raise KioskError("".join(errors).strip().rpartition("\n")[2] or f"it exited with {code}")
    return printed
