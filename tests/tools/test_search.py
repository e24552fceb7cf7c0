import os
import re

import pytest

from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.tools import ripgrep
from kiosk_tui.tools.output import LIMIT


@pytest.fixture
def project(put):
    put(".git/config", "needle")
    put(".gitignore", "vendor/\n")
    put(".github/ci.yml", "needle\n")
    put("src/a.py", "one\nneedle\nthree\nNeedle\n")
    put("src/deep/b.ts", "needle\r\n")
    put("src/vendor/c.py", "needle\n")


@pytest.mark.parametrize(
    ("input", "expected"),
    [
        ({}, ".github/ci.yml\nsrc/a.py\nsrc/deep/b.ts"),
        ({"type": "py"}, "src/a.py"),
        ({"glob": "*.{py,ts}"}, "src/a.py\nsrc/deep/b.ts"),
        ({"glob": "*.py, *.yml"}, ".github/ci.yml\nsrc/a.py"),
        ({"glob": "src/**"}, "src/a.py\nsrc/deep/b.ts"),
        ({"path": "src", "glob": "src/*.py"}, "src/a.py"),
        ({"glob": "!src"}, ".github/ci.yml"),
        ({"path": "src/vendor"}, "src/vendor/c.py"),
        ({"path": "src/a.py", "output_mode": "count", "-i": True}, "src/a.py:2"),
        ({"path": "src", "output_mode": "content"}, "src/a.py\n2:needle\n\nsrc/deep/b.ts\n1:needle"),
        ({"type": "py", "-C": 1}, "src/a.py\n1-one\n2:needle\n3-three"),
        ({"type": "py", "output_mode": "content", "-A": 1, "-n": False}, "src/a.py\nneedle\nthree"),
        ({"pattern": "t.r", "-o": True}, "src/a.py\n3:thr"),
        ({"pattern": "one.needle", "multiline": True}, "src/a.py"),
        ({"pattern": "needle$", "type": "ts"}, "src/deep/b.ts"),
        ({"pattern": r"\r$"}, "src/deep/b.ts"),
        ({"pattern": "absent"}, "[No matches.]"),
    ],
)
async def test_grep_options(call, project, input, expected):
    assert await call("Grep", **{"pattern": "needle"} | input) == expected


async def test_a_named_folder_is_searched_though_it_ignores_itself(call, project, put):
    put(".venv/.gitignore", "*\n")
    put(".venv/lib/x.py", "needle")
    assert await call("Grep", pattern="needle", path=".venv/lib") == ".venv/lib/x.py"


async def test_patterns_and_paths_are_never_flags(call, workspace, put):
    workspace.environment["RIPGREP_CONFIG_PATH"] = str(put("config", "--invert-match"))
    for name in ("--version", "-"):
        put(name, "--files\n")
        assert await call("Grep", pattern="--files", path=name) == name
        assert await call("Glob", pattern=name) == name


@pytest.mark.parametrize("mode", ["files_with_matches", "content", "count"])
async def test_forbidden_files_are_left_out_and_each_is_asked_about_once(call, workspace, put, mode):
    asked = []
    workspace.may_read = lambda path: asked.append(path.name) or path.name != ".env"
    put(".env", "K=dummy\n" * 3)
    put("a", "K=open\n" * 300)
    text = await call("Grep", pattern="K=", output_mode=mode)
    assert text.startswith("a") and "dummy" not in text and ".env" not in text
    assert sorted(asked) == [".env", "a"]
    assert await call("Glob", pattern="*") == "a"
    with pytest.raises(ToolError, match="permission rule"):
        await call("Grep", pattern="K=", path=".env")


async def test_links_do_not_lead_a_search_out_of_the_project(call, root, home):
    (home / "private").write_text("needle")
    (root / "folder").symlink_to(home)
    (root / "file").symlink_to(home / "private")
    assert await call("Grep", pattern="needle") == "[No matches.]"
    assert await call("Glob", pattern="*") == "[Ignored by git, or links:]\nfile"


async def test_pages_of_hits_follow_on_from_each_other(call, put):
    names = [put(f"{number % 3}/{number:02}", "needle").name for number in range(25)]
    got, offset = [], ["0"]
    while offset:
        text = await call("Grep", pattern="needle", head_limit=10, offset=offset[0])
        got += re.findall(r"/(\d+)", text)
        offset = re.findall(r"offset=(\d+)", text)
    assert sorted(got) == names


