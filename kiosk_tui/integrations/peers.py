"""The channel between one user's Kiosks: a Unix socket each, which answers a line of JSON with another."""

import asyncio
import contextlib
import json
import os
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json, to_json
from kiosk_tui.store.folders import data_folder, make_private

PATIENCE = 2  # seconds
MAX_MESSAGE = 16_000  # characters
MAX_LINE = 2**18
MAX_ADDRESS = 100  # bytes in a socket's path; systems allow 103 to 107
_MACHINE = f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"  # machines can share a home folder


@dataclass(frozen=True)
class Peer:
    socket: str
    pid: int
    id: str = ""
    name: str = ""
    folder: str = ""
    state: str = "not answering"
    work: list[Json] = field(default_factory=list)

    def __str__(self) -> str:
        title = f"{self.id[:8] or f'process {self.pid}'}  {self.state}  {self.name}  {self.folder}".strip()
        work = (f"  {each['id']}  {each['title']}  {each['doing']}".rstrip() for each in self.work)
        return "\n".join([title, *work])


def socket_folder() -> Path:
    """Within Kiosk's data, which is a protected path and which the sandbox hides."""
    folder = make_private(data_folder() / "running")
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise KioskError(
            f"{folder} is not a folder that only you can open. Remove it, and start Kiosk again."
        )
    return folder


async def serve(answer: Callable[[Json], Json]) -> None:
    """Until cancelled."""

    async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            request = json.loads(await asyncio.wait_for(reader.readline(), PATIENCE))
            writer.write(to_json(answer(dict(request))) + b"\n")

    path = socket_folder() / f"{_MACHINE}-{os.getpid()}-{os.urandom(6).hex()}"
    try:
        with _address(path) as address:
            server = await asyncio.start_unix_server(attend, address, limit=MAX_LINE)
        with contextlib.closing(server):
            await asyncio.Future()
    finally:
        path.unlink(missing_ok=True)


async def ask(socket: str, request: Json) -> Json:
    async with asyncio.timeout(PATIENCE):
        with _address(socket_folder() / socket) as address:
            reader, writer = await asyncio.open_unix_connection(address, limit=MAX_LINE)
        with contextlib.closing(writer):
            writer.write(to_json(request) + b"\n")
            return dict(json.loads(await reader.readline()))


async def running() -> list[Peer]:
    found = await asyncio.gather(*map(_look, sorted(socket_folder().glob("*-[0-9]*-*"))))
    return [peer for peer in found if peer]


async def _look(path: Path) -> Peer | None:
    with contextlib.suppress(OSError, ValueError):
        machine, pid, _ = path.name.split("-")
        try:
            said = await ask(path.name, {})
            about = {name: said[name] for name in ("id", "name", "folder", "state", "work") if name in said}
            return Peer(path.name, int(pid), **about) if about else None
        except TimeoutError:  # suspended, most likely
            return Peer(path.name, int(pid))
        except ConnectionRefusedError:
            from psutil import pid_exists

            if machine == _MACHINE and not pid_exists(int(pid)):  # else it may be just about to listen
                path.unlink()
    return None


@contextlib.contextmanager
def _address(path: Path) -> Iterator[str]:
    """A path that is too long for a socket is reached through a short-lived link."""
    if len(os.fsencode(path)) <= MAX_ADDRESS:
        yield str(path)
        return
    with tempfile.TemporaryDirectory(prefix="kiosk-", dir="/tmp") as private:
        os.symlink(path.parent, f"{private}/to")
        yield f"{private}/to/{path.name}"
