"""The model's credentials, so that no text that Kiosk stores, shows or sends holds one."""

from typing import Any

HIDDEN = "[credential hidden by Kiosk]"
SHORTEST = 20  # a local server's stand-in, such as "ollama", is also an ordinary word

_secrets: list[str] = []


def protect(*secrets: str | None) -> None:
    """For the rest of the process: a key that was replaced may still be valid."""
    words = {word for secret in secrets if secret for word in secret.split() if len(word) >= SHORTEST}
    _secrets.extend(words.difference(_secrets))


def hide(value: Any) -> Any:
    """Text, or JSON with text in it, without any credential. Lists and dictionaries change in place."""
    if isinstance(value, str):
        for secret in _secrets:
            value = value.replace(secret, HIDDEN)
    elif _secrets and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            value[key] = hide(item)
    return value


def secret_start(text: str) -> int:
    """Where the end of a stream's text could begin a credential that has not all arrived, else its length."""
    starts = (
        at
        for secret in _secrets
        for at in range(max(0, len(text) - len(secret)), len(text))
        if text[at] == secret[0] and secret.startswith(text[at:])
    )
    return min(starts, default=len(text))
