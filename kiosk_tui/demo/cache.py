"""The prompt cache."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from kiosk_tui.demo.blocks import TTL_SECONDS, Block
from kiosk_tui.demo.prompt import Prompt
from kiosk_tui.demo.wire import Json, fingerprint

LOOK_BACK = 20


class Cache:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._entries: dict[str, tuple[float, int]] = {}  # key: when it was last used, and its lifetime

    def use(self, prompt: Prompt, blocks: list[Block]) -> Json:
        """Reads and writes entries for all that the model takes in, and returns the input usage."""
        now = self._clock()
        sizes = list(accumulate([block.tokens for block in blocks]))
        markers = {
            index: block.ttl
            for index, block in enumerate(blocks)
            if block.ttl and sizes[index] >= prompt.settings.model.min_cached
        }
        reaches = [list(_reach(blocks, marker)) for marker in markers]
        keys = _keys(prompt, blocks, {index for reach in reaches for index in reach})
        read = 0
        for reach in reaches:
            for index in reach:
                if self._renew(keys[index], now):
                    read = max(read, sizes[index])
                    break
        cached, written = read, dict.fromkeys(TTL_SECONDS, 0)
        for index, ttl in markers.items():
            if not self._renew(keys[index], now):
                self._entries[keys[index]] = now, TTL_SECONDS[ttl]
            written[ttl] += max(0, sizes[index] - cached)
            cached = max(cached, sizes[index])
        return {
            "input_tokens": sizes[-1] - cached,
            "cache_creation_input_tokens": cached - read,
            "cache_read_input_tokens": read,
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": size for ttl, size in written.items()},
        }

    def _renew(self, key: str, now: float) -> bool:
        used, lifetime = self._entries.get(key, (now, 0))
        if alive := now - used < lifetime:
            self._entries[key] = now, lifetime
        return alive


def _reach(blocks: list[Block], marker: int) -> Iterator[int]:
    """Where a marker looks for an entry, nearest first. A run of calls or of results is one position."""
    positions, later = 0, None
    for index in range(marker, -1, -1):
        kind = blocks[index].kind
        positions += kind != later or kind not in ("tool_use", "tool_result")
        if positions > LOOK_BACK:
            return
        later = kind
        yield index


def _keys(prompt: Prompt, blocks: list[Block], ends: Iterable[int]) -> dict[int, str]:
    """The key of the prefix that ends with each of these blocks."""
    settings = prompt.settings
    has_images = any(item.side for block in blocks for item in block.media)
    for_tools = settings.model.name
    for_system = f"{for_tools} {settings.speed}"
    for_messages = fingerprint(
        [for_system, settings.tool_choice, settings.thinking, settings.effort, has_images]
    )
    system_start, messages_start = len(prompt.tools), len(prompt.tools) + len(prompt.system)
    keys, prefix, start = {}, hashlib.sha256(), 0
    for end in sorted(ends):
        prefix.update("".join([block.spelling for block in blocks[start : end + 1]]).encode())
        start = end + 1
        scope = for_tools if end < system_start else for_system if end < messages_start else for_messages
        keys[end] = f"{scope} {prefix.hexdigest()}"
    return keys
