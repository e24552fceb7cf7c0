"""Textual's terminal driver, made to leave cleanly."""

import contextlib
import os
import time

from textual.drivers.linux_driver import LinuxDriver

_MOUSE_OFF = b"\x1b[?1000l\x1b[?1003l\x1b[?1015l\x1b[?1006l"
_REPORTS_IN_FLIGHT = 0.03  # seconds


class Driver(LinuxDriver):
    def stop_application_mode(self) -> None:
        """Textual only queues this, so echo could return first and print the mouse's last moves."""
        with contextlib.suppress(OSError):
            os.write(2, _MOUSE_OFF)
            time.sleep(_REPORTS_IN_FLIGHT)
        super().stop_application_mode()
