"""The Glob tool."""

import contextlib
import os
import re
import time
from collections.abc import Generator
from itertools import islice
from pathlib import Path

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError
from kiosk_tui.tools.paths import absolute, missing, shown, system_text
from kiosk_tui.tools.ripgrep import Globs, Search
from kiosk_tui.tools.schema import STRING, inputs

LIMIT = 100
MAX_SORTED = 20_000  # matches among which the newest are sought
IGNORED_LIMIT = 10  # when the project's own files match too
IGNORED_SECONDS = 0.5  # likewise

_WILDCARD = re.compile(r"[*?\[{\\]")


class Glob(Tool):
    name = "Glob"
    main_input = "pattern"
    schema = inputs({"pattern": STRING}, {"path": STRING})

    def access(self, input: Json) -> Access:
        return Access(self.name, input, reads=(self._split(input)[0],))

    async def run(self, input: Json, progress: Progress) -> Outcome:
        search = Search(self.workspace)
        return await search.run(lambda: self._answer(search, *self._split(input)))

    def _split(self, input: Json) -> tuple[Path, str]:
        """The folder that will really be searched, and the pattern from there."""
        folder = absolute(input.get("path", ""), self.workspace.root)
        pattern = os.path.expanduser(system_text(input["pattern"], "pattern"))
        if "/" not in pattern:
            return folder, pattern
        parts = list(Path(pattern + "**" * pattern.endswith("/")).parts)
        # A folder can be named `[id]`.
        while len(parts) > 1 and (not _WILDCARD.search(parts[0]) or os.path.isdir(folder / parts[0])):
            folder /= parts.pop(0)
        return folder, "/" + "/".join(parts)

    def _answer(self, search: Search, folder: Path, pattern: str) -> Outcome:
        root = self.workspace.root
        if not pattern.strip("/"):
            raise ToolError("The pattern is empty. `**` matches every file.")
        if not folder.is_dir():
            raise (
                ToolError(f"{shown(folder, root)} is not a folder.")
                if folder.exists()
                else missing(folder, root)
            )
        found = _first(_names(search, folder, pattern), MAX_SORTED)
        newest = sorted(found, key=lambda name: (-_modified(f"{folder}/{name}"), name))
        paths = list(islice(filter(search.may_read, map(folder.joinpath, newest)), LIMIT + 1))
        rows, notes = [shown(path, root) for path in paths[:LIMIT]], search.notes()
        listed, more = len(rows), len(paths) > LIMIT
        if more:
            total = f"the first {MAX_SORTED:,} found" if len(found) == MAX_SORTED else f"about {len(found):,}"
            notes.append(f"Cut: these are the newest {LIMIT} of {total}. Narrow the pattern.")
        else:
            room = IGNORED_LIMIT if paths else LIMIT
            if paths:
                search.deadline = time.monotonic() + IGNORED_SECONDS
            others = _first(_passed_over(search, folder, pattern, set(found)), room + 1)
            rows += ["[Ignored by git, or links:]"] * bool(others)
            rows += [shown(folder / name, root) for name in sorted(others[:room])]
            listed += len(others[:room])
            if len(others) > room or search.timed_out:
                notes.append("Cut: more ignored files may match. Name their folder to list them.")
        text = "\n".join(
            [*(rows or ["[No files match. Folders are never listed.]"]), *(f"[{note}]" for note in notes)]
        )
        return Outcome([text_block(text)], f"{'first ' * more}{count(listed, 'file')}")


def _names(search: Search, folder: Path, pattern: str, *options: str) -> Generator[str]:
    globs = Globs([pattern])
    depth = [f"--max-depth={pattern.count('/')}"] if "/" in pattern and "**" not in pattern else []
    records = search.records(["--files", *globs.narrowing, *depth, *options], folder, "", b"\0")
    with contextlib.closing(records):
        yield from filter(globs.match, (os.fsdecode(record).removeprefix("./") for record in records))


def _passed_over(search: Search, folder: Path, pattern: str, found: set[str]) -> Generator[str]:
    """Ignored files and links to files. They come last, so that they cannot crowd out the project's own."""
    real = folder.resolve()
    with contextlib.closing(_names(search, folder, pattern, "--no-ignore", "--follow")) as names:
        for name in names:
            if name in found:
                continue
            parent = (real / name).parent
            if parent.resolve() == parent and search.may_read(folder / name):  # not through a linked folder
                yield name


def _first(names: Generator[str], most: int) -> list[str]:
    with contextlib.closing(names):
        return list(islice(names, most))


def _modified(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:  # deleted since it was listed
        return 0
