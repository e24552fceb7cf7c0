"""The prompt cache."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from kiosk_tui.demo.blocks import TTL_SECONDS, Block
from kiosk_tui.demo.settings import Settings
from kiosk_tui.demo.wire import Json, fingerprint

LOOK_BACK = 20


@dataclass(frozen=True, slots=True, eq=False)
class Prefix:
    """A prompt up to the end of one block."""

    previous: "Prefix | None" = field(default=None, repr=False)
    section: str = ""
    kind: str = ""
    tokens: int = 0
    spelling: str = ""

    def after(self, block: Block) -> "Prefix":
        spelling = fingerprint(self.spelling + block.spelling)
        return Prefix(self, block.section, block.kind, self.tokens + block.tokens, spelling)

    def reach(self) -> Iterator["Prefix"]:
        """Where a marker here looks, nearest first. A run of calls or results is one position."""
        prefix, positions = self, 1
        while prefix.previous and positions <= LOOK_BACK:
            yield prefix
            positions += prefix.kind != prefix.previous.kind or prefix.kind not in ("tool_use", "tool_result")
            prefix = prefix.previous


class Cache:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._entries: dict[str, tuple[float, int]] = {}  # key: when it was last used, and its lifetime

    def use(
        self, whole: Prefix, markers: Iterable[tuple[Prefix, str]], settings: Settings, *, has_images: bool
    ) -> Json:
        """Reads and writes a request's entries, and returns its input usage."""
        now, scopes = self._clock(), _scopes(settings, has_images)

        def key(prefix: Prefix) -> str:
            return scopes[prefix.section] + prefix.spelling

        markers = [(prefix, ttl) for prefix, ttl in markers if prefix.tokens >= settings.model.min_cached]
        read = 0
        for marked, _ in markers:
            hits = (prefix.tokens for prefix in marked.reach() if self._renew(key(prefix), now))
            read = max(read, next(hits, 0))
        cached, written = read, dict.fromkeys(TTL_SECONDS, 0)
        for marked, ttl in markers:
            if not self._renew(key(marked), now):
                self._entries[key(marked)] = now, TTL_SECONDS[ttl]
            written[ttl] += max(0, marked.tokens - cached)
            cached = max(cached, marked.tokens)
        return {
            "input_tokens": whole.tokens - cached,
            "cache_creation_input_tokens": cached - read,
            "cache_read_input_tokens": read,
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": size for ttl, size in written.items()},
        }

    def _renew(self, key: str, now: float) -> bool:
        used, lifetime = self._entries.get(key, (now, 0))
        if alive := now - used < lifetime:
            self._entries[key] = now, lifetime
        return alive


def _scopes(settings: Settings, has_images: bool) -> dict[str, str]:
    """What an entry in each section depends on, apart from its blocks."""
    tools = settings.model.name
    system = f"{tools} {settings.speed}"
    messages = fingerprint([system, settings.tool_choice, settings.thinking, settings.effort, has_images])
    return {"tools": tools, "system": system, "messages": messages}
