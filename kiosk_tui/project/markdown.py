"""The two things in an instruction file that are meant for Kiosk: comments and `@imports`."""

import re

_FENCE = re.compile(r"[ \t]*(?:[-*+>] +|\d+[.)] +)?(`{3,}+(?![^\n]*`)|~{3,})")
_INERT = re.compile(r"``.*?``|`[^`]*`|<!--.*?(?:-->|$)")
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s#]){1,1024}+)(?![^\s#])")


def scan(text: str, first_line: int = 1) -> tuple[str, dict[str, int]]:
    """The text without its block-level comments, and each path that it imports, with its line."""
    kept: list[str] = []
    imports: dict[str, int] = {}
    lines = text.split("\n")
    last_comment_end = max((index for index, line in enumerate(lines) if "-->" in line), default=-1)
    fence, in_comment = "", False
    for index, line in enumerate(lines):
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
            kept.append(line)
            continue
        # A comment that never ends stays, lest it swallow the rest of the file.
        if in_comment or (line[:7].lstrip(" ").startswith("<!--") and index <= last_comment_end):
            _, ended, line = line.partition("-->")
            in_comment = not ended
            if not line.strip():
                continue
        if opening := _FENCE.match(line):
            fence = opening[1]
        elif "@" in line:
            for written in _IMPORT.findall(_INERT.sub("`", line)):
                imports.setdefault(written.replace("\\ ", " ").rstrip(".,;:!?)*\"'"), first_line + index)
        kept.append(line)
    return "\n".join(kept).strip("\n").rstrip(), imports
