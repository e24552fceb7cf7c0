import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.demo.server import KEY
from kiosk_tui.engine.options import Options
from kiosk_tui.headless.run import HeadlessHost
from tests.harness import write

TOKEN = "ghp_" + "a" * 36


async def test_export_holds_everything_but_secrets_and_replaces_nothing_unasked(serve, kiosk, root):
    write(root, "a.txt", f"```\n{KEY} {TOKEN} hello\n")
    serve([Reply(Call("Read", {"file_path": "a.txt"})), Reply(Say("It **greets**.\x1b[2J"))])
    driver = await kiosk()
    with pytest.raises(KioskError, match="Nothing to export"):
        await driver.command("/export")
    await driver.say("What is in it?")
    assert "2 secrets left out" in await driver.command("/export")
    (path,) = root.glob("kiosk-*.md")
    assert path.read_text().partition("\n\n")[2] == (
        "## You\n\nWhat is in it?\n\n## Kiosk\n\n**Read**: 2 lines\n\n```\nfile_path: a.txt\n```\n\n"
        "````\n1|```\n2|[secret] [secret] hello\n````\n\nIt **greets**.\\x1b[2J\n"
    )
    mine = write(root, "my notes.md", "mine")
    for name, problem in (
        ("my notes.md", "already exists"),
        ("no/such.md", "Cannot write"),
        ("x" * 999, "Cannot"),
    ):
        with pytest.raises(KioskError, match=problem):
            await driver.command(f"/export {name}")
    driver.attended, driver.agrees = True, False
    assert "Replace my notes.md?" in await driver.command('/export "my notes.md"')
    assert mine.read_text() == "mine"
    driver.agrees = True
    await driver.command("/export my notes.md")
    assert mine.read_text() == path.read_text()


async def test_copy_counts_answers_from_the_end_and_prints_with_no_screen(serve, kiosk, root, capsys):
    serve([Reply(Say("First")), Reply(Say("Second"))])
    driver = await kiosk()
    await driver.say("one")
    await driver.say("two")
    for argument, problem in (("3", "only 2 answers"), ("0", "takes a number"), ("x", "takes a number")):
        with pytest.raises(KioskError, match=problem):
            await driver.command(f"/copy {argument}")
    await driver.workbench.close()
    for command, printed in (("/copy 2", "First\n"), ("/export out.md", "Exported to out.md.\n")):
        assert await HeadlessHost(Options(root=root, latest=True), "text", False).run(command) == 0
        assert capsys.readouterr().out == printed
