import re
from pathlib import Path

from kiosk_tui.tools.output import LIMIT, Capture, bounded


async def test_a_result_that_fits_is_untouched(tmp_path):
    assert await bounded("x" * LIMIT, tmp_path / "spill") == "x" * LIMIT
    assert not (tmp_path / "spill").exists()


async def test_a_long_result_goes_to_a_private_file(tmp_path):
    text = "".join(f"line {number} 🥐\n" for number in range(9_000))
    head, omitted, path, tail = re.fullmatch(
        r"(.*)\n\[([\d,]+) characters omitted.* in (\S+)\]\n(.*)", await bounded(text, tmp_path / "s"), re.S
    ).groups()
    assert text.startswith(head + "\n") and text.endswith("\n" + tail)
    assert len(head) + int(omitted.replace(",", "")) + len(tail) == len(text)
    assert Path(path).read_text("utf-8") == text
    assert Path(path).stat().st_mode & 0o777 == 0o600
    assert Path(path).parent.stat().st_mode & 0o777 == 0o700


async def test_a_full_disk_is_named_and_the_ends_still_arrive(tmp_path):
    capture = Capture(tmp_path)
    full = Path("/dev/full").exists()
    capture.path.symlink_to("/dev/full" if full else tmp_path)
    capture.add("first" + "x" * LIMIT + "last")
    text = await capture.text()
    assert text.startswith("first") and text.endswith("last")
    assert ("No space left on device" if full else "Is a directory") in text
