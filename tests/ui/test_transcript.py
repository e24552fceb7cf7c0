import os
import random
import shutil
import subprocess
import threading

import pytest
from textual import events

from kiosk_tui.contracts.events import Delta
from kiosk_tui.contracts.records import Reply as ReplyRecord
from kiosk_tui.contracts.records import Result
from kiosk_tui.contracts.text import text_block
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from kiosk_tui.ui import clipboard
from kiosk_tui.ui.draw.chunks import split
from kiosk_tui.ui.draw.code import draw_diff
from kiosk_tui.ui.draw.entries import CallLine, Prose, Said
from kiosk_tui.ui.draw.lines import column_at, width_of
from kiosk_tui.ui.draw.scroll import Scroll
from kiosk_tui.ui.feed import Feed
from kiosk_tui.ui.selection import FAR, Selection
from tests.harness import until, write
from tests.ui.test_drawing import PALETTE, PIECES, texts

COMMAND = "curl --fail " + " ".join(f"--header  'X-Part-{n}: 漢字'" for n in range(5)) + " > out"
HEREDOC = "cat <<'EOF'\n\tone  two\n\n    three\nEOF"
ANSWER = f"Run **this**:\n\n```sh\n{COMMAND}\n```\n\n```sh\n{HEREDOC}\n```\n\nThat is all."


@pytest.fixture(autouse=True)
def no_clipboard(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "TMUX", "TERM_PROGRAM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSH_CONNECTION", "set")


def place(ui, text):
    y, line = next((y, line) for y, line in enumerate(ui.text.split("\n")) if text in line)
    return line.index(text), y


def mouse(ui, kind, at):
    ui.app.post_message(kind(None, *at, 0, 0, 1, False, False, False))


def click(ui, text):
    for kind in (events.MouseDown, events.MouseUp):
        mouse(ui, kind, place(ui, text))


def highlighted(ui):
    return [
        text for line in ui.panes.transcript._rows for text, style in line if style.reverse and text.strip()
    ]


async def copied(ui, text):
    await until(lambda: ui.app.clipboard)
    assert ui.app.clipboard == text
    ui.app.copy_to_clipboard("")


def swept(markdown, first, last, width=30):
    """The source from the start of one drawn text to the end of another."""
    scroll = Scroll(PALETTE)
    scroll.show([Prose(*chunk) for chunk in split(markdown)])
    rows = list(zip(texts(scroll.view(width, 999)), scroll.rows, strict=True))
    anchor = next((*row, text.index(first)) for text, row in rows if first in text)
    head = next((*row, text.rindex(last) + len(last) - 1) for text, row in reversed(rows) if last in text)
    assert Selection(anchor, head).source(scroll) == Selection(head, anchor).source(scroll)
    return Selection(anchor, head).source(scroll)


async def test_what_is_copied_on_a_narrow_screen_is_the_source(serve, screen):
    serve([Reply(Say(ANSWER))])
    async with screen(size=(50, 30)) as ui:
        await ui.say("go", then="That is all.")
        await ui.idle()
        x, y = place(ui, "> out")
        mouse(ui, events.MouseDown, place(ui, "curl"))
        mouse(ui, events.MouseMove, (x + 9, y))
        mouse(ui, events.MouseUp, (x + 9, y))
        await copied(ui, COMMAND)
        await ui.see(f"Sent {len(COMMAND)} characters")
        assert "Copied" not in ui.text  # nothing can confirm it
        ui.press("ctrl+up", "up", "c")
        await copied(ui, HEREDOC)
        ui.press("m")
        await copied(ui, ANSWER)
        ui.press("shift+down", "c")
        await copied(ui, f"```sh\n{HEREDOC}\n```\n\nThat is all.")
        ui.press("ctrl+up", "c")
        await copied(ui, "go")
        ui.press(*"hi")
        await until(lambda: ui.panes.draft.text == "hi")
        ui.press("backspace", "backspace")
        await ui.say("/copy", then="The whole answer")
        ui.press("down", "enter")
        await copied(ui, COMMAND)


