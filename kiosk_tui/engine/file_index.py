"""The project's paths, for completing an `@`."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.tools.ripgrep import Search

MAX_FILES = 500_000
MAX_FOUND = 20
MAX_EXAMINED = 2000  # of one folder's entries
MAX_MATCHES = 1000  # of one pattern


class FileIndex:
    """The names are in a file that ripgrep searches: `re` would hold the interpreter, and so the keys."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None  # removed at exit

    async def build(self, workspace: Workspace) -> None:
        """Until it is done, the last index goes on answering."""
        search = Search(workspace)
        try:
            await asyncio.to_thread(self._build, search, workspace.root)
        finally:
            search.deadline = 0  # or leaving Kiosk would wait for it

    def _build(self, search: Search, root: Path) -> None:
        names: set[bytes] = set()
        with contextlib.closing(search.records(["--files"], root, "", b"\0")) as listed:
            for record in islice(listed, MAX_FILES):
                name = record.removeprefix(b"./")
                while name and name not in names and b"\n" not in name:
                    names.add(name)
                    name = name[: name.rfind(b"/", 0, -1) + 1]
        folder = self._folder or tempfile.TemporaryDirectory(prefix="kiosk-")
        shortest_first = sorted(names, key=len)
        replace_file(Path(folder.name, "index"), b"\n".join(shortest_first) + b"\n")
        self._folder = folder

    def find(self, typed: str, workspace: Workspace) -> list[str]:
        """It blocks. The best come first, and folders end in a slash."""
        search, root = Search(workspace), workspace.root
        found: dict[str, None] = {}
        denied: tuple[str, ...] = ()  # folders: a verdict on each of their files would take too long
        for name in chain(_beside(typed, root), self._matching(typed.removeprefix("./").lower(), search)):
            if name.startswith(denied) or not name.isprintable() or '"' in name:
                continue
            if search.may_read(root / os.path.expanduser(name)):
                found[name] = None
            else:
                denied += tuple(f"{up}/" for up in Path(name).parents if not search.may_read(root / up))
            if len(found) == MAX_FOUND:
                break
        return list(found)

    def _matching(self, typed: str, search: Search) -> Iterator[str]:
        """What is typed as one piece, then as letters of the name, then as letters of the whole path."""
        if not (folder := self._folder) or not typed or typed.startswith(("/", "~", "../")):
            return

        def scan(gap: str, end: str) -> list[str]:
            pattern = gap.join(f"\\x{byte:02x}" for byte in os.fsencode(typed)) + end
            options = ["--text", "--no-unicode", "-i", f"--max-count={MAX_MATCHES}", "-e", pattern]
            return list(map(os.fsdecode, search.records(options, Path(folder.name), "index", b"\n")))

        def is_spread(path: str) -> bool:
            letters = iter(path.rstrip("/").rpartition("/")[2].lower())
            return not all(letter in letters for letter in typed.rpartition("/")[2])

        yield from scan("", "[^/]*/?$")
        yield from sorted(scan(".*", ""), key=is_spread)


def _beside(typed: str, root: Path) -> Iterator[str]:
    """As a shell completes. This also reaches ignored files, and those outside the project."""
    folder, slash, start = typed.rpartition("/")
    with contextlib.suppress(OSError), os.scandir(root / os.path.expanduser(folder + slash)) as entries:
        yield from [typed] * typed.endswith("/")
        yield from sorted(
            folder + slash + entry.name + "/" * entry.is_dir()
            for entry in islice(entries, MAX_EXAMINED)
            if entry.name.startswith(start) and (start or not entry.name.startswith("."))
        )
