"""Kiosk in a process that a test may kill, cap or mount things for. Each is forked from one warm interpreter."""

import asyncio
import contextlib
import ctypes
import inspect
import multiprocessing
import os
import sys
import traceback
from pathlib import Path

import psutil
import pytest

from kiosk_tui import cli
from kiosk_tui.engine.options import Options
from kiosk_tui.project import places
from kiosk_tui.ui.app import KioskApp
from tests.e2e.terminal import bare_environment
from tests.harness import Driver, until
from tests.ui.conftest import Screen

PATIENCE = 45
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.faults.warm"])
_NEW_USER, _NEW_MOUNTS, _READ_ONLY, _REMOUNT = 0x10000000, 0x20000, 1, 32


class Apart:
    """Runs a function of a test module, in the project and with a bare environment."""

    def __init__(self, home, root):
        self.home, self.root = home, root

    def start(self, server, function, *arguments, **variables):
        self._answer, sender = _forks.Pipe(duplex=False)
        environment = bare_environment(self.home, server) | variables
        self.process = _forks.Process(
            target=_child, args=(sender, environment, self.root, places.MANAGED, function, arguments)
        )
        self.process.start()
        sender.close()

    def result(self):
        """What it returned, or None if it was killed."""
        try:
            assert self._answer.poll(PATIENCE), "it hangs"
            kind, value = self._answer.recv()
        except EOFError:
            return None
        finally:
            self.process.kill()
            self.process.join()
        if kind != "returned":
            getattr(pytest, kind)(value)
        return value

    def __call__(self, *arguments, **variables):
        self.start(*arguments, **variables)
        return self.result()

    def left_behind(self):
        """The processes that work in the project."""
        here = psutil.process_iter(["cwd", "cmdline"])
        return [each.info["cmdline"] for each in here if (each.info["cwd"] or "").startswith(str(self.root))]


def _child(sender, environment, root, managed, function, arguments):
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(root)
    places.MANAGED = managed
    try:
        value = function(*arguments)
        sender.send(("returned", asyncio.run(value) if inspect.iscoroutine(value) else value))
    except pytest.skip.Exception as reason:
        sender.send(("skip", str(reason)))
    except BaseException:
        sender.send(("fail", traceback.format_exc()))


def attach(input, output, errors):
    """Take these files as the standard streams."""
    for number, (path, mode) in enumerate([(input, "r"), (output, "w"), (errors, "w")]):
        with open(path, mode) as file:
            os.dup2(file.fileno(), number)
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115


def main(*arguments):
    """The `kiosk` command's exit status."""
    sys.argv = ["kiosk", *arguments]
    with pytest.raises(SystemExit) as leaving:
        cli.main()
    return leaving.value.code


def command(scratch, *arguments, output=None):
    """Its exit status, and what it printed on each stream."""
    files = [scratch / "output", scratch / "errors"]
    files[0].write_text("")
    attach(os.devnull, output or files[0], files[1])
    return main(*arguments), *(file.read_text() for file in files)


@contextlib.asynccontextmanager
async def engine(**options):
    driver = await Driver(Path.cwd(), mode="bypassPermissions", **options).open()
    try:
        yield driver
    finally:
        await driver.workbench.close()


@contextlib.asynccontextmanager
async def screen(**options):
    app = KioskApp(Options(root=Path.cwd(), mode="bypassPermissions", **options))
    async with app.run_test(size=(400, 40)) as pilot:
        await until(lambda: app.host and not app.host.panes.paused)
        yield Screen(app, pilot)
    await app.host.workbench.close()


class Disk:
    """A real file system of 1 MB over a folder, which only this process and its children see."""

    def __init__(self, folder):
        self._folder, self._system = folder, ctypes.CDLL(None)
        user, group = os.getuid(), os.getgid()
        try:
            if self._system.unshare(_NEW_USER | _NEW_MOUNTS):
                raise OSError
            maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
            for name, text in maps.items():
                Path("/proc/self", name).write_text(text)
            self._mount(0)
        except (OSError, AttributeError):
            pytest.skip("this system gives no private mount namespace")

    def fill(self):
        with contextlib.suppress(OSError), open(self._folder / "filler", "ab", 0) as file:
            while True:
                file.write(bytes(2**16))

    def free(self):
        (self._folder / "filler").unlink()

    def protect(self, read_only=True):
        self._mount(_REMOUNT | _READ_ONLY * read_only)

    def _mount(self, flags):
        if self._system.mount(b"tmpfs", bytes(self._folder), b"tmpfs", ctypes.c_ulong(flags), b"size=1m"):
            raise OSError("cannot mount")