async def test_search_and_the_log_reach_folded_and_compacted_text(serve, screen, root):
    write(root, "a.txt", "filler\n" * 80 + "the needle 1\n")
    thought = "A first idea.\n" + "More.\n" * 20
    calls = Call("Read", {"file_path": "a.txt"}), Call("Read", {"file_path": "gone.txt"})
    go_on = threading.Event()
    ask = Reply(Call("Bash", {"command": "touch made"}), wait=go_on)
    serve([Reply(Think(thought), *calls), Reply(Say("A **Needle** too.")), Reply(Say("A summary.")), ask])
    async with screen(size=(90, 40)) as ui:
        await ui.say("go", then="Needle too.")
        await ui.idle()
        assert "first idea" not in ui.text
        click(ui, "More.")
        await ui.see("first idea")
        click(ui, "More.")
        await ui.lose("first idea")
        await ui.say("/compact", then="Compacted")
        await ui.idle()

        assert "A summary." not in ui.text
        ui.press("ctrl+f", *"a summary.")
        await ui.see("┊ A summary.")
        ui.press("ctrl+u", *"needle too")
        await ui.see("Find: needle too  1 of 1")
        assert highlighted(ui) == ["Needle", "too"]
        ui.press("ctrl+w", "backspace")
        await ui.see("1 of 2")
        assert highlighted(ui) == ["Needle"]
        ui.press("enter")
        await ui.see("81|the needle")
        assert highlighted(ui)[0] == "needle"
        ui.press("tab", "enter")
        await ui.lose("81|the needle")

        ui.press("escape", "ctrl+o", "ctrl+f")
        for words, tally in (("read", 2), ("error", 1), ("ok NEEDLE", 1), ("error needle", 0), ('"ok"', 0)):
            ui.press("ctrl+u", *words)
            await ui.see(f"Filter: {words}  {tally} of 2 calls")
        ui.press("escape")
        await ui.see("Tool calls")
        await ui.pilot.click("#log", offset=(9, 1))
        await ui.see("▸✓ Read")
        ui.press("enter")
        await ui.see("▌✓ Read")
        await ui.lose("Tool calls")

        ui.press("escape")
        go_on.set()
        await ui.say("more", then="1 allow")
        ui.press("ctrl+f")
        await ui.hands_off()
        ui.press("1")
        ui.paste("|filler\n")
        await ui.see("Find: 1|filler  1 of 8")
        assert ui.panes.approval.waiting and not ui.panes.draft.text


@pytest.mark.parametrize(
    ("markdown", "first", "last", "source"),
    [
        ("Use `a_b` and **more** of it", "a_b", "a_b", "a_b"),
        ("# Title\n\n- **one**\n- `two`\n", "Title", "two", "# Title\n\n- **one**\n- `two`"),
        ("```sh\nsh x\n```", "sh", "x", "sh x"),
        ("1. Do:\n   ```\n   cat <<E\n     > x\n   E\n   ```", "cat", "E", "cat <<E\n  > x\nE"),
        ("Do\n\n```\nx\n```", "Do", "x", "Do\n\n```\nx\n```"),
        ("```\nfirst\n" + "x\n\n" * 99 + "last\n```", "first", "last", "first\n" + "x\n\n" * 99 + "last"),
        ("a|b\n-|-\n" + "long " * 9 + "end|z\n", "a", "end", "a|b\n-|-\n" + "long " * 9 + "end|z"),
    ],
)
def test_a_selection_is_its_source(markdown, first, last, source):
    assert swept(markdown, first, last) == source


