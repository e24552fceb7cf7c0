import os
import re
import unicodedata

import pytest

from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.tools.output import LIMIT


async def test_tabs_stay_distinct_from_the_line_number(call, put):
    put("a.go", "func f() {\n\t\treturn\n\n}")
    assert await call("Read", file_path="a.go") == "1|func f() {\n2|\t\treturn\n3|\n4|}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
async def test_a_file_reads_the_same_however_it_was_saved(call, put, encoding, ending):
    put("a", f"\ufeffaño{ending}x\u2028y\fz{ending}".encode(encoding))
    assert await call("Read", file_path="a") == "1|año\n2|x\u2028y\fz"


async def test_other_encodings_are_pointed_out(call, put):
    put("a", b"\xfcber\n")
    assert (await call("Read", file_path="a")).startswith("1|\ufffdber\n[The file is not UTF-8")


async def test_offset_and_limit_choose_lines(call, put):
    put("a", "a\nb\nc\nd\n")
    assert (
        await call("Read", file_path="a", offset=2, limit=2) == "2|b\n3|c\n[Lines 2-3 of 4. Next: offset=4.]"
    )
    assert await call("Read", file_path="a", offset=4, limit=9) == "4|d"
    with pytest.raises(ToolError, match="only 4 lines"):
        await call("Read", file_path="a", offset=5)


async def test_following_the_pages_gives_every_line_once(call, put):
    lines = [f"line {number} " + "x" * (number % 90) for number in range(3_000)]
    put("a", "\n".join(lines))
    got, offset = [], ["1"]
    while offset:
        text = await call("Read", file_path="a", offset=offset[0])
        assert len(text) <= LIMIT
        got += re.findall(r"^\d+\|(.*)", text, re.M)
        offset = re.findall(r"Next: offset=(\d+)", text)
    assert got == lines


async def test_a_long_line_is_cut_unless_it_is_asked_for_alone(call, put):
    put("a", "x" * 5_000 + "\nend\n")
    assert "[… 3,000 more characters]\n2|end\n[1 long line cut: limit=1" in await call("Read", file_path="a")
    assert "x" * 5_000 in await call("Read", file_path="a", limit=1)


async def test_a_gigabyte_on_one_line_gives_its_start(call, put):
    path = put("a", "x" * 10_000)
    os.truncate(path, 2**30)
    outcome = await call.outcome("Read", file_path="a")
    assert outcome.content[0]["text"].startswith("1|xxx")
    assert "larger than 32 MB" in outcome.content[0]["text"]
    assert not outcome.seen


async def test_an_empty_file_says_so(call, put):
    put("a")
    assert await call("Read", file_path="a") == "[The file is empty.]"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (".", "is a folder"),
        ("fifo", "not a regular file"),
        ("/dev/zero", "not a regular file"),
        ("binary", "is binary"),
        ("absent", "does not exist"),
        ("binary/inside", "does not exist"),
        ("a\0b", "holds a NUL"),
        ("a\ud83e", "half of a Unicode character"),
    ],
)
async def test_what_is_not_text_is_refused(call, root, put, name, message):
    os.mkfifo(root / "fifo")
    put("binary", b"\x7fELF\0\0")
    with pytest.raises(ToolError, match=message):
        await call("Read", file_path=name)


async def test_a_near_name_is_used_only_when_there_is_no_exact_one(call, put):
    narrow = put("cap\u202f2.txt", "narrow")
    assert await call("Read", file_path="cap\u202f2.txt") == "1|narrow"
    assert re.fullmatch(r"\[.*near match.*u202f.*\]\n1\|narrow", await call("Read", file_path="cap 2.txt"))
    assert call.tools["Read"].access({"file_path": "cap 2.txt"}).reads == (narrow,)
    put("cap 2.txt", "plain")
    assert await call("Read", file_path="cap 2.txt") == "1|plain"
    assert await call("Read", file_path="cap\u202f2.txt") == "1|narrow"


async def test_two_near_names_are_not_guessed_between(call, put):
    put("cap\u202f2.txt")
    put("cap\xa02.txt")
    with pytest.raises(ToolError, match="does not exist"):
        await call("Read", file_path="cap 2.txt")


async def test_decomposed_names_are_found_in_folders_too(call, put):
    put(unicodedata.normalize("NFD", "été/café.txt"), "found")
    assert (await call("Read", file_path="été/café.txt")).endswith("1|found")


async def test_a_name_that_is_not_utf8_can_be_read_as_it_is_listed(call, odd_name):
    assert (await call("Read", file_path=await call("Glob", pattern="*.txt"))).endswith("1|needle")


async def test_paths_start_at_the_root_or_at_home(call, workspace, put, home):
    workspace.cwd = put("sub/a", "inner").parent
    put("a", "outer")
    (home / "a").write_text("home")
    assert await call("Read", file_path="a") == "1|outer"
    assert await call("Read", file_path="~/a") == "1|home"
