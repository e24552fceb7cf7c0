import json
import shutil
import sys
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from kiosk_tui.contracts.events import PermissionRequest
from kiosk_tui.contracts.records import Note
from kiosk_tui.demo.replies import Call
from kiosk_tui.demo.server import KEY
from kiosk_tui.integrations import lsp
from kiosk_tui.tools import diagnostics
from tests.harness import until, write

TY = shutil.which("ty", path=Path(sys.executable).parent)
needs_ty = pytest.mark.skipif(not TY, reason="ty is not installed")


def cell(**input):
    return Call("NotebookEdit", {"notebook_path": "a.ipynb", **input})


READ = Call("Read", {"file_path": "a.ipynb"})


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
async def test_an_edited_notebook_is_what_jupyter_would_have_saved(act, kiosk, root, mark, newline):
    def saved():
        nbformat.validate(notebook)
        return (mark + nbformat.writes(notebook) + "\n").replace("\n", newline).encode()

    ran = {"outputs": [new_output("stream", text="2\n")], "execution_count": 1}
    cells = [new_markdown_cell("# Café", id="a"), *(new_code_cell("1 + 1", id=id, **ran) for id in "bcd")]
    notebook, path = new_notebook(cells=cells), root / "a.ipynb"
    path.write_bytes(saved())
    driver = await kiosk()
    unread, _, _, _, _, inserted = await act(
        driver,
        cell(cell_id="b", new_source="x"),
        READ,
        cell(cell_id="b", new_source="é = 2\né"),
        cell(cell_id="c", new_source="Words", cell_type="markdown"),
        cell(cell_id="a", edit_mode="delete"),
        cell(cell_id="d", edit_mode="insert", cell_type="code", new_source="end()"),
    )
    assert "Read a.ipynb first" in unread and "-1 + 1\n" in driver.of(PermissionRequest)[0].diff
    id = inserted.split("(id ")[1][:8]
    notebook.cells = [
        new_code_cell("é = 2\né", id="b"),
        new_markdown_cell("Words", id="c"),
        cells[3],
        new_code_cell("end()", id=id),
    ]
    assert path.read_bytes() == saved()

    notebook.cells[0].source = "the user's"
    path.write_bytes(saved())
    stale, own = await act(driver, cell(cell_id="b", new_source="x"), cell(cell_id=id, edit_mode="delete"))
    del notebook.cells[3]
    assert "not seen cell 1" in stale and "Deleted" in own and path.read_bytes() == saved()


async def test_an_old_minified_notebook_and_bad_input(act, kiosk, root):
    odd = '{"cell_type":"markdown","metadata":{"n":1.50},"source":"\\u00e9"}'
    text = f'{{"metadata":{{"cells":[]}},"cells":[{odd}],"nbformat":4,"nbformat_minor":2}}'
    path, _ = write(root, "a.ipynb", text), write(root, "b.ipynb", "{\n<<<<<<< HEAD\n")
    *_, absent, incomplete, broken = await act(
        await kiosk(),
        cell(edit_mode="insert", cell_type="code", new_source="a"),
        cell(cell_id="1", new_source="b"),
        cell(cell_id="9", new_source="b"),
        cell(edit_mode="insert"),
        cell(notebook_path="b.ipynb", cell_id="1", new_source="b"),
    )
    nbformat.validate(notebook := json.loads(path.read_text()))
    assert notebook["cells"][0]["source"] == ["b"] and path.read_text().endswith(text[text.index(odd) :])
    assert "no cell '9'" in absent and "cell_type and new_source" in incomplete and "not a notebook" in broken


def server(*command):
    return {"py": {"command": command[0], "args": command[1:], "extensionToLanguage": {".py": "python"}}}


def ask(operation, line=1, character=1, file="main.py", **more):
    return Call(
        "LSP", {"operation": operation, "filePath": file, "line": line, "character": character, **more}
    )


def edit(old, new):
    return Call("Edit", {"file_path": "main.py", "old_string": old, "new_string": new})


def running(root):
    return [
        each for each in psutil.Process().children(True) if each.name() == "ty" and each.cwd() == str(root)
    ]


