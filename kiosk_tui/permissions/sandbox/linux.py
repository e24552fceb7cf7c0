"""Containment with bubblewrap."""

import asyncio
import errno
import os
import shutil
import socket
import struct
import sys
import tempfile
from pathlib import Path

from kiosk_tui.permissions.sandbox.settings import Layout, SandboxSettings, pinned

# Not PATH, which often starts with a folder that a contained command can write.
_FOLDERS = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin:/home/linuxbrew/.linuxbrew/bin"
_ISOLATION = (
    "--unshare-all --unshare-user --cap-drop ALL --dev /dev --proc /proc --ro-bind /proc/sys /proc/sys"
)
# The architecture as seccomp names it, and the numbers of `socket` and `socketpair`.
_MACHINES = {"x86_64": (0xC000003E, 41, 53), "aarch64": (0xC00000B7, 198, 199)}
_LISTEN = """import socket as s; made = s.create_server(("127.0.0.1", {}), backlog=1024)
s.send_fds(s.socket(fileno={}), [b"."], [made.fileno()])"""


class Door:
    """The proxy's port. It is opened inside the sandbox and handed out, so no host socket stays within reach."""

    def __init__(self) -> None:
        self._outer, self._inner = socket.socketpair()
        self.port, inner = 61080, self._inner.fileno()  # a port above those that the kernel gives out
        script = f'"$0" -IS -c "$1" || echo "The sandbox has no network." >&2; exec "${{@:2}}" {inner}<&-'
        python, code = os.path.realpath(sys.executable), _LISTEN.format(self.port, inner)
        self.argv, self.descriptors = ["bash", "--norc", "-pc", script, python, code], [inner]

    async def listener(self) -> socket.socket:
        loop, sent = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._outer, sent.set)
        try:
            await sent.wait()
        finally:
            loop.remove_reader(self._outer)
        return socket.socket(fileno=socket.recv_fds(self._outer, 1, 1)[1][0])

    def close(self) -> None:
        self._outer.close()
        self._inner.close()


def lack() -> str:
    if os.uname().machine not in _MACHINES:
        return f"it needs a machine that is {' or '.join(_MACHINES)}"
    return "" if _program() else "install bubblewrap, such as with `sudo apt install bubblewrap`"


def remedy() -> str:
    if os.path.exists("/proc/sys/kernel/apparmor_restrict_unprivileged_userns"):
        return (
            "AppArmor restricts user namespaces, so put `profile bwrap /usr/bin/bwrap flags=(unconfined) "
            "{ userns, }` in /etc/apparmor.d/bwrap and run `sudo systemctl reload apparmor`"
        )
    return "bubblewrap needs user namespaces, so allow them in this system or container"


def wrap(layout: Layout, settings: SandboxSettings) -> tuple[list[str], list[int]]:
    """What goes before a command's arguments, and the descriptors to pass with it and then close."""
    mounts = ["--ro-bind", "/", "/"]
    # A mount point cannot be renamed. These end up buried, so that files can still move between them.
    for folder in pinned(layout):
        mounts += ["--ro-bind-try", str(folder), str(folder)]
    locks = []
    for path, level in sorted(layout.items())[1:]:
        if level != "hide":
            mounts += ["--bind-try" if level == "write" else "--ro-bind-try", str(path), str(path)]
        elif os.path.isdir(path):
            mounts += ["--tmpfs", str(path)]
            locks += ["--remount-ro", str(path)]
        elif os.path.exists(path):
            mounts += ["--ro-bind", os.devnull, str(path)]  # without device access, so opening it fails
    options = b"".join(os.fsencode(word) + b"\0" for word in (*mounts, *locks, *_ISOLATION.split()))
    descriptors = [_unnamed_file(options), _unnamed_file(_socket_filter(settings.allow_unix_sockets))]
    return [_program(), "--args", str(descriptors[0]), "--seccomp", str(descriptors[1]), "--"], descriptors


def _program() -> str:
    return shutil.which("bwrap", path=f"{_FOLDERS}:{Path.home()}/.nix-profile/bin") or ""


def _unnamed_file(data: bytes) -> int:
    """Some builds of Python, conda-forge's among them, have no `os.memfd_create`."""
    with tempfile.TemporaryFile() as file:
        os.pwrite(file.fileno(), data, 0)
        return os.dup(file.fileno())


def _socket_filter(allows_unix: bool) -> bytes:
    """A seccomp program against the sockets that reach past a network namespace."""
    architecture, socket, socketpair = _MACHINES[os.uname().machine]
    load, mask, equals, at_least, answer = 0x20, 0x54, 0x15, 0x35, 0x06
    # A line goes on to the next unless it jumps: (operation, operand, if true, if false).
    lines: dict[str, tuple[int, int, str, str]] = {
        "architecture": (load, 4, "", ""),
        "native": (equals, architecture, "", "refuse"),
        "call": (load, 0, "", ""),
        "x32": (at_least, 0x40000000, "refuse", ""),
        "io_uring_setup": (equals, 425, "refuse", ""),  # it can open sockets too
        "socketpair": (equals, socketpair, "type", ""),
        "socket": (equals, socket, "", "allow"),
        "family": (load, 16, "", ""),
        "unix": (equals, 1, "allow" if allows_unix else "refuse", ""),
        "vsock": (equals, 40, "refuse", "allow"),
        "type": (load, 24, "", ""),
        "without flags": (mask, 0xF, "", ""),
        "stream": (equals, 1, "allow", ""),
        "packets": (equals, 5, "allow", "allow" if allows_unix else "refuse"),  # datagrams can go anywhere
        "allow": (answer, 0x7FFF0000, "", ""),
        "refuse": (answer, 0x50000 | errno.EPERM, "", ""),
    }
    names = list(lines)
    return b"".join(
        struct.pack("HBBI", operation, *(names.index(to) - at - 1 if to else 0 for to in jumps), operand)
        for at, (operation, operand, *jumps) in enumerate(lines.values())
    )
