"""What a user could do about the window as it is."""

from collections import Counter

from kiosk_tui.context.clearing import fixed_tokens, tool_of
from kiosk_tui.context.items import opening
from kiosk_tui.context.window import Window
from kiosk_tui.contracts.text import thousands

LARGE = 5_000  # tokens


def suggestions(window: Window, budget: int) -> list[str]:
    """The weightiest first."""
    found: list[tuple[int, str]] = []
    results = [item for item in window.items if item.kind == "result" and not item.state and not item.pinned]
    seen: dict[bytes, str] = {}
    repeats: Counter[str] = Counter()
    for item in results:
        content = item.data.partition(b'"content":')[2]
        if tool_of(item) == "Read" and seen.setdefault(content, item.id) != item.id:
            repeats[item.label] += item.tokens
    for label, tokens in repeats.most_common(1):
        text = f"{opening(label, 50)} is here more than once: dropping copies frees {thousands(tokens)}."
        found.append((tokens, text))
    if results and (largest := max(results, key=lambda item: item.tokens)).tokens > LARGE:
        text = f"{opening(largest.label, 50)} takes {thousands(largest.tokens)}: drop it if its job is done."
        found.append((largest.tokens, text))
    for item in window.items:
        if item.kind == "instruction" and item.tokens > LARGE:
            text = f"{item.label} adds {thousands(item.tokens)} to every request: move parts into rules with `paths:`."
            found.append((2 * item.tokens, text))
    if (pinned := sum(item.tokens for item in window.items if item.pinned)) > budget // 5:
        text = f"Pins hold {thousands(pinned)} that no compaction can free: unpin what is done."
        found.append((pinned, text))
    if window.used > 0.7 * budget and (loose := window.used - fixed_tokens(window)) > budget // 4:
        text = "The budget is near: `/compact WHAT TO KEEP` at a good stopping point beats waiting."
        found.append((loose, text))
    return [text for _, text in sorted(found, reverse=True)]
