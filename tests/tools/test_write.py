import asyncio

import pytest

from kiosk_tui.contracts.tool import ToolError


async def is_refused(call, path, message):
    before = path.read_bytes()
    with pytest.raises(ToolError, match=message):
        await call("Write", file_path=str(path), content="mine")
    return path.read_bytes() == before


@pytest.mark.parametrize("content", ["", "é\n", "a\r\nb\n"])
async def test_a_new_file_gets_its_folders_and_exact_content(call, root, content):
    assert "Created x/y/a" in await call("Write", file_path="x/y/a", content=content)
    assert (root / "x/y/a").read_bytes() == content.encode()


async def test_an_unread_file_is_not_overwritten(call, put, root):
    assert await is_refused(call, put("a", "theirs"), "not read all")
    with pytest.raises(ToolError, match="missing folder"):
        await call("Write", file_path="absent/../a", content="mine")


@pytest.mark.parametrize("theirs", ["two", ""])
async def test_a_change_since_the_read_is_not_overwritten(call, put, theirs):
    put("a", "one")
    await call("Read", file_path="a")
    assert await is_refused(call, put("a", theirs), "changed since")


async def test_pages_count_once_they_cover_one_version(call, put):
    path = put("a", "1\n2\n3\n")
    await call("Read", file_path="a", limit=2)
    put("a", "one\n2\n3\n")
    await call("Read", file_path="a", offset=2)
    assert await is_refused(call, path, "not read all")
    await call("Read", file_path="a", limit=1)
    assert "Replaced" in await call("Write", file_path="a", content="mine")


async def test_a_cut_line_has_not_been_seen(call, put):
    path = put("a", "short\n" + "x" * 3_000)
    await call("Read", file_path="a")
    assert await is_refused(call, path, "not read all")
    await call("Read", file_path="a", offset=2, limit=1)
    assert "Replaced" in await call("Write", file_path="a", content="mine")


async def test_its_own_writes_and_edits_count_as_seen(call, root):
    await call("Write", file_path="a", content="one")
    await call("Edit", file_path="a", old_string="one", new_string="two")
    await call("Write", file_path="a", content="three")
    assert (root / "a").read_text() == "three"


async def test_an_edit_does_not_hide_a_change_made_by_someone_else(call, put):
    await call("Write", file_path="a", content="one\n")
    path = put("a", "one\ntheirs\n")
    await call("Edit", file_path="a", old_string="one", new_string="two")
    assert await is_refused(call, path, "changed since")


async def test_a_file_read_by_one_name_is_written_through_its_link(call, put, root):
    path = put("a", "old")
    path.chmod(0o600)
    (root / "link").symlink_to("a")
    await call("Read", file_path="a")
    await call("Write", file_path="link", content="new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("content", ["ñ\nb\n", "\ufeffñ\r\nb\r\n"])
async def test_overwriting_keeps_encoding_bom_and_line_endings(call, put, encoding, content):
    path = put("a", "\ufeffold\r\n".encode(encoding))
    await call("Read", file_path="a")
    await call("Write", file_path="a", content=content)
    assert path.read_bytes() == "\ufeffñ\r\nb\r\n".encode(encoding)


async def test_replacement_characters_are_not_written_over_other_encodings(call, put):
    put("a", b"\xfcber\n")
    await call("Read", file_path="a")
    with pytest.raises(ToolError, match="not UTF-8"):
        await call("Write", file_path="a", content="\ufffdber all\n")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (".", "x", "is a folder"),
        ("new/", "x", "names a folder"),
        ("/dev/null", "x", "not a regular file"),
        ("new", "\ud83e", "half of a Unicode"),
        ("new", "\0", "NUL"),
    ],
)
async def test_a_bad_write_creates_nothing(call, root, name, content, message):
    with pytest.raises(ToolError, match=message):
        await call("Write", file_path=name, content=content)
    assert not list(root.iterdir())


async def test_a_write_that_has_begun_finishes_and_is_reported(call, root):
    task = asyncio.create_task(call("Write", file_path="a", content="line\n" * 100_000))
    await asyncio.sleep(0)
    assert task.cancel()
    assert await task == "Created a (100,000 lines)."
    assert (root / "a").stat().st_size == 500_000
