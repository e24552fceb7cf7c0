"""The Grep tool."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.tools.output import ROOM
from kiosk_tui.tools.paths import absolute, missing, shown
from kiosk_tui.tools.ripgrep import Globs, Search
from kiosk_tui.tools.schema import BOOLEAN, COUNT, STRING, inputs

DEFAULT_LIMIT = 250
MAX_COLUMNS = 500

_MODES = {"files_with_matches": "--files-with-matches", "content": "--line-number", "count": "--count"}
_MULTILINE = ["-U", "--multiline-dotall", "--max-filesize=128M"]  # it holds each file whole
_SWITCHES = {"-i": ["--ignore-case"], "-o": ["--only-matching"], "multiline": _MULTILINE}
_BINARY_NOTICE = re.compile(rb'\(found "\\0" byte around offset \d+\)\r?$')
_ONE_GLOB = re.compile(r"(?:\{[^}]*\}|[^,\s])+")


class Grep(Tool):
    name = "Grep"
    main_input = "pattern"
    schema = inputs(
        {"pattern": STRING},
        {
            **dict.fromkeys(("path", "glob", "type"), STRING),
            "output_mode": {"type": "string", "enum": list(_MODES)},
            **dict.fromkeys(("-i", "-n", "-o", "multiline"), BOOLEAN),
            **dict.fromkeys(("-A", "-B", "-C", "context", "head_limit", "offset"), COUNT),
        },
    )

    def access(self, input: Json) -> Access:
        return Access(self.name, input, reads=(absolute(input.get("path", ""), self.workspace.root),))

    async def run(self, input: Json, progress: Progress) -> Outcome:
        search = Search(self.workspace)
        return await search.run(lambda: _Query(input, self.workspace, search).answer())


class _Hit(NamedTuple):
    name: str
    text: str  # a numbered line, a count or nothing


class _Query:
    def __init__(self, input: Json, workspace: Workspace, search: Search) -> None:
        self._input, self._root, self._search = input, workspace.root, search
        path = absolute(input.get("path", ""), workspace.root)
        if not path.exists():
            raise missing(path, workspace.root)
        if not (path.is_dir() or path.is_file()):
            raise ToolError(f"{shown(path, workspace.root)} is not a regular file or a folder.")
        if path.is_file() and not search.may_read(path):
            raise ToolError(f"A permission rule keeps {shown(path, workspace.root)} out of searches.")
        self._folder, self._name = (path, "") if path.is_dir() else (path.parent, path.name)
        # Context or -o is a request for lines, even if the model forgot to say so.
        for_lines = any(input.get(key) for key in ("-A", "-B", "-C", "context", "-o", "-n"))
        self._mode = input.get("output_mode", "content" if for_lines else "files_with_matches")
        patterns = [] if self._name else _ONE_GLOB.findall(input.get("glob", ""))
        wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
        self._globs = Globs(wanted) if wanted else None
        self._options = [*self._matching(), *(f"--glob={each}" for each in patterns if each not in wanted)]

    def answer(self) -> Outcome:
        offset = self._input.get("offset", 0)
        # Pages need a fixed order. Asking rg for one costs its threads, so that waits until it is needed.
        hits, more = ([], True) if offset else self._collect([], 0)
        if more:
            hits, more = self._collect(["--sort=path"], offset)
        if not hits and self._all_is_ignored():
            hits, more = self._collect(["--sort=path", "--no-ignore"], offset)
        hits.sort(key=lambda hit: hit.name.split("/"))
        notes = self._search.notes()
        if more:
            notes.append(
                f"Cut here: there is more. Narrow the search, or go on with offset={offset + len(hits)}."
            )
        if not hits:
            notes.insert(0, "No more matches." if offset else "No matches.")
            notes += ["With multiline, files over 128 MB are skipped."] * self._input.get("multiline", False)
        files = count(len({hit.name for hit in hits}), "file")
        summary = f"{count(len(hits), 'line')} in {files}" if self._mode == "content" else files
        text = "\n".join([*self._rows(hits), *(f"[{note}]" for note in notes)])
        return Outcome([text_block(text)], f"{'first ' * more}{summary}" if hits else "no matches")

    def _matching(self) -> Iterator[str]:
        input = self._input
        yield from (f"--regexp={input['pattern']}", _MODES[self._mode], "--with-filename", "--no-heading")
        yield from (f"--max-columns={MAX_COLUMNS}", "--max-columns-preview", "--no-context-separator")
        yield from (flag for key, flags in _SWITCHES.items() if input.get(key) for flag in flags)
        if not re.search(r"\r|\\r|\\x0[dD]", input["pattern"]):
            yield "--crlf"  # lets `$` match before CRLF, but forbids a CR in the pattern
        around = input.get("-C", input.get("context", 0))
        if self._mode == "content":
            yield f"--before-context={input.get('-B', around)}"
            yield f"--after-context={input.get('-A', around)}"
        if input.get("type"):
            yield f"--type={input['type']}"
        elif self._globs:
            yield from self._globs.narrowing

    def _collect(self, options: list[str], offset: int) -> tuple[list[_Hit], bool]:
        """One page of hits, and whether there are more."""
        limit = self._input.get("head_limit", DEFAULT_LIMIT) or ROOM
        end = b"\0" if self._mode == "files_with_matches" else b"\n"
        hits: list[_Hit] = []
        size = 0
        with closing(
            self._search.records([*self._options, *options], self._folder, self._name, end)
        ) as records:
            for hit in islice(self._hits(records), offset, None):
                size += len(hit.text) + 4 + (0 if hits and hits[-1].name == hit.name else len(hit.name))
                if len(hits) == limit or size > ROOM:
                    return hits, True
                hits.append(hit)
        return hits, False

    def _hits(self, records: Iterator[bytes]) -> Iterator[_Hit]:
        start, last, name = b"", b"", ""
        for record in records:
            path, separator, text = (start + record).partition(b"\0")
            start = b""
            if not separator and self._mode != "files_with_matches":
                if not _BINARY_NOTICE.search(record):  # a file name with a newline in it
                    start = path + b"\n"
                elif self._name:
                    raise ToolError(f"{self._name!a} matches, but it is binary. Use `grep -a` in Bash.")
                continue
            if path != last:
                last, name = path, self._admit(os.fsdecode(path).removeprefix("./"))
            if name:
                yield _Hit(name, text.decode(errors="replace").removesuffix("\r"))

    def _admit(self, name: str) -> str:
        """The name to show, or nothing if the file is to be left out."""
        path = self._folder / name
        from_root = shown(path, self._root)
        wanted = not self._globs or self._globs.match(name) or self._globs.match(from_root)
        return from_root if wanted and self._search.may_read(path) else ""

    def _all_is_ignored(self) -> bool:
        """True inside a virtual environment, say, which the model must have named on purpose."""
        if self._name or self._folder == self._root:
            return False
        with closing(self._search.records(["--files"], self._folder, "", b"\0")) as names:
            return next(names, None) is None

    def _rows(self, hits: list[_Hit]) -> Iterator[str]:
        if self._mode != "content":
            yield from (f"{name}:{text}" if text else name for name, text in hits)
            return
        last = ""
        for name, text in hits:
            if name != last:
                yield f"\n{name}" if last else name
            last = name
            yield text if self._input.get("-n", True) else text.lstrip("0123456789")[1:]
