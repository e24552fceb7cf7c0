"""A Jupyter notebook as readable cells."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from kiosk_tui.contracts.text import Json, strip_escapes

MAX_OUTPUT = 4_000  # characters of one output


@dataclass(slots=True)
class Notebook:
    lines: list[str] = field(default_factory=list)
    images: dict[int, str] = field(default_factory=dict)  # line number: base64
    cells: dict[int, tuple[int, Json]] = field(default_factory=dict)  # by the line of their heading

    def add(self, text: str) -> None:
        self.lines += text.removesuffix("\n").split("\n")

    def seen(self, path: Path, lines: range) -> dict[str, str]:
        shown = (cell_version(path, *self.cells[line]) for line in self.cells if line in lines)
        return {key: digest for version in shown for key, digest in version.items()}


def cell_version(path: Path, number: int, cell: Json) -> dict[str, str]:
    """The entry in `Workspace.seen` for a cell's source. Running the notebook leaves it valid."""
    source = "".join(cell["source"]).encode(errors="replace")
    return {f"{os.path.realpath(path)}#{cell.get('id', number)}": hashlib.sha256(source).hexdigest()[:16]}


def parse_notebook(source: str) -> Notebook | None:
    """None if the text is not a notebook, as after a merge conflict."""
    notebook = Notebook()
    try:
        for number, cell in enumerate(json.loads(source)["cells"], 1):
            identity = f", id {cell['id']}" if "id" in cell else ""
            notebook.add(f"[Cell {number}, {cell['cell_type']}{identity}]")
            notebook.cells[len(notebook.lines)] = number, cell
            notebook.add("".join(cell["source"]))
            for output in cell.get("outputs", ()):
                _add_output(notebook, output)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return notebook if notebook.lines else None


def _add_output(notebook: Notebook, output: Json) -> None:
    data = output.get("data", {})
    if image := data.get("image/png") or data.get("image/jpeg"):
        notebook.add("[Output: image]")
        notebook.images[len(notebook.lines)] = "".join(image)
        return
    if "ename" in output:
        text = "\n".join(output.get("traceback") or [f"{output['ename']}: {output['evalue']}"])
    else:
        text = "".join(output.get("text") or data.get("text/plain") or ", ".join(data))
    text = strip_escapes(text)
    if len(text) > MAX_OUTPUT:
        half = MAX_OUTPUT // 2
        text = f"{text[:half]}\n[{len(text) - MAX_OUTPUT:,} characters omitted]\n{text[-half:]}"
    notebook.add(f"[Output]\n{text}")
