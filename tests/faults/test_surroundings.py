"""The disk, the working directory, the terminal and the server fail: a clear message, and nothing lost."""

import json
import os
import pty
import select
import shutil
import socket
import threading
import time
from pathlib import Path

import pytest

from kiosk_tui.contracts.records import Result
from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.demo.server import KEY
from kiosk_tui.store.typed import Typed
from tests.faults.apart import PATIENCE, Disk, attach, command, engine, main, screen
from tests.harness import results, sent, until, write

FILL = Call("Bash", {"command": "cat /dev/zero > ~/filler; touch ran; seq 3000"})
BYPASS = ("--permission-mode", "bypassPermissions")


async def fill_the_home():
    disk = Disk(Path.home())
    async with screen() as shown:
        await shown.say("one", "Cannot save this conversation")
        await shown.idle()
        shown.press(*"two", "enter")
        await until(lambda: shown.text.count("Cannot save") == 2)
        await shown.idle()
        assert shown.panes.draft.text == "two" and "fault of its own" not in shown.text
        disk.free()
        await shown.say("", "Done.")
        await shown.idle()
    async with engine(latest=True) as driver:
        assert "damaged" not in driver.notices()
        return await driver.say("three")


def test_a_disk_that_fills_in_a_turn_loses_neither_a_result_nor_a_message(serve, apart, root):
    server = serve([Reply(Say("Filling."), FILL, Call("Bash", {"command": "touch unrecorded"}))])
    assert apart(server, fill_the_home) == "done"
    assert os.listdir(root) == ["ran"]
    for exchange in server.exchanges[1:]:
        assert all(text in sent(exchange) for text in ('"one"', "Filling.", "2999\\n3000", '"two"'))


def print_on_a_full_disk(scratch):
    disk = Disk(Path.home())
    threading.Thread(
        target=lambda: ((scratch / "asked").read_text(), disk.fill(), (scratch / "full").write_text(""))
    ).start()
    return command(scratch, "-p", "go")


def test_an_answer_that_cannot_be_saved_is_still_printed(serve, apart, tmp_path):
    def script(request):
        (tmp_path / "asked").write_text("")
        (tmp_path / "full").read_text()
        return Reply(Say("word " * 2000), chunk=5000)

    for name in ("asked", "full"):
        os.mkfifo(tmp_path / name)
    _, output, errors = apart(serve(script), print_on_a_full_disk, tmp_path)
    assert output == "word " * 2000 + "\n"
    assert errors.startswith("kiosk: Cannot save this conversation") and errors.count("\n") == 1


async def fill_the_project():
    disk = Disk(root := Path.cwd())
    os.chdir(root)
    files = [write(root, name, "old text\n") for name in ("plain", "linked")]
    (root / "twin").hardlink_to(files[1])
    disk.fill()
    async with engine() as driver:
        await driver.say("go")
    return {path.name: path.read_text()[:20] for path in root.iterdir() if path.name != "filler"}


def test_a_write_that_does_not_fit_leaves_the_file_as_it_was(serve, apart):
    edits = [
        Call("Edit", {"file_path": name, "old_string": "old", "new_string": "new " * 3000})
        for name in ("plain", "linked")
    ]
    server = serve([Reply(*edits, Call("Write", {"file_path": "new", "content": "text"}), chunk=9000)])
    assert apart(server, fill_the_project) == dict.fromkeys(("plain", "linked", "twin"), "old text\n")
    assert all("could not be written: No space left" in text for text in results(server.exchanges[1]))


async def type_in_a_read_only_home():
    disk = Disk(Path.home())
    disk.protect()
    async with screen() as shown:
        await shown.say("hello", "Cannot save this conversation")
        await shown.idle()
        assert shown.panes.draft.text == "hello" and shown.text.count("Cannot save") == 1, shown.text
        shown.app.host.keep_unsent()
        assert shown.panes.draft.typed.unsaved == "hello"  # and so is printed on leaving
        disk.protect(False)
        await shown.say("", "Done.")
    return True


def print_in_a_read_only_home(scratch):
    Disk(Path.home()).protect()
    return command(scratch, "-p", "hello", "--output-format", "json")


def test_a_read_only_home_hands_the_message_back(serve, apart, tmp_path):
    server = serve([])
    status, output, errors = apart(server, print_in_a_read_only_home, tmp_path)
    assert status == 1 and "XDG_DATA_HOME" in json.loads(output)["errors"][0]
    assert errors.count("Read-only file system") == 1 and not server.exchanges
    assert apart(server, type_in_a_read_only_home)


def start_nowhere(scratch, *arguments):
    os.rmdir(os.getcwd())
    return command(scratch, *arguments)


async def lose_the_project():
    async with screen() as shown:
        await shown.say("one", "First.")
        await shown.idle()
        shutil.rmtree(os.getcwd())
        await shown.say("two @a", "Done.")
        return shown.text


