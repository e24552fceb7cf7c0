"""Sorting a program's arguments into flags and operands."""

import re
from dataclasses import dataclass, field
from functools import cache

from kiosk_tui.permissions.parts import Word


@dataclass(slots=True)
class Arguments:
    flags: dict[str, list[Word]] = field(default_factory=dict)  # with the values given to each
    operands: list[Word] = field(default_factory=list)
    files: list[tuple[str, Word]] = field(default_factory=list)  # `<` or `>`, and the flag's value
    late: list[Word] = field(default_factory=list)  # values after an operand: operands too on macOS
    dashes: int | None = None  # how many operands came before `--`
    trouble: str = ""  # the first argument that is not known to be safe

    def has(self, *flags: str) -> bool:
        return any(flag in self.flags for flag in flags)

    def values(self, *flags: str) -> list[Word]:
        return [word for flag in flags for word in self.flags.get(flag, ())]

    def doubt(self, text: str) -> None:
        self.trouble = self.trouble or text

    def fit(self, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, " ".join(re.sub(r"\s|^$", "_", w.text) for w in self.operands)))


@cache
def _table(listing: str) -> dict[str, tuple[str, bool]]:
    """For each flag, the value that it takes and whether it is safe."""
    table = {}
    for entry in listing.split():
        name = entry.lstrip("!").rstrip("=?<>")
        for flag in [name] if name.startswith("--") else [f"-{letter}" for letter in name[1:]]:
            table[flag] = (entry[-1] if entry[-1] in "=?<>" else "", entry[0] != "!")
    return table


def parse(words: list[Word], listing: str, *, stop: bool = False) -> Arguments:
    """`listing` is from `tables`. With `stop`, the first operand ends the flags."""
    table, found, rest = _table(listing), Arguments(), iter(words)
    for word in rest:
        text = word.value
        if text is None or found.dashes is not None or text == "-" or not text.startswith("-"):
            found.operands += [word, *rest] if stop else [word]
        elif text == "--":
            found.dashes = len(found.operands)
        elif not ("-#" in table and text[1:].isdecimal()):
            for flag, attached in _split(text, table):
                takes, is_safe = table.get(flag, ("", False))
                value = None if attached is None else word._replace(value=attached)
                if value is None and takes in ("=", "<", ">") and (value := next(rest, None)):
                    # Another version of the program may take this for a flag, or for several words.
                    is_safe &= flag == "-e" or not (value.globbed or re.match(r"-\D", value.text))
                    found.late += [value] if found.operands else []
                found.flags.setdefault(flag, []).extend([value] if value else [])
                found.files += [(takes, value)] if value and takes in ("<", ">") else []
                if not is_safe or takes == ">" or (value and value.globbed):
                    found.doubt(flag)
    return found


def _split(text: str, table: dict[str, tuple[str, bool]]) -> list[tuple[str, str | None]]:
    """The flags in one word, the last with any value attached to it."""
    if text.startswith("--"):
        flag, equals, value = text.partition("=")
        return [(flag, value if equals else None)]
    flags: list[tuple[str, str | None]] = []
    for index, letter in enumerate(text[1:], 2):
        if table.get(f"-{letter}", ("", False))[0]:
            return [*flags, (f"-{letter}", text[index:] or None)]
        flags.append((f"-{letter}", None))
    return flags
