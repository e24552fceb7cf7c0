"""Language servers: one process for each server and folder, started when it is first needed."""

import asyncio
import itertools
import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, to_json
from kiosk_tui.integrations.mcp.launch import Child, Launch
from kiosk_tui.project.language_servers import LanguageServer
from kiosk_tui.store.checkpoints import Change

SECONDS = 60  # for an answer
PUSH_SECONDS = 10  # for diagnostics that a server sends when it likes, and not at all if they are the same
QUIET_SECONDS = 0.15  # they can come in instalments
MAX_STARTS = 3
_CAPABILITIES = {
    "textDocument": {
        "diagnostic": {},
        "publishDiagnostics": {"versionSupport": True, "relatedInformation": True},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    },
    "workspace": {"configuration": True},
}


def path_of(uri: str) -> Path:
    return Path(unquote(re.sub("^file://[^/]*", "", uri), errors="surrogateescape"))


class Client:
    def __init__(self, server: LanguageServer, root: Path, starts: int) -> None:
        self.server, self.root, self.starts = server, root, starts
        self.failure = ""
        self.turn = asyncio.Lock()  # held while the server must go on seeing one version of a file
        self.texts: dict[Path, str] = {}  # the open documents
        self._child, self._numbers = Child(), itertools.count(1)
        self._answers: dict[int, asyncio.Future[Json]] = {}
        self._versions: dict[Path, int] = {}
        self._pushed: dict[Path, list[Json]] = {}
        self._arrived: dict[Path, asyncio.Event] = {}
        self._can: asyncio.Future[Json] = asyncio.Future()
        self.task = asyncio.create_task(self._run())

    async def ready(self) -> Json:
        """The server's capabilities."""
        return await self._outcome(self._can)

    async def request(self, method: str, params: Json) -> Any:
        self._answers[number := next(self._numbers)] = asyncio.Future()
        self._send(id=number, method=method, params=params)
        if error := (answer := await self._outcome(self._answers[number])).get("error"):
            raise KioskError(f"{self.server.process.name} could not answer: {error.get('message')}")
        return answer.get("result")

    def show(self, path: Path, text: str) -> None:
        """Make this the server's version of the file."""
        if self.texts.get(path) == text:
            return
        self._versions[path], self._arrived[path] = next(self._numbers), asyncio.Event()
        document = {"uri": path.as_uri(), "version": self._versions[path]}
        if path in self.texts:
            self._notify("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])
            self._notify("textDocument/didSave", textDocument={"uri": path.as_uri()})
        else:
            document |= {"languageId": self.server.languages[path.suffix.lower()], "text": text}
            self._notify("textDocument/didOpen", textDocument=document)
        self.texts[path] = text

    def changed(self, changes: Sequence[Change]) -> None:
        if changes and self._can.done():  # the types are created (1), changed (2) and deleted (3)
            news = [{"uri": c.path.as_uri(), "type": 2 + (not c.after) - (not c.before)} for c in changes]
            self._notify("workspace/didChangeWatchedFiles", changes=news)

    def forget(self, path: Path) -> None:
        del self.texts[path]
        self._notify("textDocument/didClose", textDocument={"uri": path.as_uri()})

    async def diagnostics(self, path: Path) -> list[Json]:
        if (await self.ready()).get("diagnosticProvider") is not None:
            report = await self.request("textDocument/diagnostic", {"textDocument": {"uri": path.as_uri()}})
            return list(report["items"])
        if not (arrived := self._arrived[path]).is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), PUSH_SECONDS)
                await asyncio.sleep(QUIET_SECONDS)
            arrived.set()
        return self._pushed.get(path, [])

    async def _outcome(self, future: asyncio.Future[Json]) -> Json:
        ends: list[asyncio.Future[Any]] = [future, self.task]
        await asyncio.wait(ends, timeout=SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not future.done():
            why = self.failure or ("was stopped." if self.task.done() else f"gave no answer in {SECONDS} s.")
            raise KioskError(f"The language server {self.server.process.name} {why}")
        return future.result()

    async def _run(self) -> None:
        launch, folder = Launch(self.server.process, self.root), self.root.as_uri()
        start = {"processId": os.getpid(), "rootUri": folder, "capabilities": _CAPABILITIES}
        start["workspaceFolders"] = [{"uri": folder, "name": self.root.name}]
        start["initializationOptions"] = self.server.entry.get("initializationoptions") or {}
        try:
            async with self._child.running(launch):
                self._send(id=0, method="initialize", params=start)
                while header := await self._child.output.readuntil(b"\r\n\r\n"):
                    size = int(re.findall(rb"(?i)content-length: *(\d+)", header)[-1])
                    self._take(json.loads(await self._child.output.readexactly(size)))
        except Exception as error:  # whatever a server sends, it only loses its own use
            cause = "" if isinstance(error, EOFError) else f" {error}"
            self.failure = launch.redact(f"is not running.{cause}{self._child.last_words()}")

    def _take(self, message: Json) -> None:
        method, params = message.get("method"), message.get("params") or {}
        settings = self.server.entry.get("settings")
        if method == "textDocument/publishDiagnostics":
            path = path_of(params["uri"])
            if path in self.texts and params.get("version") in (None, self._versions[path]):
                self._pushed[path] = params["diagnostics"]
                self._arrived[path].set()
        elif method == "workspace/configuration":
            parts = [_part(settings, item.get("section") or "") for item in params["items"]]
            self._send(id=message["id"], result=parts)
        elif method and "id" in message:  # nothing else is done for a server, least of all an edit
            self._send(id=message["id"], result=None)
        elif message.get("id") == 0:
            if "error" in message:
                raise KioskError(message["error"]["message"])
            self._can.set_result(message["result"]["capabilities"])
            self._notify("initialized")
            if settings:
                self._notify("workspace/didChangeConfiguration", settings=settings)
        elif not method and message.get("id") in self._answers:
            self._answers.pop(message["id"]).set_result(message)

    def _notify(self, method: str, **params: object) -> None:
        self._send(method=method, params=params)

    def _send(self, **message: object) -> None:
        if not self._child.input.is_closing():
            body = to_json({"jsonrpc": "2.0", **message})
            self._child.input.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))


