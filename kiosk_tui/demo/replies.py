"""What a script can make the server answer."""

import secrets
import threading
from dataclasses import dataclass, field

from kiosk_tui.demo.wire import Json


@dataclass(frozen=True)
class Think:
    """Signed thinking. It is left out when the request has thinking off."""

    text: str


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Call:
    name: str
    input: Json | str  # a string is streamed as it is, so it can be broken JSON


@dataclass(frozen=True)
class Raw:
    """Any other block, sent whole."""

    block: Json


Part = Think | Say | Call | Raw


def searched(query: str, found: dict[str, str] | str) -> tuple[Raw, Raw]:
    """A use of the hosted search and its result: titles by address, or an error code."""
    id = f"srvtoolu_{secrets.token_hex(12)}"
    content: Json | list[Json] = {"type": "web_search_tool_result_error", "error_code": found}
    if isinstance(found, dict):
        hit = {"type": "web_search_result", "encrypted_content": id}
        content = [hit | {"url": url, "title": title} for url, title in found.items()]
    call = {"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": query}}
    return Raw(call), Raw({"type": "web_search_tool_result", "tool_use_id": id, "content": content})


class Reply:
    """A message, streamed `chunk` characters to a delta with `pause` seconds after each.

    After `after` deltas (a signature is one), or after the last block if there are fewer, the stream
    stands still until `wait` is set and then suffers `fault`:

    - "silence": nothing more comes, and the connection stays open
    - "drop": the socket is cut
    - "close": the body ends cleanly, without `message_stop`
    - an error type, such as "overloaded_error": an error frame
    """

    def __init__(
        self,
        *blocks: Part,
        stop_reason: str | None = None,
        chunk: int = 16,
        pause: float = 0.0,
        fault: str | None = None,
        after: int = 0,
        wait: threading.Event | None = None,
    ) -> None:
        self.blocks = blocks
        self.has_calls = any(isinstance(block, Call) for block in blocks)
        self.stop_reason = stop_reason or ("tool_use" if self.has_calls else "end_turn")
        self.chunk = chunk
        self.pause = pause
        self.fault = fault
        self.after = after
        self.wait = wait


@dataclass(frozen=True)
class Failure:
    """An HTTP error in place of a reply."""

    status: int
    type: str
    message: str
    headers: dict[str, str] = field(default_factory=dict)
    error_code: str | None = None
