"""Telling the model why its old_string is not in a file."""

import re
import unicodedata
from collections import Counter

from kiosk_tui.contracts.text import count
from kiosk_tui.tools.files import TextFile, line_count
from kiosk_tui.tools.pages import MAX_LINE, page
from kiosk_tui.tools.paths import fold, valid_text

_CLUES = 20  # lines or words of old_string that are looked for
_HITS = 200  # places that are counted for each
_ALIKE = 0.7  # with less of a line in common, naming one difference would mislead
_SHOWN = 30  # lines


def explain_miss(file: TextFile, old: str, new: str) -> str:
    message = f"old_string is not in {file.name}."
    if "\r" in old and old.replace("\r\n", "\n") in file.plain:
        return f"{message} Only the line endings differ: send plain newlines, and the file's own are kept."
    if len(new.strip()) > 10 and new not in old and (at := file.plain.find(new)) >= 0:
        message += f" new_string is already at line {line_count(file.plain[: at + 1])}."
    wanted = old.split("\n")
    first = _likeliest_start(file.plain, wanted)
    if first is None:
        return f"{message} Nothing there is like it. Read the file again."
    real = file.plain.split("\n", first + len(wanted))[first : first + len(wanted)]
    index, difference = _first_difference(real, wanted)
    start = first + max(0, index - _SHOWN // 2) + 1
    stop = min(start + _SHOWN, first + len(real) + 1, line_count(file.plain) + 1)
    lines = page(file.plain, range(start, stop)).text
    return f"{message} Line {first + index + 1} {difference}. The closest lines:\n{lines}"


def _squeeze(text: str) -> str:
    text = fold(text)
    for blank in " \t\r":
        text = text.replace(blank, "")
    return text


def _likeliest_start(text: str, wanted: list[str]) -> int | None:
    """Each line of old_string, or failing that each word, votes for where the whole would start."""
    text = _squeeze(text)
    lines = [(_squeeze(line), index) for index, line in enumerate(wanted)]
    words = [(word, index) for index, line in enumerate(wanted) for word in re.findall(r"\w+", fold(line))]
    votes: Counter[int] = Counter()
    for clues in (lines, words):
        for clue, index in sorted(set(clues), key=lambda pair: (-len(pair[0]), pair))[:_CLUES]:
            hits = _lines_with(text, clue) if clue else []
            votes.update({max(0, line - index): len(clue) * _HITS // len(hits) for line in hits})
    return votes.most_common(1)[0][0] if votes else None


def _lines_with(text: str, clue: str) -> list[int]:
    lines: list[int] = []
    line = position = 0
    while len(lines) < _HITS and (found := text.find(clue, position)) >= 0:
        line += text.count("\n", position, found)
        lines.append(line)
        position = found + len(clue)
    return lines


def _first_difference(real: list[str], wanted: list[str]) -> tuple[int, str]:
    from difflib import SequenceMatcher

    for index, (has, wants) in enumerate(zip(real, wanted, strict=False)):
        # old_string may start and end in the middle of a line.
        open_start, open_end = index == 0, index == len(wanted) - 1
        if (open_start and has.endswith(wants)) or (open_end and has.startswith(wants)):
            continue
        has, wants = has[:MAX_LINE], wants[:MAX_LINE]
        matcher = SequenceMatcher(None, has, wants)
        if sum(block.size for block in matcher.get_matching_blocks()) < len(wants.strip()) * _ALIKE:
            return index, "differs"
        for tag, i, i_end, j, j_end in matcher.get_opcodes():
            outside = tag == "delete" and ((open_start and i == 0) or (open_end and i_end == len(has)))
            if tag != "equal" and not outside:
                return index, f"has {_spell(has[i:i_end])} where old_string has {_spell(wants[j:j_end])}"
        if has != wants or len(has) == MAX_LINE:
            return index, "differs"
    return len(real) - 1, "is the last, and old_string goes on past its end"


def _spell(text: str) -> str:
    if not text:
        return "nothing"
    if valid_text(text) != text:
        return "bytes that are not UTF-8 (leave them out of the match)"
    if set(text) in ({" "}, {"\t"}):
        return count(len(text), "space" if " " in text else "tab")
    if len(text) == 1 and not text.isascii():
        return f"{text} (U+{ord(text):04X} {unicodedata.name(text, 'unnamed').lower()})"
    return repr(text[:60]) + "…" * (len(text) > 60)
