"""A server's entry with its variables expanded, and the process that it starts."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import visible
from kiosk_tui.integrations.processes import Stream, Supervisor
from kiosk_tui.model.client import child_environment
from kiosk_tui.project.servers import Server
from kiosk_tui.store.folders import make_private

MAX_MESSAGE = 64 * 1024 * 1024
TAIL = 1_500  # characters of a server's log that an error shows
GRACE = 0.5  # seconds for a server to end by itself once its input is closed
PAUSE = 0.005  # seconds between reads; it slows a server that prints without end

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class NeedsSignIn(KioskError):
    pass


class SessionLost(KioskError):
    """The server did not act, so the request can be made again in a new session."""


class Launch:
    def __init__(self, server: Server, root: Path) -> None:
        self.root = root
        self.challenge: Any = None  # the server's last refusal, which names the scopes to sign in for
        self.problems: dict[str, None] = {}
        self._paths = {"CLAUDE_PROJECT_DIR": str(root), **server.variables}
        self._values = child_environment() | self._paths
        self._secrets: dict[str, str] = {}
        self.server = replace(
            server,
            command=tuple(map(self._expand, server.command)),
            url=self._expand(server.url),
            env={name: self._expand(value) for name, value in server.env.items()},
            headers={name.strip(): self._expand(value).strip() for name, value in server.headers.items()},
            oauth={name: self._expand(value) for name, value in server.oauth.items()},
        )
        self.environment = self._values | self.server.env
        self.signs_in = bool(server.url) and "authorization" not in map(str.lower, self.server.headers)

    def redact(self, error: str) -> str:
        """An error can quote a URL or a header, and the model gets to read it."""
        for name, value in self._secrets.items():
            error = error.replace(value, f"${{{name}}}")
        return visible(error)

    def _expand(self, text: str) -> str:
        return _VARIABLE.sub(self._value, text)

    def _value(self, match: re.Match[str]) -> str:
        name, fallback = match.groups()
        value = self._values.get(name)
        if value is None and name in os.environ:
            self.problems[f"${{{name}}} is left out, since it is the model's. Use another variable."] = None
            return fallback or ""
        if value is None and fallback is None:
            self.problems[f"${{{name}}} is not set, so it stays as written. Set it and start again."] = None
            return match[0]
        if value and len(value.strip()) >= 8 and name not in self._paths:
            self._secrets[name] = value.strip()
        return value or fallback or ""


class Child:
    """The SDK's own launcher does not tell when a server dies, and leaves what a wrapper script started."""

    input: asyncio.WriteTransport

    def __init__(self) -> None:
        self.output = asyncio.StreamReader(MAX_MESSAGE)
        self._log = ""
        self._status = 0

    def log(self, text: str) -> None:
        self._log = (self._log + text[-TAIL:])[-TAIL:]

    def last_words(self) -> str:
        log = self._log.replace("\r", "").strip()
        ending = f" It exited with status {self._status}." if self._status else ""
        return f"{ending}\n{log}" if log else ending

    @asynccontextmanager
    async def running(self, launch: Launch) -> AsyncIterator[None]:
        def take(text: str) -> None:
            self.output.feed_data(text.encode())
            if not job.can_print:
                self.output.feed_eof()

        program, *arguments = launch.server.command
        supervisor, (stdin, to_stdin), (from_stderr, stderr) = Supervisor(), os.pipe(), os.pipe()
        errors = Stream(os.fdopen(from_stderr, "rb", 0), self.log)
        writer = os.fdopen(to_stdin, "wb", 0)
        try:
            try:
                if data := launch.server.variables.get("CLAUDE_PLUGIN_DATA"):
                    make_private(Path(data))
                argv = [os.path.expanduser(program), *arguments]
                job = supervisor.start(argv, launch.root, launch.environment, take, (), stdin, stderr)
            except (OSError, ValueError) as error:
                writer.close()
                cause = getattr(error, "strerror", error)
                raise KioskError(f'"{program}" cannot run: {cause}. Check "command" and PATH.') from error
            finally:
                os.close(stdin)
                os.close(stderr)
            job.pause = errors.pause = PAUSE
            self.input, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, writer)
            try:
                yield
            finally:
                if not self.input.is_closing():
                    self.input.abort()
                await asyncio.wait([job.exited], timeout=GRACE)
                self._status = job.exited.result() if job.exited.done() else 0
        finally:
            await supervisor.close()
            errors.drain()
            errors.close()
