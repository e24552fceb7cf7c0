"""Finding what has left the window."""

import heapq
from collections.abc import Callable, Iterable, Iterator

from kiosk_tui.context.items import Item, items_of, opening
from kiosk_tui.contracts.records import Attachment, Compaction, Note, Prompt, Record, Reply, Result
from kiosk_tui.contracts.text import count

MAX_HITS = 12
AROUND = 100  # characters on each side of a hit


def search(records: Iterable[Record], skip: Callable[[Item], bool], query: str) -> str:
    """Items with more of the query's words come first; among equals, the newest."""
    words = query.casefold().split()
    found = 0

    def hits() -> Iterator[tuple[int, int, str]]:
        nonlocal found
        for item in _searchable(records, skip):
            text = f"{item.text}\n{item.label}"
            folded = text.casefold()
            if places := [at for word in words if (at := folded.find(word)) >= 0]:
                found += 1
                phrase = folded.find(" ".join(words))
                at = phrase if phrase >= 0 else places[0]
                excerpt = " ".join(text[max(0, at - AROUND) : at + AROUND].split())
                yield len(places) + (phrase >= 0), item.n, f"id {item.id}, {_title(item)}: …{excerpt}…"

    best = [line for _, _, line in heapq.nlargest(MAX_HITS, hits())]
    if not best:
        return "Nothing that was cleared or compacted matches. Try fewer or other words."
    return "\n".join([f"{count(found, 'match', 'matches')}, best first. Fetch one whole by its id.", *best])


def _searchable(records: Iterable[Record], skip: Callable[[Item], bool]) -> Iterator[Item]:
    for record in records:
        if isinstance(record, Prompt | Attachment | Note | Reply | Result | Compaction):
            for item in items_of(record):
                copy = item.lasting or (isinstance(record, Compaction) and item.kind != "summary")
                if not (copy or skip(item) or item.kind == "thinking" or item.label.startswith("Recall ")):
                    yield item


def _title(item: Item) -> str:
    return {"prompt": "the user", "text": "you"}.get(item.kind) or opening(item.label)
