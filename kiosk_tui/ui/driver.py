"""Textual's terminal driver, made to take any paste as text and to leave cleanly."""

import codecs
import contextlib
import os
import select
import signal
import time

from textual import events
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

_MOUSE_OFF = b"\x1b[?1000l\x1b[?1003l\x1b[?1015l\x1b[?1006l"
_REPORTS_IN_FLIGHT = 0.03  # seconds
_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
_PASTE_SILENCE = 2  # seconds after which a paste that never ends is taken as it is


class Driver(LinuxDriver):
    def run_input_thread(self) -> None:
        """Textual's parser turns an escape sequence inside a paste back into keys, Enter included."""
        parser, decode = XTermParser(), codecs.getincrementaldecoder("utf-8")("replace").decode
        data = self._read(0)  # typed before Kiosk had the terminal, which made an Enter a line break
        if data.count(b"\n") == 1 and data.endswith(b"\n"):  # more would be a paste
            data = data[:-1] + b"\r"
        while not self.exit_event.is_set():
            data = data or self._read(0.1)
            while data:
                keys, started, data = data.partition(_PASTE_START)
                if text := decode(keys.replace(b"\x1b\r", b"\n")):  # Alt+Enter, which it reads as Enter
                    for event in parser.feed(text):
                        self.process_message(event)
                if started:
                    pasted, data = self._read_paste(data)
                    self.process_message(events.Paste(pasted.decode(errors="replace")))
            for event in parser.tick():
                self.process_message(event)

    def stop_application_mode(self) -> None:
        """Textual only queues this, so echo could return first and print the mouse's last moves."""
        with contextlib.suppress(OSError):
            os.write(2, _MOUSE_OFF)
            time.sleep(_REPORTS_IN_FLIGHT)
        super().stop_application_mode()

    def _read(self, seconds: float) -> bytes:
        if not select.select([self.fileno], [], [], seconds)[0]:
            return b""
        with contextlib.suppress(OSError):
            if data := os.read(self.fileno, 1 << 16):
                return data
        if not os.isatty(self.fileno):  # it has gone, and under `su` or `setsid` no SIGHUP says so
            os.kill(os.getpid(), signal.SIGHUP)
        time.sleep(seconds)
        return b""

    def _read_paste(self, start: bytes) -> tuple[bytes, bytes]:
        """The pasted bytes, and those that follow."""
        data, searched = bytearray(start), 0
        while (end := data.find(_PASTE_END, searched)) < 0:
            searched = max(0, len(data) - len(_PASTE_END))
            if not (more := self._read(_PASTE_SILENCE)):
                return bytes(data), b""
            data += more
        return bytes(data[:end]), bytes(data[end + len(_PASTE_END) :])
