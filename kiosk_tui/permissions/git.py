"""What a git command does, and which files' content it can show."""

import os
import re
import struct
from pathlib import Path

from kiosk_tui.permissions import tables
from kiosk_tui.permissions.flags import Arguments, parse
from kiosk_tui.permissions.parts import Part, Touch, Use, Word, locate

_SELECTORS = ("-l", "--list", "--contains", "--no-contains", "--merged", "--no-merged", "--points-at")
_PATCH = ("-p", "-u", "-U", "--patch", "--unified", "--word-diff", "--color-words", "--check")
_COUNTS = ("--stat", "--shortstat", "--numstat")
_NO_PATCH = ("-s", "--no-patch", *_COUNTS, "--name-only", "--name-status", "--quiet")
_DIFFS = ("diff", "show", "log", "reflog", "stash", "diff-tree", "whatchanged")


def examine(part: Part, words: list[Word], cwd: Path | None) -> None:
    options = parse(words, tables.GIT_OPTIONS, stop=True)
    for folder in options.values("-C"):
        cwd = locate(folder.value, cwd)
    command, *rest = options.operands or [Word("", "", part.span)]
    name = command.text
    part.repository = top = cwd and repository(cwd)
    if name not in tables.GIT:
        return part.distrust()
    found = parse(rest, tables.GIT[name])
    if trouble := options.trouble or found.trouble:
        part.distrust(f"uses `{trouble}`, which is not known to be read-only")
    for _, output in found.files:
        part.touch("write", output.value, cwd)
    is_listing = name in ("branch", "tag") and found.has(*_SELECTORS)
    if name in tables.GIT_OPERANDS and not is_listing and not found.fit(tables.GIT_OPERANDS[name]):
        return part.distrust()
    if name == "stash" and rest[0] != found.operands[0]:  # after a flag, `list` is a file to stash
        return part.distrust()
    part.touches.append(Touch("list", cwd))
    if top and not os.path.lexists(top / ".git"):
        part.distrust("runs in a bare repository, whose settings can name programs")
    is_sure = not trouble and all(word.value is not None for word in words)
    if name in _DIFFS:
        shows = not is_sure or found.has(*_PATCH) or (name in ("diff", "show") and not found.has(*_NO_PATCH))
        shows |= name == "show" and any(re.search(r":|^[\da-f]{4,}$", word.text) for word in found.operands)
    else:
        shows = name in ("grep", "blame", "cat-file") or (name == "status" and found.has("-v", "--verbose"))
    if shows:
        _content(part, name, found, cwd, top, is_sure=is_sure)
    elif name == "diff":
        for word in found.operands:
            part.touch("list", word.value, cwd)
    return None


def _content(
    part: Part, name: str, found: Arguments, cwd: Path | None, top: Path | None, *, is_sure: bool
) -> None:
    skip = name == "grep" and not found.has("-e", "--regexp")
    revisions, paths = [], []
    for index, word in list(enumerate(found.operands))[skip:]:
        path = locate(word.value, cwd)
        exists = bool(path and os.path.lexists(path))
        if exists if found.dashes is None else index >= found.dashes:
            paths.append(path if exists and not re.search(r"[*?[\\:]", word.text) else top)
        else:
            revisions.append(word.text)
        # Outside a repository, `git diff` compares whatever it is given.
        is_tracked = path and top and Path(os.path.realpath(path)).is_relative_to(top)
        part.touches.append(Touch("read" if is_tracked else "tree", path))
    # `HEAD:app.py` names one file, while a bare hash could be any file's content.
    blobs = [text.partition(":")[2] for text in revisions if ":" in text]
    files = [locate(blob, cwd if blob.startswith(("./", "../")) else top) for blob in blobs]
    part.touches += [Touch("read", file) for file in files if top or not cwd]
    has_hash = name not in ("log", "blame") and any(
        re.fullmatch(r"[\da-fA-F]{4,}", text) for text in revisions
    )
    is_narrow = paths or (name in ("show", "cat-file") and 0 < len(files) == len(revisions))
    is_narrow = is_narrow and is_sure and all(file and os.path.isfile(file) for file in files)
    if not is_narrow or has_hash or found.has("--follow"):
        paths = [top]
    is_current = is_sure and not revisions and (name == "grep" or not found.has("--cached", "--staged"))
    use: Use = "index" if is_current and name in ("diff", "grep") else "history"
    part.touches += [
        Touch(use, path) for path in paths if (top or not cwd) and not os.path.isfile(path or "")
    ]


def repository(folder: Path) -> Path | None:
    """The top of the work tree, or the bare repository, that git would find from a folder."""
    real = Path(os.path.realpath(folder))
    for level in (real, *real.parents):
        if os.path.lexists(f"{level}/.git") or os.path.isfile(f"{level}/HEAD"):
            return level
    return None


def tracked(folder: Path) -> list[str] | None:
    """The files in the index of a folder's repository. None unless the index is in the usual form."""
    top = repository(folder)
    if top is None:
        return None
    try:
        home = top / ".git"
        if home.is_file():
            home = top / os.fsdecode(home.read_bytes().removeprefix(b"gitdir:").strip())
        data = (home / "index").read_bytes()
        signature, version, entries = struct.unpack_from(">4sII", data)
        if signature != b"DIRC" or version > 3:
            return None
        names, at = [], 12
        for _ in range(entries):
            (flags,) = struct.unpack_from(">H", data, at + 60)
            start = at + (64 if flags & 0x4000 else 62)
            end = data.index(0, start)
            if end - start != flags & 0xFFF or data[end - 1] == ord("/"):  # SHA-256, or a sparse index
                return None
            names.append(f"{top}/{os.fsdecode(data[start:end])}")
            at += (end - at + 8) & ~7
    except (OSError, ValueError, struct.error):
        return None
    return None if data[at : at + 4] == b"link" else names  # a split index keeps the rest elsewhere
