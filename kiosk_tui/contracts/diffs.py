"""Unified diffs in time that grows with the file, where difflib alone is quadratic or worse."""

import difflib
from collections.abc import Iterator, Sequence

from kiosk_tui.contracts.text import count, decode

CONTEXT = 3  # lines
WINDOWS = (40, 1_000)  # lines that difflib compares at a time; the larger only if the smaller is in doubt
MAX_CHANGED = 5_000  # lines that are matched up, and lines that are shown on each side
MAX_LINE = 10_000  # characters


def unified(before: str, after: str) -> tuple[str, str]:
    """The hunks, and a summary such as `+3 -1`. Lines that start with a backslash are notes."""
    skipped, old, new = _changed_lines(before, after)
    rows: list[str] = []
    removed = added = 0
    for group in _Matcher(old, new).get_grouped_opcodes(CONTEXT):
        (_, i, _, j, _), (_, _, i_end, _, j_end) = group[0], group[-1]
        rows.append(f"@@ -{_span(skipped + i, i_end - i)} +{_span(skipped + j, j_end - j)} @@\n")
        for tag, i, i_end, j, j_end in group:
            if tag == "equal":
                rows += _rows(" ", old[i:i_end], [], CONTEXT * 2)
                continue
            rows += _rows("-", old[i:i_end], new[j:j_end], MAX_CHANGED - removed)
            rows += _rows("+", new[j:j_end], old[i:i_end], MAX_CHANGED - added)
            removed, added = removed + i_end - i, added + j_end - j
    exact = removed + added < MAX_CHANGED or not (removed and added)
    return "".join(rows), f"+{added:,} -{removed:,}" if exact else "large change"


def all_new(text: str) -> str:
    """A hunk that adds every line, whole, for a prompt that must show all of a text."""
    return "@@ -0,0 +1 @@\n" + "".join(f"+{line}\n" for line in text.removesuffix("\n").split("\n"))


class _Matcher(difflib.SequenceMatcher[str]):
    """Skips what is equal, and searches only a window after each difference."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        old, new = self._old, self._new
        head = _equal_run(old, new, 0, 0)
        tail = _equal_run(old[head:][::-1], new[head:][::-1], 0, 0)
        old, new = old[: len(old) - tail], new[: len(new) - tail]
        blocks = [difflib.Match(0, 0, head)]
        i = j = matched = head
        while i + j - 2 * matched < MAX_CHANGED:
            for width in WINDOWS:
                window = difflib.SequenceMatcher(None, old[i : i + width], new[j : j + width])
                found = [difflib.Match(i + a, j + b, n) for a, b, n in window.get_matching_blocks()[:-1]]
                if sum(block.size for block in found) >= width / 2:
                    break
            if not found:
                break
            a, b, _ = found.pop()
            found.append(difflib.Match(a, b, _equal_run(old, new, a, b)))
            blocks += found
            matched += sum(block.size for block in found)
            i, j = a + found[-1].size, b + found[-1].size
        return [*blocks, difflib.Match(len(old), len(new), tail)]


def _changed_lines(before: str, after: str) -> tuple[int, list[str], list[str]]:
    """How many lines are skipped, and both texts from just before the first change to just after the last."""
    start = _equal_run(before, after, 0, 0)
    end = len(before) - _equal_run(before[start:][::-1], after[start:][::-1], 0, 0)
    for _ in range(CONTEXT + 1):
        start = before.rfind("\n", 0, max(start, 0))
        end = before.find("\n", end) + 1 or len(before)
    old, new = before[start + 1 : end], after[start + 1 : end + len(after) - len(before)]
    return before.count("\n", 0, start + 1), _lines(old), _lines(new)


def _lines(text: str) -> list[str]:
    *lines, last = text.split("\n")
    return [*lines, f"{last}\n"] if last else lines  # a newline marks the line that has none


def _equal_run(old: Sequence[str], new: Sequence[str], i: int, j: int) -> int:
    most = min(len(old) - i, len(new) - j)
    run = 0
    for step in (4096, 64, 1):
        while run + step <= most and old[i + run : i + run + step] == new[j + run : j + run + step]:
            run += step
    return run


def _span(start: int, length: int) -> str:
    return f"{start + (length > 0)},{length}"


def _rows(sign: str, lines: list[str], others: list[str], room: int) -> Iterator[str]:
    room = max(room, 0)
    for index, line in enumerate(lines[:room]):
        text = line.removesuffix("\n")
        if len(text) > MAX_LINE:  # keep the place where it differs from its counterpart
            same = _equal_run(text, others[index], 0, 0) if index < len(others) else 0
            start = max(0, same - 200)
            end = start + MAX_LINE
            text = f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"
        yield decode(f"{sign}{text}\n".encode("utf-16", "surrogatepass"))  # U+FFFD for undecoded bytes
        if line.endswith("\n"):
            yield "\\ No newline at end of file\n"
    if len(lines) > room:
        verb = "added" if sign == "+" else "removed"
        yield f"\\ {count(len(lines) - room, 'more line')} {verb}, not shown\n"
