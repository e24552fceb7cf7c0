"""The Edit tool."""

import re
from bisect import bisect_left
from collections import defaultdict, deque

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, count
from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.tools.changes import Change, FileChanger
from kiosk_tui.tools.files import MAX_BYTES, TOO_LARGE, TextFile
from kiosk_tui.tools.misses import explain_miss
from kiosk_tui.tools.paths import locate
from kiosk_tui.tools.schema import BOOLEAN, STRING, inputs

MAX_MATCHES = 100_000
LISTED = 10  # line numbers in a message


class Edit(FileChanger):
    name = "Edit"
    schema = inputs(
        {"file_path": STRING, "old_string": STRING, "new_string": STRING}, {"replace_all": BOOLEAN}
    )

    def access(self, input: Json) -> Access:
        return Access(self.name, input, writes=(locate(input["file_path"], self.workspace.root).path,))

    def plan(self, input: Json) -> Change:
        old, new = input["old_string"], input["new_string"]
        if not old:
            raise ToolError("old_string is empty. To insert, quote the text beside it; to create, use Write.")
        if old == new:
            raise ToolError("old_string and new_string are the same, so nothing would change.")
        if "\0" in new:
            raise ToolError("new_string holds a NUL. Write binary files with a script.")
        target = locate(input["file_path"], self.workspace.root)
        file = self.open(target)
        # Line endings are the file's business, unless old_string spells them out.
        literal = "\r" in old
        text = file.text if literal else file.plain
        starts = _find(file, text, old, new, input.get("replace_all", False))
        # What old_string quotes is in the file already, so it is in the file's encoding.
        file.check_addition(new.translate(dict.fromkeys(map(ord, old))))
        if len(text) + len(starts) * (len(new) - len(old)) > MAX_BYTES:
            raise ToolError(f"That would make {file.name} {TOO_LARGE}. Change it with a script.")
        spans = [(start, start + len(old)) for start in starts]
        edited = _replace(file, spans if literal else _on_disk(file, spans), new, literal)
        message = f"Edited {file.name}: {_places(text, starts)}."
        after = TextFile(file.name, file.encode(edited))
        return Change(target, file, after, message, self.has_seen(target, file))


def _find(file: TextFile, text: str, old: str, new: str, every: bool) -> list[int]:
    starts: list[int] = []
    start = text.find(old)
    while start >= 0:
        starts.append(start)
        if len(starts) > MAX_MATCHES:
            raise ToolError(f"old_string occurs over {MAX_MATCHES:,} times in {file.name}. Quote more text.")
        start = text.find(
            old, start + (len(old) if every or len(starts) > 1 else 1)
        )  # an overlap is ambiguous
    if not starts:
        raise ToolError(explain_miss(file, old, new))
    if len(starts) > 1 and not every:
        raise ToolError(
            f"old_string is not unique in {file.name}: {_places(text, starts)}. "
            "Quote more of the text around the one that you mean, or set replace_all."
        )
    # In Shift-JIS and its kin, the second byte of a character can look like ASCII.
    if file.foreign and old[0] >= "0" and not all(text[start - 1 : start].isascii() for start in starts):
        raise ToolError(
            f"{file.name} is not UTF-8, and the match may start inside a character. Move its start."
        )
    return starts


def _places(text: str, starts: list[int]) -> str:
    numbers = dict.fromkeys(text.count("\n", 0, start + 1) + 1 for start in starts[:LISTED])
    lines = f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}{', …' * (len(starts) > LISTED)}"
    return lines if len(starts) == 1 else f"{count(len(starts), 'match', 'matches')}, at {lines}"


def _on_disk(file: TextFile, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Spans of `file.plain` as spans of `file.text`."""
    dropped = [match.start() - index for index, match in enumerate(re.finditer("\r\n", file.text))]
    return [(start + bisect_left(dropped, start), end + bisect_left(dropped, end)) for start, end in spans]


def _replace(file: TextFile, spans: list[tuple[int, int]], new: str, literal: bool) -> str:
    pieces = []
    position = 0
    for start, end in spans:
        fitted = new if literal else _with_endings(new, file.text[start:end], file.newline)
        pieces += [file.text[position:start], fitted]
        position = end
    return "".join([*pieces, file.text[position:]])


def _with_endings(new: str, replaced: str, usual: str) -> str:
    """Lines that stay keep their own ending; the others take that of the line whose place they take."""
    old_lines = replaced.split("\n")[:-1]
    endings = ["\r\n" if line.endswith("\r") else "\n" for line in old_lines]
    kept: defaultdict[str, deque[str]] = defaultdict(deque)
    for line, ending in zip(old_lines, endings, strict=True):
        kept[line.removesuffix("\r")].append(ending)
    *lines, last = new.split("\n")
    pieces = []
    for index, line in enumerate(lines):
        if line.endswith("\r"):  # the model spelled this one out
            ending = "\n"
        elif kept[line]:
            ending = kept[line].popleft()
        else:
            ending = endings[index] if index < len(endings) else usual
        pieces += [line, ending]
    return "".join([*pieces, last])
