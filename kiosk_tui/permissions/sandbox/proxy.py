"""The HTTP proxy through which one contained command reaches the listed hosts."""

import asyncio
import re
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, suppress
from socket import socket

from kiosk_tui.permissions.rules import matches_host
from kiosk_tui.permissions.sandbox import SandboxSettings, system

MAX_CONNECTIONS, MAX_NOTES, CONNECT_SECONDS = 128, 10, 8
Resolver = Callable[[str], Awaitable[list[str]]]  # a host's addresses, or none if any is local or private
_REQUEST = re.compile(
    rb"(?:CONNECT |(?P<method>[A-Z]+) http://)(?P<site>(?P<host>[\w.-]{1,254})(?::(?P<port>\d{1,5}))?)"
    rb"(?P<path>/\S*)? (?P<version>HTTP/1\.[01])\r\n(?P<rest>(?s:.*))"
)


class Proxy:
    def __init__(self, settings: SandboxSettings, resolve: Resolver) -> None:
        self._settings, self._resolve, self.is_needed = settings, resolve, bool(settings.allowed_domains)
        self.notes: list[str] = []  # most clients do not show why a proxy refused them

    def open(self, undo: ExitStack) -> tuple[int, list[str], list[int]]:
        """Its port, and the arguments and descriptors that lead a command to it. Any thread may undo this."""
        door = system.Door()
        task = asyncio.create_task(self._serve(door))
        task.add_done_callback(lambda _: door.close())
        undo.callback(lambda: task.get_loop().call_soon_threadsafe(task.cancel))
        values = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://127.0.0.1:{door.port}")
        values["no_proxy"] = "localhost,127.0.0.1,::1"
        variables = [f"{spelled}={values[name]}" for name in values for spelled in (name, name.upper())]
        return door.port, [*door.argv, "env", *variables], door.descriptors

    async def _serve(self, door: system.Door) -> None:
        room = asyncio.Semaphore(MAX_CONNECTIONS)  # each one takes two of Kiosk's descriptors
        with await door.listener() as listener:
            listener.setblocking(False)
            async with asyncio.TaskGroup() as group:
                while await room.acquire():
                    client, _ = await asyncio.get_running_loop().sock_accept(listener)
                    group.create_task(self._attend(client)).add_done_callback(lambda _: room.release())

    async def _attend(self, client: socket) -> None:
        reader, writer = await asyncio.open_connection(sock=client)
        host = "that address"
        with closing(writer), suppress(EOFError):
            try:
                if not (request := _REQUEST.fullmatch(await reader.readuntil(b"\r\n\r\n"))):
                    raise PermissionError("its proxy takes only CONNECT and http:// requests for a host name")
                host = request["host"].decode().lower().rstrip(".")
                answers, server = await self._connect(host, int(request["port"] or 80))
            except (OSError, ValueError, OverflowError, asyncio.LimitOverrunError) as error:
                why = f"The sandbox cannot reach {host}: {str(error) or 'it timed out'}."
                self.notes = list(dict.fromkeys([*self.notes, why]))[:MAX_NOTES]
                status = 403 if isinstance(error, PermissionError) else 502
                writer.write(f"HTTP/1.1 {status} {why}\r\nConnection: close\r\n\r\n{why}\n".encode())
                return
            with closing(server):
                if request["method"]:  # one request a connection, since the next may be for another host
                    line = b" ".join((request["method"], request["path"] or b"/", request["version"]))
                    server.write(b"%b\r\nHost: %b\r\nConnection: close\r\n" % (line, request["site"]))
                    server.write(re.sub(rb"(?im)^(host|connection|proxy-[\w-]+):.*\n", b"", request["rest"]))
                else:
                    writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                await asyncio.gather(_copy(reader, server), _copy(answers, writer))

    async def _connect(self, host: str, port: int) -> tuple[StreamReader, StreamWriter]:
        """The lists come first, because even a lookup carries a name out."""
        if denial := next((each for each in self._settings.denied_domains if matches_host(each, host)), ""):
            raise PermissionError(f"sandbox.network.deniedDomains covers it with {denial}")
        if not any(matches_host(each, host) for each in self._settings.allowed_domains):
            raise PermissionError("it is not in sandbox.network.allowedDomains")
        failure: OSError = PermissionError("sandbox.network.allowedDomains opens no local or private address")
        for address in await self._resolve(host):  # by number, so that no second lookup gives another answer
            try:
                return await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_SECONDS)
            except OSError as error:
                failure = error
        raise failure


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    try:
        while data := await reader.read(2**18):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except OSError:
        writer.close()  # which ends the other direction too
