import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Header, Note, Prompt, Reply, Title
from kiosk_tui.store import history
from kiosk_tui.store.history import conversations_folder, find_conversation
from kiosk_tui.store.journal import Journal
from tests.harness import sent
from tests.ui.test_status import click


def store(root, name):
    journal = Journal.new(conversations_folder(root))
    for record in (
        Header(version="1", root=str(root)),
        Note(topic="environment", text="Git status:\n## fix/tax...origin/fix/tax\n"),
        Prompt(text=f"Look at {name}"),
        Reply(
            model="claude-sonnet-4-5",
            usage={"output_tokens": 100_000},
            seconds=1,
            id="1",
            content=[{"type": "text", "text": f"All about {name}"}],
            stop_reason="end_turn",
        ),
        Title(name=name),
    ):
        journal.append(record)
    return journal


async def test_the_picker_searches_previews_and_forks_one_that_is_in_use(serve, screen, root):
    serve([])
    busy = store(root, "busy [b]pears")
    for number in range(20):
        store(root, f"apples {number}").close()
    async with screen(size=(80, 24)) as ui:
        await ui.say("/resume", then="All about apples")
        await ui.lose("reading")
        assert all(fact in ui.text for fact in ("fix/tax", "just now", "1 KB", "$1.50"))
        ui.press(*"PEARS tax")
        await ui.see("All about busy [b]pears")
        await ui.hands_off()
        await click(ui, "busy [b]")
        await ui.see("so this is a copy")
        assert ui.workbench.conversation.journal.id != busy.id and "pears" in ui.text.split("\n")[0]
    busy.close()


async def test_rename_branch_and_status(serve, kiosk, root):
    server = serve([])
    driver = await kiosk()
    with pytest.raises(KioskError, match="nothing to branch from"):
        await driver.command("/branch")
    with pytest.raises(KioskError, match="at most 100"):
        await driver.command("/rename " + "x" * 101)
    await driver.command("/rename  Fix  the TAX")
    await driver.say("shared")
    original = driver.workbench.conversation.journal.id
    assert f"/resume {original[:8]}" in await driver.command("/branch")
    await driver.say("only in the branch")
    assert "shared" in sent(server.exchanges[-1])
    said = await driver.command("/status")
    assert "Fix the TAX (branch" in said and "2 requests" in said and original not in said

    driver = await kiosk(resume="fix the tax")
    await driver.say("back")
    assert driver.workbench.conversation.journal.id == original and "only in" not in sent(
        server.exchanges[-1]
    )


def test_a_digest_reads_each_line_once_and_survives_damage(root, monkeypatch):
    monkeypatch.setattr(history, "WORTH_SAVING", 0)
    journal, priced = store(root, "first"), []

    def digest():
        return find_conversation(root, "").digest(lambda spend: priced.append(spend) or 1)

    assert digest().title == "first" == find_conversation(root, "first").title
    journal.append(Title(name="second"))
    assert find_conversation(root, "second").id == journal.id
    with journal.path.open("ab") as file:
        file.write(b'{"type":"Reply",}\n{"type":"Title","name":"half')
    assert (digest().title, digest().cost, len(priced)) == ("second", 1, 1)
    (journal.folder / history.DIGEST_NAME).write_text("[")
    assert (digest().title, digest().cost) == ("second", 1)
    journal.close()
