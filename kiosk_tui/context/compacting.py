"""Where a compaction cuts, and what it carries across word for word."""

from kiosk_tui.context.items import BYTES_PER_TOKEN, Item, Kind, carried
from kiosk_tui.contracts.text import Json, text_block

RECENT_TOKENS = 8_000
MESSAGE_TOKENS = 10_000  # of the user's own messages, besides the first and the latest


def recent_tokens(items: list[Item], budget: int) -> int:
    """How much stays whole. A last step whose results the model has yet to see stays, unless it is huge."""
    usual = min(RECENT_TOKENS, budget // 6)
    unseen = sum(item.tokens for item in items if item.kind == "result" and not item.answered)
    return unseen + usual // 4 if usual * 3 // 4 < unseen <= budget // 4 else usual


def find_cut(items: list[Item], tokens: int) -> int:
    """The start of the newest whole steps that fit. It is always right before an assistant message."""
    cut = len(items)
    for index in reversed(range(1, len(items))):
        item = items[index]
        tokens -= 0 if item.kind in ("thinking", "instruction") else item.tokens
        if tokens < 0:
            break
        if item.role == "assistant" and items[index - 1].role != "assistant":
            cut = index
    while cut < len(items) and items[cut].kind == "thinking":  # it goes in any case
        cut += 1
    return cut


def carried_notes(gone: list[Item], kept: list[Item]) -> list[Json]:
    latest = {item.key: item for item in gone + kept if item.lasting}
    return [
        carried("note", item.label, item.why, item.block, item.key, origin=item.origin)
        for item in latest.values()
        if item in gone
    ]


def carried_pins(gone: list[Item]) -> list[Json]:
    """A result whose call is gone cannot be a result, so it comes across as what it held."""
    parts = []
    for item in gone:
        if not item.pinned or item.kind in ("instruction", "prompt"):
            continue
        blocks = [item.block]
        if item.role == "assistant" or item.kind == "result":
            media = [part for part in item.block["content"] if part["type"] != "text"] if item.media else []
            blocks = [text_block(f'<kiosk-pinned what="{item.label}">\n{item.text}\n</kiosk-pinned>'), *media]
        kind: Kind = "file" if item.layer == "results" else "kept"
        parts += [carried(kind, item.label, "you pinned it", block, pinned=True) for block in blocks]
    return parts


def carried_messages(gone: list[Item], budget: int) -> list[Json]:
    """The first and the latest always, then the newest of the others that fit the cap."""
    messages = [item for item in gone if item.kind == "prompt" and item.state != "dropped"]
    chosen = {*messages[:1], *messages[-1:], *(item for item in messages if item.pinned)}
    room = min(MESSAGE_TOKENS, budget // 10)
    for item in reversed(messages):
        if item not in chosen and item.tokens <= room:
            chosen.add(item)
            room -= item.tokens
    return [
        carried("prompt", item.label, "you wrote it", _abridged(item, budget // 4), pinned=item.pinned)
        for item in messages
        if item in chosen
    ]


def _abridged(message: Item, tokens: int) -> Json:
    """A huge paste would leave the window as full as before."""
    if message.tokens <= tokens or message.pinned or not message.answered:
        return message.block
    text, end = message.text, int(tokens * BYTES_PER_TOKEN / 4)
    return text_block(f"{text[:end]}\n[Middle left out; Recall id {message.id} has it all]\n{text[-end:]}")
