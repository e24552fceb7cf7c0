"""Containment with sandbox-exec."""

import os
import socket

from kiosk_tui.permissions.sandbox.settings import Layout, SandboxSettings, pinned

_PROGRAM = "/usr/bin/sandbox-exec"
# Of the rules that match, the last one holds.
_BASE = """(version 1)
(deny default)
(allow file-read* process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx") (subpath "/dev/fd"))"""
_LOOPBACK = """(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_PROXY = '(allow network-outbound (remote ip "localhost:{}"))'
_UNIX_SOCKETS = """(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local unix-socket))
(allow network-outbound (remote unix-socket))"""
_LEVELS = {
    "write": "(allow file-read* file-write* {0})",
    "read": "(allow file-read* {0}) (deny file-write* {0})",
    "hide": "(deny file-read* file-write* {0}) (allow file-read-metadata {0})",
}


class Door:
    """The proxy's port, on the localhost that the sandbox shares with the host."""

    def __init__(self) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port, self.close = self._socket.getsockname()[1], self._socket.close
        self.argv, self.descriptors = list[str](), list[int]()

    async def listener(self) -> socket.socket:
        return self._socket


def lack() -> str:
    return "" if os.path.exists(_PROGRAM) else f"this macOS has no {_PROGRAM}"


def remedy() -> str:
    return "start Kiosk outside any other sandbox"


def wrap(layout: Layout, settings: SandboxSettings) -> tuple[list[str], list[int]]:
    """Paths are parameters, so that no name is read as part of the profile."""
    rules = [(path, _LEVELS[level], "subpath") for path, level in sorted(layout.items())[1:]]
    rules += [(folder, "(deny file-write-unlink {0})", "literal") for folder in pinned(layout)]
    lines = [rule.format(f'({scope} (param "P{n}"))') for n, (_, rule, scope) in enumerate(rules)]
    network = {
        _LOOPBACK: settings.allow_local_binding,
        _UNIX_SOCKETS: settings.allow_unix_sockets,
        _PROXY.format(settings.proxy_port): settings.proxy_port,
    }
    lines += [rule for rule, wanted in network.items() if wanted]
    paths = [f"-DP{n}={path}" for n, (path, _, _) in enumerate(rules)]
    return [_PROGRAM, "-p", "\n".join([_BASE, *lines]), *paths, "--"], []
