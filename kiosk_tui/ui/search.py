"""Finding text anywhere in a feed, folded or not."""

import re
from collections.abc import Callable, Iterator

from kiosk_tui.ui.feed import Feed
from kiosk_tui.ui.query import Query

MAX_HITS = 100_000

Hit = tuple[int, int]  # an entry, and an offset in its whole source


class Search(Query):
    """From the newest text to the oldest. Case does not count, and a space matches any white space."""

    def __init__(self, feed: Feed, go: Callable[[Hit], None], show: Callable[[], None]) -> None:
        super().__init__(self._find, show)
        self.pattern: re.Pattern[str] | None = None
        self.hits: list[Hit] = []
        self._current = 0
        self._feed, self._go = feed, go

    @property
    def hit(self) -> Hit | None:
        return self.hits[self._current] if self.hits else None

    @property
    def tally(self) -> str:
        more = "+" * (self.scanning or len(self.hits) >= MAX_HITS)
        if self.hits:
            return f"{self._current + 1:,} of {len(self.hits):,}{more}"
        return "searching" if self.scanning else "no match" * bool(self.pattern)

    def step(self, older: int) -> None:
        if self.hits:
            self._current = (self._current + older) % len(self.hits)
            self._go(self.hits[self._current])

    def _find(self) -> Iterator[None]:
        self.hits, self._current, self.pattern = [], 0, None
        if not self.text.strip():
            return
        self.pattern = _pattern(self.text)
        for index in reversed(range(len(self._feed))):
            if index < len(self._feed) and len(self.hits) < MAX_HITS:  # what is still moving can go away
                source, first = self._feed.whole(self._feed[index]).source, not self.hits
                self.hits += [(index, match.start()) for match in self.pattern.finditer(source)][::-1]
                if first:
                    self.step(0)
            yield


def _pattern(text: str) -> re.Pattern[str]:
    """People type what they see, which lacks the backticks and stars around a word."""
    parts = [r"\s+" if part.isspace() else re.escape(part) for part in re.findall(r"\w+|\s+|.", text.strip())]
    return re.compile(("" if re.search("[`*]", text) else "[`*]{0,4}").join(parts), re.IGNORECASE)
