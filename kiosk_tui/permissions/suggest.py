"""The rule that "always" offers for a command."""

import os
import re

from kiosk_tui.permissions import tables
from kiosk_tui.permissions.parts import Part


def suggest(part: Part) -> tuple[str, ...]:
    """The program and its subcommands with a wildcard where that stays narrow, else the very command."""
    if not part.plain:
        return ()
    raws = list({word.span: word.raw for word in part.plain}.values())
    wrapped = len(raws) - len({word.span for word in part.words})  # words before the program
    program, *rest = raws[wrapped:]
    name = os.path.basename(program)
    # A program that mostly reads asks only for what a wildcard would then let through.
    is_known = name in tables.PROGRAMS or (name == "git" and rest and rest[0] in tables.GIT)
    if name in ("mkdir", "touch") or not (is_known or name == "find" or part.kind == "exact"):
        for length, raw in enumerate(raws, 1):
            word = os.path.basename(raw)
            if tables.NO_WILDCARD.fullmatch(word) or not re.fullmatch(r"-m|[\w./][\w./:=@+-]*", raw):
                break
            is_open = word in tables.WRAPPERS or tables.INTERPRETERS.fullmatch(word) or word in tables.GROUPS
            has_subcommand = raw == program and rest and re.fullmatch("[a-z]+", rest[0]) and not is_known
            has_subcommand = has_subcommand and not any(path.name == rest[0] for path in part.named)
            if length > wrapped and not is_open and not has_subcommand:
                return (f"Bash({' '.join(raws[:length])} *)",)
    # With nothing but flags, an interpreter runs whatever it is fed.
    is_fed = tables.INTERPRETERS.fullmatch(name) and all(raw.startswith(("-", "/dev/")) for raw in rest)
    is_fixed = all(word.value is not None for word in part.plain) and "*" not in "".join(raws)
    return (f"Bash({' '.join(raws)})",) if is_fixed and not is_fed else ()
