"""The one error that users are meant to read."""


class KioskError(Exception):
    """A failure whose message names the cause and the next step. It is shown without a traceback."""