def _part(settings: Any, section: str) -> Any:
    for name in filter(None, section.split(".")):
        settings = settings.get(name) if isinstance(settings, dict) else None
    return settings


class LanguageServers:
    """Shared by all the conversations and agents of one run of Kiosk."""

    def __init__(self) -> None:
        self.configured: Sequence[LanguageServer] = ()
        self.clients: list[Client] = []

    def configure(self, servers: Sequence[LanguageServer]) -> None:
        self.configured = servers
        self.stop(lambda client: client.server not in servers)

    def stop(self, unwanted: Callable[[Client], bool]) -> None:
        self.clients = [client for client in self.clients if not client.task.cancelled()]
        for client in filter(unwanted, self.clients):
            if not client.task.cancelling():
                client.task.cancel()

    def changed(self, changes: Sequence[Change]) -> None:
        for client in self.clients:
            client.changed(changes)

    def serving(self, path: Path) -> LanguageServer | None:
        return next((each for each in self.configured if path.suffix.lower() in each.languages), None)

    def client(self, server: LanguageServer, root: Path) -> Client:
        mine = [each for each in self.clients if (each.server, each.root) == (server, root)]
        last = next((each for each in reversed(mine) if not each.task.cancelling()), None)
        if not last or (last.failure and last.starts < MAX_STARTS):
            self.clients.append(last := Client(server, root, last.starts + 1 if last else 1))
        return last

    async def close(self) -> None:
        self.configure(())
        await asyncio.gather(*(client.task for client in self.clients), return_exceptions=True)