async def test_unlimited_hits_and_long_lines_still_fit_in_a_result(call, put):
    put("a", ("needle" + "x" * 10_000 + "\n") * 200)
    text = await call("Grep", pattern="needle", output_mode="content", head_limit=0)
    assert len(text) <= LIMIT and "omitted end of long line" in text and "offset=" in text


async def test_odd_names_and_bytes_give_valid_text(call, put, odd_name):
    put("new\nline", b"needle \xfc\n")
    put("binary", b"needle\n" + b"x\n" * 100_000 + b"\0")
    assert await call("Grep", pattern="needle", output_mode="content") == (
        "binary\n1:needle\n\ncaf\ufffd.txt\n1:needle\n\nnew\nline\n1:needle \ufffd"
    )
    assert "new\nline" in await call("Glob", pattern="new*")


@pytest.mark.parametrize(
    ("tool", "input", "message"),
    [
        ("Grep", {"pattern": "f("}, "unclosed group"),
        ("Grep", {"pattern": "a\0"}, "NUL"),
        ("Grep", {"pattern": "a", "type": "pythonic"}, "unrecognized file type"),
        ("Grep", {"pattern": "a", "path": "absent"}, "does not exist"),
        ("Grep", {"pattern": "a", "path": "fifo"}, "not a regular file"),
        ("Grep", {"pattern": "a", "path": "binary", "output_mode": "content"}, "it is binary"),
        ("Glob", {"pattern": ""}, "empty"),
        ("Glob", {"pattern": "absent/*"}, "does not exist"),
        ("Glob", {"pattern": "*", "path": "binary"}, "not a folder"),
        ("Glob", {"pattern": "{1..99999}"}, "simpler"),
    ],
)
async def test_a_bad_search_is_explained(call, root, put, tool, input, message):
    os.mkfifo(root / "fifo")
    put("binary", b"\0a\n")
    with pytest.raises(ToolError, match=message):
        await call(tool, **input)


async def test_a_search_that_runs_out_of_time_says_so(call, project, monkeypatch):
    monkeypatch.setattr(ripgrep, "DEADLINE", -1)
    assert "incomplete" in await call("Grep", pattern="needle")
    assert "incomplete" in await call("Glob", pattern="*")


async def test_ripgrep_is_found_without_the_path(call, workspace, project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    workspace.environment["PATH"] = ""
    ripgrep.program.cache_clear()
    assert await call("Grep", pattern="three") == "src/a.py"


@pytest.mark.parametrize(
    ("input", "expected"),
    [
        ({"pattern": "*.py"}, "src/a.py\n[Ignored by git, or links:]\nsrc/vendor/c.py"),
        ({"pattern": "**/*.{yml,md}"}, ".github/ci.yml"),
        ({"pattern": "src/*"}, "src/a.py"),
        ({"pattern": "./*"}, ".gitignore"),
        ({"pattern": "src/deep/"}, "src/deep/b.ts"),
        ({"pattern": "{src,lib}/*/*.ts"}, "src/deep/b.ts"),
        ({"pattern": "deep/**", "path": "src"}, "src/deep/b.ts"),
        ({"pattern": "config"}, "[No files match. Folders are never listed.]"),
    ],
)
async def test_glob_patterns(call, project, input, expected):
    assert await call("Glob", **input) == expected


async def test_glob_takes_brackets_in_a_folder_name_literally(call, put):
    put("app/[id]/page.tsx")
    assert await call("Glob", pattern="app/[id]/*.tsx") == "app/[id]/page.tsx"


async def test_glob_tells_the_gate_the_folder_that_its_pattern_names(call, root, home):
    (home / "a.txt").touch()
    for pattern, folder in [(f"{home}/*.txt", home), ("~/*.txt", home), ("../*.txt", root / "..")]:
        assert call.tools["Glob"].access({"pattern": pattern}).reads == (folder,)
    assert await call("Glob", pattern=f"{home}/*.txt") == "~/a.txt"


async def test_glob_gives_the_newest_and_says_that_it_cut(call, put):
    for number in range(120):
        os.utime(put(f"{number}.txt"), (number, number))
    *names, note = (await call("Glob", pattern="*.txt")).split("\n")
    assert names == [f"{number}.txt" for number in range(119, 19, -1)]
    assert "newest 100 of about 120" in note
