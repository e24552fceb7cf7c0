"""Token counts as the API reports them."""

from operator import add
from typing import NamedTuple

from kiosk_tui.contracts.text import Json


class Tokens(NamedTuple):
    input: int = 0  # neither read from the cache nor written to it
    output: int = 0
    read: int = 0
    written_5m: int = 0
    written_1h: int = 0
    searches: int = 0  # of the web, which are billed beside the tokens

    @classmethod
    def of(cls, usage: Json) -> "Tokens":
        """Compatible servers leave fields out."""
        hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        input, output, read, written = (usage.get(name) or 0 for name in names)
        searches = (usage.get("server_tool_use") or {}).get("web_search_requests") or 0
        return cls(input, output, read, written - hour, hour, searches)

    @property
    def written(self) -> int:
        return self.written_5m + self.written_1h

    @property
    def prompt(self) -> int:
        return self.input + self.read + self.written

    def plus(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(add, self, other))

    def as_usage(self) -> Json:
        return {
            "input_tokens": self.input,
            "output_tokens": self.output,
            "cache_read_input_tokens": self.read,
            "cache_creation_input_tokens": self.written,
        }