@needs_ty
async def test_a_plugins_language_server_answers_and_keeps_denied_files_back(act, kiosk, root, tmp_path):
    write(tmp_path, "plugin/.lsp.json", json.dumps(server(TY, "server")))
    write(
        root,
        "shop.py",
        'class Till:\n    def add(self): ...\ndef total() -> int:\n    "Sums."\n    return 1\n',
    )
    write(root, "vault.py", 'from shop import total\nPIN = "hush"\ntotal()\n')
    write(
        root,
        "main.py",
        'from shop import total\nfrom vault import PIN\ndef run():\n    print("😀😀😀", total(), PIN)\n',
    )
    driver = await kiosk(plugin_folders=(tmp_path / "plugin",), disallowed=("Read(vault.py)",))
    assert not running(root)
    found = await act(
        driver,
        ask("goToDefinition", 4, 18),
        ask("findReferences", 4, 18),
        ask("hover", 4, 18),
        ask("documentSymbol", file="shop.py"),
        ask("workspaceSymbol", query="Till"),
        ask("prepareCallHierarchy", 4, 18),
        ask("incomingCalls", 4, 18),
        ask("outgoingCalls", 3, 5),
        ask("goToImplementation", 1, 7, file="shop.py"),
        ask("hover", 4, 27),
        ask("workspaceSymbol", query="PIN"),
        ask("hover", 99),
        ask("hover", file="absent.py"),
    )
    assert found[0] == "shop.py:3:5: def total() -> int:" and "main.py:4:18: print" in found[1]
    assert "Sums." in found[2] and "shop.py:2:9: Till.add" in found[3] and "class Till" in found[4]
    assert "shop.py:3:5: total" in found[5] and "main.py:4:18: run" in found[6] and "total" in found[7]
    assert "shop.py:1:7" in found[8] and "permission rule" in found[9]
    assert "Give the line" in found[11] and "not a source file" in found[12]
    assert "hush" not in str(found) and "vault.py" not in str(found)
    [process] = running(root)
    assert KEY not in process.environ().values()

    await act(driver, Call("Bash", {"command": "echo 'class Drawer: ...' > new.py"}))
    assert "class Drawer" in (await act(driver, ask("workspaceSymbol", query="Drawer")))[0]
    await driver.workbench.close()
    assert not process.is_running()


@needs_ty
@pytest.mark.parametrize("pushed", [False, True])
async def test_only_new_problems_follow_an_edit_once_trusted(act, kiosk, root, monkeypatch, pushed):
    if pushed:
        monkeypatch.delitem(lsp._CAPABILITIES["textDocument"], "diagnostic")
    write(root, ".claude/settings.json", json.dumps({"lspServers": server(TY, "server")}))
    write(root, "main.py", "first = 1\nprint(old)\n")
    driver = await kiosk()
    assert "language server" in driver.workbench.settings.grants[0]
    assert "no tool named LSP" in (await act(driver, ask("hover")))[0]

    monkeypatch.setattr(diagnostics, "PATIENCE", 20)
    driver = await kiosk(trust=True)
    broke, shifted = await act(driver, edit("first = 1", "first = old\nnew"), edit("first", "\n\nsecond"))
    assert broke.splitlines()[1:] == [
        "py finds 2 new problems in main.py:",
        "1: error: Name `old` used when not defined",
        "2: error: Name `new` used when not defined",
    ]
    assert "problem" not in shifted
    assert bool(driver.workbench.configuration.languages.clients[0]._pushed) == pushed

    monkeypatch.setattr(diagnostics, "PATIENCE", 0)
    assert "problem" not in (await act(driver, edit("new", "late")))[0]
    await until(lambda: any("`late`" in note.text for note in driver.of(Note)))


async def test_a_server_that_cannot_start_is_named_once_and_edits_go_on(act, kiosk, root, home, monkeypatch):
    monkeypatch.setattr(diagnostics, "PATIENCE", 20)
    servers = server("sh", "-c", "echo no licence >&2; exit 3") | {"bad": {"command": "x"}}
    write(home, ".claude/settings.json", json.dumps({"lspServers": servers}))
    path = write(root, "main.py", "a")
    driver = await kiosk()
    first, second, asked = await act(driver, edit("a", "b"), edit("b", "c"), ask("hover"))
    assert "no licence" in first and "licence" not in second and "status 3" in asked
    assert path.read_text() == "c" and "extensionToLanguage" in driver.notices()