@pytest.mark.parametrize("seed", range(10))
def test_a_streamed_reply_ends_as_it_is_drawn_whole_and_any_part_can_be_selected(seed):
    rng = random.Random(seed)
    text, feed, scroll = "".join(rng.choices(PIECES, k=60)), Feed(), Scroll(PALETTE)
    scroll.show(feed)
    at = 0
    while at < len(text):
        feed.receive(Delta(0, "text", text[at : (at := at + rng.randrange(1, 40))]), None)
        feed.flush([])
    streamed = scroll.view(40, 999)
    fields = {"model": "", "usage": {}, "seconds": 0, "id": "", "stop_reason": "end_turn"}
    feed.receive(ReplyRecord(content=[text_block(text)], **fields), None)
    feed.flush([])
    assert scroll.view(40, 999) == streamed
    for _ in range(5):
        source = Selection(*((*rng.choice(scroll.rows), rng.choice((0, 5, FAR))) for _ in "ab")).source(
            scroll
        )
        assert all(line in text for line in source.split("\n"))


def test_a_feed_with_no_journal_unfolds_a_call_and_shows_how_a_command_failed():
    feed = Feed()
    content = [text_block("".join(f"line {n}\n" for n in range(20)))]
    fields = {"call_id": "c", "tool": "Bash", "target": "make", "status": "error", "summary": "exit 2"}
    feed.receive(Result(n=1, content=content, **fields), None)
    assert texts(feed[0].draw(40, PALETTE))[1:] == [f"  line {n}" for n in range(14, 20)]
    assert feed.toggle(0) and "  │ line 0" in texts(feed[0].draw(40, PALETTE))


def test_a_diff_marks_the_words_that_changed_unless_all_did():
    def marked(diff):
        return [text for line in draw_diff(diff, "a.py", 60, PALETTE) for text, style in line if style.bold]

    assert marked("-a = 1\n-total = price * 2\n+a = 1\n+total = cost * 2\n") == ["price", "cost"]
    assert marked("-import os\n+print(1)\n") == []


def test_wide_characters_line_up():
    wide = "漢字👩‍💻❤️🇫🇷é"
    entries = [
        Said(wide * 9),
        CallLine("Edit", wide * 9, "ok", wide, diff=f"-{wide * 9} a\n+{wide * 9} b\n"),
        Prose(f"```\n{wide * 9}\n```\n"),
    ]
    for width in range(30, 40):
        assert {width_of(line) for entry in entries for line in entry.draw(width, PALETTE)} == {width}
    assert [column_at([("a漢b", None)], cell) for cell in range(4)] == [0, 1, 1, 2]


async def test_only_a_program_that_succeeds_counts_as_copied(tmp_path, monkeypatch):
    script = write(tmp_path, "bin/xclip", '#!/bin/sh\n{ /bin/cat; echo "$ANTHROPIC_API_KEY"; } > "$0.got"')
    script.chmod(0o755)
    for name, value in (("PATH", str(script.parent)), ("DISPLAY", "none"), ("ANTHROPIC_API_KEY", "key")):
        monkeypatch.setenv(name, value)
    assert await clipboard.copy(None, "é\x1b") == "Copied 5 characters."
    assert (tmp_path / "bin/xclip.got").read_text() == "é\\x1b\n"
    script.write_text("#!/bin/sh\nexit 1")
    monkeypatch.setenv("TERM_PROGRAM", "Apple_Terminal")
    assert (await clipboard.copy(None, "x")).startswith("Not copied")


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
async def test_inside_tmux_its_buffer_gets_the_text(monkeypatch):
    tmux = ["tmux", "-L", f"kiosk-test-{os.getpid()}", "-f", os.devnull]
    socket = subprocess.check_output([*tmux, "new", "-dPF", "#{socket_path}", "cat"], text=True).strip()
    try:
        monkeypatch.setenv("TMUX", f"{socket},0,0")
        assert "tmux's buffer" in await clipboard.copy(None, HEREDOC)
        assert subprocess.check_output([*tmux, "show-buffer"], text=True) == HEREDOC
    finally:
        subprocess.run([*tmux, "kill-server"], check=False)