def test_a_deleted_working_directory_is_named(serve, apart, root, tmp_path):
    calls = [
        Call("Read", {"file_path": "a"}),
        Call("Edit", {"file_path": "a", "old_string": "a", "new_string": "b"}),
        Call("Glob", {"pattern": "*"}),
        Call("Grep", {"pattern": "a"}),
        Call("Bash", {"command": "touch here"}),
    ]
    write(root, "a", "a")
    server = serve([Reply(Say("First.")), Reply(*calls), Reply(Call("Bash", {"command": "echo still $PWD"}))])
    assert "fault of its own" not in apart(server, lose_the_project)
    for text in results(server.exchanges[2]):
        assert f"{root} is gone" in text
    assert results(server.exchanges[3]) == [f"still {root.parent}"]
    root.mkdir()
    status, _, errors = apart(server, start_nowhere, tmp_path, "-p", "go")
    assert status == 1 and "no longer exists. Change to one that does" in errors


def on_a_terminal(name, *arguments):
    if "-p" not in arguments:  # a session has one terminal, so the screen's own will send no SIGHUP
        attach(*[os.ttyname(pty.openpty()[1])] * 3)
    attach(name, name, name)
    return main(*BYPASS, *arguments)


@pytest.mark.parametrize("arguments", [(), ("-p", "--output-format", "stream-json")], ids=["screen", "print"])
async def test_a_closed_terminal_ends_kiosk_and_its_commands(serve, apart, kiosk, root, arguments):
    server = serve([Reply(Say("Waiting."), Call("Bash", {"command": "echo begun; touch begun; sleep 100"}))])
    master, slave = pty.openpty()
    apart.start(server, on_a_terminal, os.ttyname(slave), "go", *arguments)
    seen, deadline = b"", time.monotonic() + PATIENCE

    def read_until(condition):
        nonlocal seen
        while not condition():
            assert time.monotonic() < deadline, seen[-2000:]
            seen += os.read(master, 2**16) if select.select([master], [], [], 0.01)[0] else b""

    read_until((root / "begun").exists)
    if not arguments:
        os.write(master, b"\x1b[200~half a thought\x1b[201~")
        read_until(lambda: b"half a thought" in seen)
    os.close(master)
    os.close(slave)
    assert apart.result() == 129
    assert not apart.left_behind()
    driver = await kiosk(latest=True)
    (result,) = [event for event in driver.replayed if isinstance(event, Result)]
    assert result.content[0]["text"].startswith("begun") and not driver.notices()
    assert arguments or Typed(root).take_unsent() == ["half a thought"]


def print_to_a_pipe_that_closes(scratch):
    reader, writer = os.pipe()
    attach(os.devnull, f"/dev/fd/{writer}", scratch / "errors")
    os.close(reader)
    return main("-p", "go", "--output-format", "stream-json"), (scratch / "errors").read_text()


def test_a_reader_that_leaves_ends_the_run_quietly(serve, apart, tmp_path):
    server = serve([Reply(Call("Bash", {"command": "sleep 100"}))])
    assert apart(server, print_to_a_pipe_that_closes, tmp_path) == (141, "") and not server.exchanges


def print_to(device, scratch):
    return command(scratch, "-p", "go", output=device)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_output_that_cannot_be_written_says_where_the_answer_is(serve, apart, tmp_path):
    status, _, errors = apart(serve([]), print_to, "/dev/full", tmp_path)
    assert status == 1 and "No space left on device" in errors and "kiosk -c" in errors


async def fail_on_the_screen(told):
    async with screen(latest=True) as shown:
        await shown.say("second", "second")
        await until(lambda: shown.text.count(told) == 2)
    return True


@pytest.mark.parametrize("fault", ["key", "network"])
async def test_a_wrong_key_or_no_network_is_explained_and_the_message_is_kept(
    serve, apart, kiosk, tmp_path, fault
):
    server = serve([], refusals=2 * (fault == "key"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        variables, told = {
            "key": ({"ANTHROPIC_API_KEY": f"not-{KEY}"}, "Check ANTHROPIC_API_KEY"),
            "network": (
                {"ANTHROPIC_BASE_URL": f"http://{address}", "CLAUDE_CODE_MAX_RETRIES": "0"},
                f"Cannot reach {address}",
            ),
        }[fault]
        status, output, errors = apart(server, command, tmp_path, "-p", "first", **variables)
        assert (status, output, errors.count("\n")) == (1, "", 1) and told in errors
        assert apart(server, fail_on_the_screen, told, **variables)
    assert await (await kiosk(latest=True)).say("third") == "done"
    assert all(f'"{word}"' in sent(server.exchanges[0]) for word in ("first", "second", "third"))
