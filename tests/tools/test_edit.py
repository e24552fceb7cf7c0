import asyncio
import os
import random
import re

import pytest

from kiosk_tui.contracts.tool import ToolError


@pytest.fixture
def edit(call, put):
    """The bytes of a file after an edit."""

    async def edit(content, old, new, **more):
        path = put("a", content)
        await call("Edit", file_path="a", old_string=old, new_string=new, **more)
        return path.read_bytes()

    return edit


@pytest.fixture
def refusal(edit, root):
    """The message of an edit that must leave the file alone."""

    async def refusal(content, old, new="new"):
        with pytest.raises(ToolError) as error:
            await edit(content, old, new)
        assert (root / "a").read_bytes() == (content if isinstance(content, bytes) else content.encode())
        return str(error.value).encode().decode()

    return refusal


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"red\r\nblue\r\n", "red\nblue", "red\ngreen\nblue", b"red\r\ngreen\r\nblue\r\n"),
        (b"red\r\nblue\r\n", "red", "red\ngreen", b"red\r\ngreen\r\nblue\r\n"),
        (b"red\r\nblue\r\n", "\nblue", "", b"red\r\n"),
        (b"red\r\nblue\r\n", "red\r\n", "red\n", b"red\nblue\r\n"),
        (b"red\rblue\r", "red\nblue", "red\ngreen\nblue", b"red\rgreen\rblue\r"),
        (b"one\r\ntwo\nsix\r\nten", "ten", "10", b"one\r\ntwo\nsix\r\n10"),
        (b"one\r\ntwo\nsix\r\nten", "one\ntwo\nsix", "1\n2\n6", b"1\r\n2\n6\r\nten"),
        (b"one\r\ntwo\nsix\r\nten", "one\ntwo\nsix\n", "two\nsix\n", b"two\nsix\r\nten"),
        (b"n=1\n# \xfcber\n", "n=1", "n=2", b"n=2\n# \xfcber\n"),
        ("n=1\n# 表示\n".encode("shift_jis"), "n=1", "n=2", "n=2\n# 表示\n".encode("shift_jis")),
        (b"n=1\n", "1", r"\1\g<0>", b"n=\\1\\g<0>\n"),
    ],
)
async def test_only_the_match_changes(edit, before, old, new, after):
    assert await edit(before, old, new) == after


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("word", ["first", "second"])
async def test_the_encoding_and_its_one_bom_stay(edit, encoding, word):
    text = "\ufefffirst ñ\r\nsecond 🥐\r\n"
    assert await edit(text.encode(encoding), word, "é") == text.replace(word, "é").encode(encoding)


async def test_no_byte_outside_a_random_match_changes(edit):
    chance = random.Random(7)
    pieces = [b"a", b" ", b"\t", b"\n", b"\r\n", b"\rx", b"\xfc ", "ñ ".encode()]
    for _ in range(60):
        head, tail = (b"".join(chance.choices(pieces, k=chance.randrange(12))) for _ in range(2))
        middle = b"<" + b"".join(chance.choices(pieces[:5], k=chance.randrange(6))) + b">"
        old = middle.decode().replace("\r\n", "\n")
        assert await edit(head + middle + tail + b"\n", old, f"({old})") == b"%s(%s)%s\n" % (
            head,
            middle,
            tail,
        )


async def test_encodings_are_never_mixed(refusal):
    assert "not UTF-8" in await refusal(b"n=1\n# \xfcber\n", "n=1", "n='é'")
    assert "bytes that are not UTF-8" in await refusal(b"# \xfcber\n", "# \ufffdber", "# \ufffdber all")
    assert "inside a character" in await refusal("ア\n".encode("shift_jis"), "A", "B")
    assert "half of a Unicode character" in await refusal("n=1\n", "1", "\ud83e")
    assert "damaged utf-16-le" in await refusal("\ufeffn=1".encode("utf-16-le") + b"x", "1")


