"""The Read tool."""

import asyncio
import base64
from dataclasses import replace

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.secrets import hide
from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.tools import images
from kiosk_tui.tools.files import MAX_BYTES, TOO_LARGE, TextFile, line_count, load, version
from kiosk_tui.tools.notebooks import Notebook, parse_notebook
from kiosk_tui.tools.output import ROOM
from kiosk_tui.tools.pages import MAX_LINE, Page, page
from kiosk_tui.tools.paths import Target, locate
from kiosk_tui.tools.pdfs import read_pdf
from kiosk_tui.tools.schema import COUNT, STRING, inputs

MAX_NOTEBOOK_IMAGES = 5  # in one result


class Read(Tool):
    name = "Read"
    main_input = "file_path"
    schema = inputs({"file_path": STRING}, {"offset": COUNT, "limit": COUNT, "pages": STRING})

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._shown: dict[str, tuple[str, int]] = {}  # real path: digest, and a bit for each line shown whole
        self._room = asyncio.Semaphore(2)  # a large file takes 100 MB while it is read

    def access(self, input: Json) -> Access:
        return Access(self.name, input, reads=(locate(input["file_path"], self.workspace.root).path,))

    async def run(self, input: Json, progress: Progress) -> Outcome:
        async with self._room:
            outcome, lines_shown, total = await asyncio.to_thread(self._read, input)
        # Pages count only here, where a cancelled call never arrives.
        for path, digest in outcome.seen.items():
            last_digest, earlier = self._shown.get(path, ("", 0))
            lines_shown |= earlier if digest == last_digest else 0
            self._shown[path] = digest, lines_shown
        return outcome if lines_shown.bit_count() == total else replace(outcome, seen={})

    def _read(self, input: Json) -> tuple[Outcome, int, int]:
        """The outcome, a bit for each line that it shows whole, and the number of lines in the file."""
        target = locate(input["file_path"], self.workspace.root)
        data = load(target, self.workspace.root)
        outcome = self._read_media(target, data, input)
        lines_shown = total = 0
        if outcome is None:
            outcome, lines_shown, total = _read_text(target, data, input)
        first, *rest = outcome.content
        return replace(outcome, content=[text_block(target.note + first["text"]), *rest]), lines_shown, total

    def _read_media(self, target: Target, data: bytes, input: Json) -> Outcome | None:
        suffix = target.path.suffix.lower()
        if not data or suffix not in (*images.SUFFIXES, ".pdf", ".ipynb"):
            return None
        if len(data) > MAX_BYTES:
            raise ToolError(f"{target.name} is {TOO_LARGE}. Make a smaller copy with Bash and read that.")
        if suffix == ".pdf":
            return read_pdf(data, target.name, input.get("pages", ""), self.workspace.documents)
        if suffix == ".ipynb":
            notebook = parse_notebook(TextFile(target.name, data).text)
            return _read_notebook(notebook, target, input) if notebook else None
        block, size = images.image_block(data, target.name)
        return Outcome([text_block(f"[Image, {size}]"), block], size)


def _read_text(target: Target, data: bytes, input: Json) -> tuple[Outcome, int, int]:
    file = TextFile(target.name, data[:MAX_BYTES])
    whole = len(data) <= MAX_BYTES
    seen = version(target.path, data) if whole else {}
    if not file.plain:
        return Outcome([text_block("[The file is empty.]")], "empty", seen=seen), 0, 0
    total = line_count(file.plain)
    notes = []
    if not whole:
        notes.append(
            f"The file is {TOO_LARGE} and Read stops there. For the rest use Grep, `tail` or `sed -n`."
        )
    elif file.foreign:
        notes.append("The file is not UTF-8: \ufffd stands for other bytes.")
    outcome, shown = _paginate(file.plain, total, target.name, input, notes)
    bits = (1 << len(shown.lines)) - 1 - sum(1 << number - shown.lines.start for number in shown.cut)
    return replace(outcome, seen=seen), bits << shown.lines.start, total


def _read_notebook(notebook: Notebook, target: Target, input: Json) -> Outcome:
    notes = ["A notebook, shown as cells. NotebookEdit changes them."]
    outcome, shown = _paginate("\n".join(notebook.lines), len(notebook.lines), target.name, input, notes)
    outcome.seen.update(notebook.seen(target.path, shown.lines))
    numbers = [number for number in notebook.images if number in shown.lines]
    for number in numbers[:MAX_NOTEBOOK_IMAGES]:
        try:
            block, _ = images.image_block(base64.b64decode(notebook.images[number]), "It")
            outcome.content.extend([text_block(f"[The image at line {number}]"), block])
        except (ToolError, ValueError):
            outcome.content.append(text_block(f"[The image at line {number} is damaged.]"))
    if later := numbers[MAX_NOTEBOOK_IMAGES:]:
        outcome.content.append(text_block(f"[For more images, read from offset={later[0]}.]"))
    return outcome


def _paginate(text: str, total: int, name: str, input: Json, notes: list[str]) -> tuple[Outcome, Page]:
    first, limit = input.get("offset") or 1, input.get("limit") or total
    if first > total:
        raise ToolError(" ".join([f"{name} has only {count(total, 'line')}; offset is {first}.", *notes]))
    alone = input.get("limit") == 1
    shown = page(hide(text), range(first, min(first + limit, total + 1)), ROOM if alone else MAX_LINE)
    if shown.cut:
        way = "Grep with -o can pick from it" if alone else "limit=1 shows more of one"
        notes = [*notes, f"{count(len(shown.cut), 'long line')} cut: {way}."]
    if shown.lines[-1] < total:
        notes = [f"Lines {first}-{shown.lines[-1]} of {total}. Next: offset={shown.lines.stop}.", *notes]
    summary = count(total, "line")
    if len(shown.lines) < total:
        summary = f"{len(shown.lines):,} of {summary}"
    return Outcome([text_block(shown.text + "".join(f"\n[{note}]" for note in notes))], summary), shown
