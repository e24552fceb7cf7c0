import json
import shutil
import subprocess

import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Result
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from kiosk_tui.store.folders import project_folder
from tests.harness import extends, sent, write


def shell(command):
    return [Reply(Think("Hm."), Call("Bash", {"command": command})), Reply(Say("Did it."))]


def files(root):
    return {path.name: path.read_text() for path in root.iterdir() if path.is_file()}


async def test_the_shell_is_undone_around_a_conflict_and_the_redo_loses_nothing(serve, kiosk, root):
    write(root, "a", "a0"), write(root, "b", "b0")
    serve(shell("printf a1 > a; rm b; printf c1 > c"))
    await (await kiosk()).say("change things")
    write(root, "a", "the user's")
    report = await (await kiosk(latest=True)).command("/rewind 1 code")
    assert files(root) == {"a": "the user's", "b": "b0"} and "Conflict: left a" in report
    driver = await kiosk(latest=True)
    await driver.command("/rewind undo")
    assert files(root) == {"a": "the user's", "c": "c1"}
    await driver.command("/rewind 1 code force")
    assert files(root) == {"a": "a0", "b": "b0"}
    await driver.command("/rewind undo")
    assert files(root) == {"a": "the user's", "c": "c1"}


async def test_a_sibling_folder_and_git_are_untouched_and_a_lost_store_deletes_nothing(serve, kiosk, root):
    write(root, "web/page", "p0"), write(root, "api/handler", "h0")
    subprocess.run("git init -q && git add .", shell=True, cwd=root, check=True)
    index = (root / ".git/index").read_bytes()
    serve(shell("printf p1 > page; printf n > new; printf h1 > ../api/handler"))
    driver = await kiosk(at=root / "web")
    await driver.say("go")
    assert "Cannot undo" in await driver.command("/rewind 1 code")
    assert files(root / "web") == {"page": "p0"} and files(root / "api") == {"handler": "h1"}
    await driver.command("/rewind undo")
    shutil.rmtree(project_folder(root / "web") / "checkpoints")
    assert "snapshot is gone" in await (await kiosk(at=root / "web", latest=True)).command("/rewind 1 code")
    assert files(root / "web") == {"page": "p1", "new": "n"} and (root / ".git/index").read_bytes() == index


async def test_rewinding_both_keeps_modes_thinking_and_the_cache_and_can_be_taken_back(serve, kiosk, root):
    script = write(root, "run.sh", "echo old\n")
    script.chmod(0o755)
    edit = Call("Edit", {"file_path": "run.sh", "old_string": "old", "new_string": "new"})
    server = serve([Reply(Think("Kept."), Say("One.")), Reply(Think("Hm."), edit)])
    driver = await kiosk()
    await driver.say("first")
    await driver.say("SECOND")
    assert "+echo new" in await driver.command("/diff")
    await driver.command("/undo 1")
    assert (script.read_text(), script.stat().st_mode & 0o777, driver.drafted) == (
        "echo old\n",
        0o755,
        "SECOND",
    )
    assert "0 files changed" in await driver.command("/diff")
    driver = await kiosk(latest=True)
    await driver.say("another way")
    last = server.exchanges[-1]
    assert "SECOND" not in sent(last) and "Kept." in sent(last) and extends(server.exchanges[0], last)
    assert last.usage["cache_read_input_tokens"] and not driver.workbench.conversation.ledger.misses
    with pytest.raises(KioskError, match="also takes back the 1 turn since"):
        await driver.command("/rewind undo")
    await driver.command("/rewind undo force")
    await driver.say("back again")
    assert extends(server.exchanges[2], server.exchanges[-1]) and script.read_text() == "echo new\n"


async def test_rewinding_across_a_compaction_and_summarising_from_a_prompt(serve, kiosk, root):
    server = serve([Reply(Think("Hm."), Say("One.")), *shell("touch made"), Reply(Say("NOTE"))])
    driver = await kiosk()
    await driver.say("first")
    await driver.say("SECOND")
    await driver.command(f"/pin {driver.of(Result)[0].n}")
    await driver.command("/rewind 1 summary")
    await driver.say("third")
    assert extends(server.exchanges[0], server.exchanges[-1]) and (root / "made").exists()
    assert "NOTE" in sent(server.exchanges[-1]) and "Did it." not in sent(server.exchanges[-1])
    assert "SECOND" in sent(server.exchanges[-1]) and "kiosk-pinned" in sent(server.exchanges[-1])
    await driver.command("/compact all")
    await driver.command("/rewind 1 conversation")
    await driver.say("fourth")
    assert "One." in sent(server.exchanges[-1]) and "handover>" not in sent(server.exchanges[-1])


async def test_a_push_is_listed_as_beyond_undoing(serve, kiosk):
    serve(shell("git push nowhere"))
    driver = await kiosk()
    await driver.say("go")
    assert "Cannot undo `git push nowhere`" in await driver.command("/rewind 1")


async def test_a_hard_linked_file_that_a_crash_left_half_written_is_put_back(serve, kiosk, root):
    path = write(root, "a", "old text, whole")
    (root / "b").hardlink_to(path)
    serve([Reply(Call("Edit", {"file_path": "a", "old_string": "old", "new_string": "new"}))])
    driver = await kiosk()
    await driver.say("go")
    path.write_text("ne" + "d text, whole")
    journal = driver.workbench.conversation.journal.path
    lines = journal.read_text().split("\n")
    started = next(index for index, line in enumerate(lines) if json.loads(line)["type"] == "CallStart")
    journal.write_text("\n".join(lines[: started + 1]) + "\n")
    assert "half-written" in (await kiosk(latest=True)).notices()
    assert files(root) == {"a": "old text, whole", "b": "old text, whole"}


@pytest.mark.parametrize(
    ("command", "told"),
    [("/rewind 3", "1 prompt"), ("/rewind x y", "Use /rewind"), ("/rewind undo", "no rewind")],
)
async def test_a_rewind_that_cannot_be_says_why(serve, kiosk, command, told):
    serve([])
    driver = await kiosk()
    await driver.say("go")
    with pytest.raises(KioskError, match=told):
        await driver.command(command)
