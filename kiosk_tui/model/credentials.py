"""The model's secrets: keeping them from other programs, and getting one from `apiKeyHelper`."""

import asyncio
import contextlib
import os
import re
import signal
import time
from collections.abc import Mapping
from subprocess import DEVNULL, PIPE

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.secrets import protect
from kiosk_tui.contracts.text import decode

HELPER_SECONDS = 30
MAX_KEY_BYTES = 32 * 1024

# A cloud's general credentials are not here: the user's own commands need them.
_FOR_THE_MODEL = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_AWS_API_KEY",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "ANTHROPIC_IDENTITY_TOKEN",
    "ANTHROPIC_IDENTITY_TOKEN_FILE",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
)


def child_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _FOR_THE_MODEL}


def protect_known(stored_key: str | None) -> None:
    names = [name for name in _FOR_THE_MODEL if not name.endswith(("_FILE", "_HEADERS"))]
    protect(stored_key, *map(os.environ.get, [*names, "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]))
    protect(*re.findall(r"(?i)(?:key|token|auth)[\w-]*:(.*)", os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "")))


def protect_sent(headers: Mapping[str, str]) -> None:
    """Only a request shows what a helper, a profile or a cloud's sign-in gave."""
    protect(headers.get("x-api-key"), headers.get("authorization", "").partition("Bearer ")[2])


def number_in(variable: str, default: float) -> float:
    try:
        return float(os.environ.get(variable) or default)
    except ValueError:
        raise KioskError(f"{variable} must be a number, not {os.environ[variable]!r}.") from None


def fits_a_header(key: str) -> bool:
    return bool(re.fullmatch(r"[!-~]+", key))


class KeyHelper:
    """A command that prints a key. No message quotes it or its output: either may hold the secret."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._lock = asyncio.Lock()
        self._key, self._fetched = "", 0.0

    async def key(self) -> str:
        lifetime = number_in("CLAUDE_CODE_API_KEY_HELPER_TTL_MS", 300_000) / 1000
        async with self._lock:
            # The wall clock, because a key also ages while the machine sleeps.
            if not self._key or time.time() - self._fetched >= lifetime:
                self._key, self._fetched = await self._run(), time.time()
            return self._key

    def refused(self, key: str) -> None:
        if key == self._key:  # or another request has already replaced it
            self._key = ""

    async def _run(self) -> str:
        process = await asyncio.create_subprocess_shell(
            self._command,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=DEVNULL,
            env=child_environment(),
            start_new_session=True,
        )
        assert process.stdout
        try:
            async with asyncio.timeout(HELPER_SECONDS):
                await process.stdout.readexactly(MAX_KEY_BYTES)
            fault = "printed too much for a key"
        except TimeoutError:
            fault = f"gave no key in {HELPER_SECONDS} s (it has no terminal to ask on)"
        except asyncio.IncompleteReadError as output:
            key = decode(output.partial).strip()
            if (status := await _status(process)) == 0 and fits_a_header(key):
                return key
            fault = (
                f"ended with status {status}" if status else "must print one key and nothing else, then end"
            )
        finally:
            if process.returncode != 0 or not process.stdout.at_eof():
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                await _status(process)
        raise KioskError(f"The apiKeyHelper command {fault}. Run it in a terminal to see why.")


async def _status(process: asyncio.subprocess.Process) -> int | None:
    """None if it lingers."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(process.communicate(), 2)
    return process.returncode
