"""Command hooks: running one, taking its exports, and telling a refusal from a breakage."""

import asyncio
import json
import os
import re
import shlex
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from kiosk_tui.integrations.hooks.answers import Reply
from kiosk_tui.integrations.hooks.requests import MAX_OUTPUT
from kiosk_tui.integrations.processes import Stream, Supervisor
from kiosk_tui.project.hooks import EVENTS, Hook
from kiosk_tui.store.folders import make_private

SHELL = ("bash", "--norc", "-c")  # many hooks are written where `sh` is bash
SETTLE = 0.05  # seconds for a `tee` to pass on the last of the output

# These exit with 2, as a refusal does, when they cannot even start the script.
_NOT_STARTED = re.compile(
    r"(\S*[Pp]ython[\d.]*: can't open file .*\[Errno \d+\]|\S*sh: \d+: (cannot|Can't) open "
    r"|Can't open perl script |error: Failed to spawn: .*\n\s*Caused by: ).*"
)
_SYNTAX_ERROR = re.compile(r"(?:\S*sh: (-c)|(.*?)): (?:line )?\d+: (?:[Ss]yntax error|unexpected EOF)")
_QUOTED = re.compile(r"\\.|'[^']*'|\"(?:\\.|[^\"\\])*\"")
# A shell reads the file, since exports hold `$PATH` and `$(...)`. The variables are printed before and after.
_READ_EXPORTS = """
show() { "$1" -ISc 'import json, os; print(json.dumps(dict(os.environ)))'; }
show "$0"; set -a; . "$1" >&2; set +a; show "$0"; exit
"""


class Commands:
    def __init__(self, root: Path, environment: dict[str, str]) -> None:
        self._root, self._environment = root, environment
        self._supervisor = Supervisor()
        self._exporting = asyncio.Lock()  # so that two additions to PATH both hold

    async def run(self, hook: Hook, input: bytes, folder: str) -> Reply:
        cwd = Path(folder) if os.path.isdir(folder) else self._root
        variables = {"CLAUDE_PROJECT_DIR": str(self._root), **dict(hook.variables)}
        if data := variables.get("CLAUDE_PLUGIN_DATA"):
            make_private(Path(data))
        argv = self._argv(hook, variables)
        if EVENTS[hook.event].exports:
            with tempfile.NamedTemporaryFile(prefix="kiosk-env-") as file:
                reply = await self._execute(argv, cwd, variables | {"CLAUDE_ENV_FILE": file.name}, input)
                if os.stat(file.name).st_size and (problem := await self._export(file.name, cwd, variables)):
                    return replace(reply, fault=f"its CLAUDE_ENV_FILE has an error: {problem}")
        else:
            reply = await self._execute(argv, cwd, variables, input)
        if reply.code == 2 and not reply.stdout.strip() and _never_started(hook, reply.stderr.strip()):
            return replace(reply, code=None, fault=f"it could not start{self._advice(hook, variables, cwd)}")
        if reply.code not in (0, 2):
            fault = _ending(reply.code or 0)
            return replace(reply, fault=fault + self._advice(hook, variables, cwd))
        if ": [[: not found" in reply.stderr:
            return replace(reply, fault="`[[` needs bash: start the script with #!/usr/bin/env bash")
        return reply

    async def close(self) -> None:
        await self._supervisor.close()

    def _argv(self, hook: Hook, variables: dict[str, str]) -> list[str]:
        words = [hook.target, *(hook.args or ())]
        for name, value in variables.items():
            # A shell gets any other value from the environment, where it cannot be read as code.
            if hook.args is not None or shlex.quote(value) == value:
                words = [word.replace(f"${{{name}}}", value) for word in words]
        return words if hook.args is not None else [*SHELL, *words]

    async def _execute(self, argv: list[str], cwd: Path, variables: dict[str, str], input: bytes) -> Reply:
        stdout, stderr = _Kept(), _Kept()
        # From a file, the input has an end and never waits for a reader.
        with tempfile.TemporaryFile() as stdin:
            stdin.write(input)
            stdin.seek(0)
            reader, writer = os.pipe()
            errors = Stream(os.fdopen(reader, "rb", 0), stderr.add)
            try:
                environment = self._environment | variables
                job = self._supervisor.start(argv, cwd, environment, stdout.add, (), stdin.fileno(), writer)
            finally:
                os.close(writer)  # the stream closes itself once nothing can write to it
        try:
            code = await asyncio.shield(job.exited)
            job.drain()
            errors.drain()
            if job.can_print or errors.can_print:
                await asyncio.sleep(SETTLE)
        except asyncio.CancelledError as stopped:
            await job.stop()
            errors.drain()
            self._supervisor.release(job)
            stopped.add_note(stderr.text)
            raise
        for stream in (job, errors):
            stream.drain()
            stream.on_output, stream.pause = _discard, 0.1
        self._supervisor.watch(job, errors.close)  # what it left in the background goes on, unawaited
        return Reply(code, stdout.text, stderr.text)

    async def _export(self, path: str, cwd: Path, variables: dict[str, str]) -> str:
        """Apply the file to the environment. Returns what was wrong with it."""
        async with self._exporting:
            argv = [*SHELL, _READ_EXPORTS, sys.executable, path]
            reply = await self._execute(argv, cwd, variables, b"")
            if len(lines := reply.stdout.splitlines()) != 2:
                return reply.stderr.strip()[:500] or "it exits"
            before, after = map(json.loads, lines)
            self._environment.update(after.items() - before.items())
            for name in before.keys() - after.keys():
                self._environment.pop(name, None)
        return reply.stderr.strip()[:500] if path in reply.stderr else ""

    def _advice(self, hook: Hook, variables: dict[str, str], cwd: Path) -> str:
        unquoted = _QUOTED.sub("", hook.target)
        for name, value in variables.items():
            if " " in value and re.search(rf"\$\{{?{name}\b", unquoted):
                return f'. The path in ${name} holds a space, so put it in quotes: "${name}"'
        if cwd != self._root and not any(name in hook.summary for name in variables):
            return f'. It ran in {cwd}; a path from the project starts with "$CLAUDE_PROJECT_DIR"'
        return ""


class _Kept:
    """The start of a stream."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._room = MAX_OUTPUT

    def add(self, text: str) -> None:
        if self._room >= 0:
            kept = text if len(text) <= self._room else f"{text[: self._room]}\n[The rest was cut.]"
            self._parts.append(kept)
            self._room -= len(text)

    @property
    def text(self) -> str:
        return "".join(self._parts)


def _discard(text: str) -> None:
    """Nobody reads what a finished hook's children print."""


def _never_started(hook: Hook, stderr: str) -> bool:
    # A checker that the hook ran can report a syntax error too, but in some other file.
    if (error := _SYNTAX_ERROR.match(stderr[:1000])) and error[1]:
        return True
    if "exit 2" in hook.target:  # as in `guard.py || exit 2`, which means to refuse if it cannot run
        return False
    if error:
        return os.path.basename(error[2]) in re.split(r"[\s/\"']", hook.summary)
    return len(stderr) < 5000 and bool(_NOT_STARTED.fullmatch(stderr))


def _ending(code: int) -> str:
    known = {126: "it is not executable (try chmod +x)", 127: "its program or script was not found"}
    return known.get(code, f"it exited with {code}" if code > 0 else f"it was killed by signal {-code}")
