"""A program on a real pseudo-terminal, and the screen that a person would see."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import pyte

PATIENCE = 30
KIOSK = [sys.executable, "-m", "kiosk_tui"]
ENTER, ESCAPE, TAB, UP, DOWN, CTRL_O, F2 = "\r", "\x1b", "\t", "\x1b[A", "\x1b[B", "\x0f", "\x1bOQ"

# Queries and keyboard modes that pyte would misread.
_UNKNOWN = re.compile(rb"\x1b\[[<>][0-9;]*u|\x1b\[\?\d+\$p")
_TAKE_TERMINAL = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"
)


def bare_environment(home, server=None):
    environment = {
        "HOME": str(home),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath, "/usr/local/bin"]),
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "COLORTERM": "truecolor",
    }
    if server:
        from kiosk_tui.demo.server import KEY

        environment |= {
            "ANTHROPIC_BASE_URL": server.url,
            "ANTHROPIC_API_KEY": KEY,
            "KIOSK_ENDPOINT": "anthropic",
        }
    return environment


class Terminal:
    def __init__(self, command, cwd, environment, columns=130, rows=40):
        self.master, self.slave = pty.openpty()
        self.screen = pyte.Screen(columns, rows)
        self.output = b""
        self._stream = pyte.ByteStream(self.screen)
        self._set_size(columns, rows)
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", _TAKE_TERMINAL, *map(str, command)], cwd=cwd, env=environment,
            stdin=self.slave, stdout=self.slave, stderr=self.slave, start_new_session=True,
        )  # fmt: skip

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self.slave)[3] & termios.ECHO)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self._set_size(columns, rows)

    def read(self, seconds=0.02):
        """Take in what the program draws, until it has been silent for `seconds`."""
        deadline = time.monotonic() + max(0.2, seconds)
        while select.select([self.master], [], [], seconds)[0]:
            data = os.read(self.master, 1 << 16)
            self.output += data
            self._stream.feed(_UNKNOWN.sub(b"", data))
            if time.monotonic() > deadline:
                break

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, f"waited in vain at:\n{self.text}"
            self.read()
        return value

    def see(self, pattern):
        return self.until(lambda: re.search(pattern, self.text))

    def lose(self, pattern):
        self.until(lambda: not re.search(pattern, self.text))

    def answer(self, title, key):
        """As a person would: read the request, then press the key."""
        self.see(rf"╭ {title}[\s\S]*1 allow")
        hands_off = time.monotonic() + 0.4  # the prompt's own rule is 0.3 s without a key
        self.until(lambda: time.monotonic() > hands_off)
        self.type(key)
        self.lose(rf"╭ {title}[\s\S]*1 allow")

    def exit_status(self):
        self.until(lambda: self.process.poll() is not None)
        self.read()
        return self.process.returncode

    def _set_size(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
