"""The NotebookEdit tool. It splices one cell into the JSON, so that the others keep their bytes."""

import hashlib
import json
import re
from collections.abc import Iterator

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.tools.changes import Change, FileChanger
from kiosk_tui.tools.files import TextFile
from kiosk_tui.tools.notebooks import Notebook, cell_version, parse_notebook
from kiosk_tui.tools.paths import locate
from kiosk_tui.tools.schema import STRING, inputs

_VALUE = re.compile(r"[^\s,:]")
_DONE = {"replace": "Replaced", "insert": "Inserted", "delete": "Deleted"}


class _CellChange(Change):
    def diff(self) -> tuple[str, str]:
        """Of the cells as Read shows them, less the numbers, which one insertion shifts."""
        from kiosk_tui.contracts.diffs import unified

        sides = ("\n".join((parse_notebook(f.text) or Notebook()).lines) for f in (self.before, self.after))
        return unified(*(re.sub(r"(?m)^\[Cell \d+,", "[Cell,", side) + "\n" for side in sides))


class NotebookEdit(FileChanger):
    name, main_input, deferred = "NotebookEdit", "notebook_path", True
    schema = inputs(
        {"notebook_path": STRING},
        {
            "new_source": STRING,
            "cell_id": STRING,
            "cell_type": STRING | {"enum": ["code", "markdown"]},
            "edit_mode": STRING | {"enum": list(_DONE)},
        },
    )

    def access(self, input: Json) -> Access:
        return Access(self.name, input, writes=(locate(input["notebook_path"], self.workspace.root).path,))

    def plan(self, input: Json) -> Change:
        mode, target = input.get("edit_mode", "replace"), locate(input["notebook_path"], self.workspace.root)
        needed = ["cell_type" if mode == "insert" else "cell_id", *["new_source"] * (mode != "delete")]
        if missing := [name for name in needed if name not in input]:
            raise ToolError(f"To {mode} a cell, give {' and '.join(missing)}.")
        file = self.open(target)
        file.check_addition(input.get("new_source", ""))
        try:
            notebook = json.loads(file.text)
            cells, has_ids = notebook["cells"], notebook["nbformat_minor"] >= 5
            versions = [cell_version(target.path, number, cell) for number, cell in enumerate(cells, 1)]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ToolError(f"{file.name} is not a notebook of format 4. Read it, and use Edit.") from None
        number = _number(cells, input["cell_id"]) if input.get("cell_id") or mode != "insert" else 0
        if mode == "insert":
            # The id is not random, since the preview must show what is saved.
            number, old = number + 1, {"id": hashlib.sha256(file.data).hexdigest()[:8]} if has_ids else {}
        elif versions[number - 1].items() <= self.workspace.seen.items():
            old = cells[number - 1]
        else:
            raise ToolError(f"You have not seen cell {number} as it is now. Read {file.name} first.")
        cell = None if mode == "delete" else _filled(old, input)
        text = file.text if cell == old else _splice(file, number - 1, mode == "insert", cell)
        identity = f" (id {old['id']})" if "id" in old else ""
        message = f"{_DONE[mode]} cell {number}{identity} of {file.name}."
        seen = cell_version(target.path, number, cell) if cell else {}
        after = TextFile(file.name, file.encode(text))
        return _CellChange(target, file, after, message, self.has_seen(target, file), seen)


def _number(cells: list[Json], wanted: str) -> int:
    numbers = {str(number): number for number in range(1, len(cells) + 1)}
    numbers |= {str(cell["id"]): number for number, cell in enumerate(cells, 1) if "id" in cell}
    if wanted not in numbers:
        raise ToolError(f"There is no cell {wanted!r}. Give an id that Read shows, or a cell's number.")
    return numbers[wanted]


def _filled(old: Json, input: Json) -> Json:
    """Outputs go when the code that made them does."""
    kind, source = input.get("cell_type", old.get("cell_type")), input["new_source"].replace("\r\n", "\n")
    if (kind, source) == (old.get("cell_type"), "".join(old.get("source", ""))):
        return old
    lines = source if isinstance(old.get("source"), str) else re.findall(r".*\n|.+", source)
    cell = old | {"cell_type": kind, "metadata": old.get("metadata", {}), "source": lines}
    cell |= {"execution_count": None, "outputs": []}
    for key in ("attachments",) if kind == "code" else ("execution_count", "outputs"):
        cell.pop(key, None)
    return cell if cell.keys() == old.keys() else dict(sorted(cell.items()))


def _spans(text: str, opening: int) -> Iterator[tuple[int, int]]:
    """Of the values in an array, or the keys and values in an object."""
    end, decoder = opening + 1, json.JSONDecoder()
    while (value := _VALUE.search(text, end)) and value[0] not in "]}":
        yield value.start(), (end := decoder.raw_decode(text, value.start())[1])


def _splice(file: TextFile, index: int, inserts: bool, cell: Json | None) -> str:
    text = file.text
    top = list(_spans(text, text.index("{")))
    keys = [json.loads(text[start:end]) for start, end in top[::2]]
    opening, closing = dict(zip(keys, top[1::2], strict=True))["cells"]
    cells = [text[start:end] for start, end in _spans(text, opening)]
    margin = text[text.index("{") + 1 : top[0][0]]  # a line break and one indent, unless it is minified
    indent = margin.rpartition("\n")[2] if "\n" in margin else None
    written = json.dumps(cell, indent=indent, ensure_ascii=text.isascii() and "\\u00e" in text)
    inner = margin + (indent or "")
    cells[index : index + (not inserts)] = [written.replace("\n", inner)] if cell else []
    body = f"{inner}{f',{inner}'.join(cells)}{margin}" if cells else ""
    return f"{text[:opening]}[{body}]{text[closing:]}"