@pytest.mark.parametrize(
    ("old", "difference", "line"),
    [
        ("        return total", "Line 3 has 2 tabs where old_string has 8 spaces", "3|\t\treturn total"),
        ("s = 'l'eau'; n = 1", "Line 5 has ’ (U+2019 right single quotation mark)", "5|s = 'l’eau'; n = 1"),
        ("sum() {\n\tif ready {\n", "Line 2 has 1 space where old_string has nothing", "2|\tif ready { "),
        ("1|func sum() {", "Line 1 has nothing where old_string has '1|'", "1|func sum() {"),
        ("return totals", "Line 3 has nothing where old_string has 's'", "3|\t\treturn total"),
        ("n = 1\nmore\nlines", "Line 5 is the last", "5|s = "),
        ("ready { \r\n\t\treturn", "Only the line endings differ", ""),
        ("total += compute(fees)", "Line 3 differs", "3|\t\treturn total"),
        ("zebra", "Nothing there is like it", ""),
    ],
)
async def test_a_miss_names_the_difference_and_gives_the_real_line(refusal, old, difference, line):
    message = await refusal("func sum() {\n\tif ready { \n\t\treturn total\n}\ns = 'l’eau'; n = 1", old)
    assert difference in message and line in message


async def test_a_miss_says_when_the_edit_seems_done(refusal):
    assert "already at line 2" in await refusal(
        "x\ntotal = net + fee\n", "total = gross", "total = net + fee"
    )


async def test_several_matches_need_replace_all(edit, refusal):
    assert "2 matches, at lines 1, 3" in await refusal("x\ny\nx\n", "x")
    assert "not unique" in await refusal("aaa", "aa")
    assert await edit("x\r\ny\nx\n", "x\n", "z\n", replace_all=True) == b"z\r\ny\nz\n"


async def test_an_edit_that_changes_nothing_is_refused(refusal):
    assert "empty" in await refusal("x", "")
    assert "the same" in await refusal("x", "x", "x")


async def test_links_and_modes_survive(call, root, put):
    put("AGENTS.md", "old").chmod(0o755)
    (root / "CLAUDE.md").symlink_to("AGENTS.md")
    os.link(put("a.txt", "old"), root / "b.txt")
    for name in ("CLAUDE.md", "a.txt"):
        await call("Edit", file_path=name, old_string="old", new_string="n")
    assert {path.name: path.read_text() for path in root.iterdir()} == dict.fromkeys(
        ("AGENTS.md", "CLAUDE.md", "a.txt", "b.txt"), "n"
    )
    assert (root / "CLAUDE.md").is_symlink()
    assert (root / "AGENTS.md").stat().st_mode & 0o777 == 0o755


async def test_a_read_only_file_is_not_replaced(call, put):
    put("a", "old").chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        await call("Edit", file_path="a", old_string="old", new_string="new")


async def test_edits_to_one_file_all_land(call, put):
    path = put("a", "<1>\n<2>\n<3>\n<4>\n")
    await call("Edit", file_path="a", old_string="<1>", new_string="<0>")
    await asyncio.gather(*(call("Edit", file_path="a", old_string=f"<{n}>", new_string=n) for n in "0234"))
    assert path.read_text() == "0\n2\n3\n4\n"


async def test_the_preview_is_the_diff_and_touches_nothing(call, put):
    path = put("a", "one\r\ntwo\r\n")
    input = {"file_path": "a", "old_string": "two", "new_string": "2"}
    preview = await call.tools["Edit"].preview(input)
    assert path.read_bytes() == b"one\r\ntwo\r\n"
    outcome = await call.outcome("Edit", **input)
    assert preview == outcome.diff == "@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    assert outcome.summary == "+1 -1"


async def test_the_gate_is_told_of_the_near_name_that_is_edited(call, put):
    path = put("it’s.txt", "old")
    input = {"file_path": "it's.txt", "old_string": "old", "new_string": "new"}
    assert call.tools["Edit"].access(input).writes == (path,)
    assert re.match(r"\[.*near match", await call("Edit", **input))
    assert path.read_text() == "new"
