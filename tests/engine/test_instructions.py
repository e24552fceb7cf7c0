import pytest

from kiosk_tui.contracts.records import Instruction, Rebuild
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from tests.harness import assert_cache_held, results, sent, until, write

RULE = "---\npaths: db/**\n---\nUse snake_case.\n"
SCOPED = [(".claude/rules/db.md", RULE), ("db/CLAUDE.md", "Use snake_case.\n")]


async def test_creating_saving_and_deleting_show_at_once_and_keep_the_cache(serve, kiosk, root):
    server = serve(lambda request: Reply(Think("Hm."), Say("ok")))
    driver = await kiosk()
    driver.session.briefing.watch()
    await driver.say("first")
    changes = [
        (lambda: write(root, "CLAUDE.md", "OLD"), "loaded", "OLD"),
        (lambda: write(root, "new.tmp", "NEW").rename(root / "CLAUDE.md"), "changed", "NEW"),
        ((root / "CLAUDE.md").unlink, "removed", "no longer applies"),
    ]
    for act, change, told in changes:
        act()
        await until(lambda change=change: [news for news in driver.of(Instruction) if news.change == change])
        await driver.say("next")
        assert told in server.exchanges[-1].request["messages"][-1]["content"][0]["text"]
    assert_cache_held(server)


@pytest.mark.parametrize(("name", "text"), SCOPED)
async def test_a_scoped_rule_arrives_before_the_first_write(serve, kiosk, root, name, text):
    write(root, name, text)
    create = Call("Write", {"file_path": "db/new.sql", "content": "x"})
    check = Call("Bash", {"command": "cp db/new.sql copy"})
    existed = []

    def script(request):
        existed.append((root / "db/new.sql").exists())
        return Reply(create, check) if len(existed) < 3 else Reply(Say("ok"))

    server = serve(script)
    driver = await kiosk()
    await driver.say("add a table")
    assert existed == [False, False, True]
    assert driver.statuses() == ["held", "held", "ok", "ok"]
    assert results(server.exchanges[1])[0].startswith("Held back")
    assert [sent(exchange).count("snake_case") for exchange in server.exchanges] == [0, 1, 1]


@pytest.mark.parametrize(("name", "text"), SCOPED)
@pytest.mark.parametrize(
    ("prompt", "call"),
    [
        ("go", Call("Bash", {"command": "cat db/old.sql"})),
        ("go", Call("Read", {"file_path": "db/old.sql"})),
        ("What is in @db/old.sql?", Call("Bash", {"command": "pwd"})),
    ],
    ids=["command", "read", "mention"],
)
async def test_a_scoped_rule_loads_once_and_stays_over_a_resume(serve, kiosk, root, name, text, prompt, call):
    write(root, name, text)
    write(root, "db/old.sql", "select 1")
    server = serve([Reply(call), Reply(call)])
    await (await kiosk()).say(prompt)
    await (await kiosk(latest=True)).say("again")
    assert [sent(exchange).count("snake_case") for exchange in server.exchanges[1:]] == [1, 1, 1]
    assert "no longer applies" not in sent(server.exchanges[-1])


async def test_a_read_in_the_same_reply_does_not_let_a_write_pass_its_rule(serve, kiosk, root):
    write(root, ".claude/rules/db.md", RULE)
    write(root, "db/old.sql", "a")
    edit = Call("Edit", {"file_path": "db/old.sql", "old_string": "a", "new_string": "b"})
    serve([Reply(Call("Read", {"file_path": "db/old.sql"}), edit)])
    driver = await kiosk()
    await driver.say("go")
    assert driver.statuses() == ["ok", "held"]


async def test_small_edits_of_a_large_file_do_not_pile_up_copies(serve, kiosk, root):
    body = "".join(f"Rule number {n} must be followed at all times.\n" for n in range(1300))
    write(root, "CLAUDE.md", f"version 0\n{body}MARKER\n")
    server = serve([])
    driver = await kiosk()
    await driver.say("first")
    for version in range(1, 30):
        write(root, "CLAUDE.md", f"version {version}\n{body}MARKER\n")
        driver.session.briefing.sync()
        if version % 3 == 0:
            await driver.say("next")
    last = sent(server.exchanges[-1])
    assert last.count("MARKER") == 1 and "+version 27" in last and "version 26" not in last
    assert len(last) < len(sent(server.exchanges[0])) + 5000
    assert_cache_held(server)


async def test_rewrites_past_the_budget_are_folded_in_a_named_rebuild(serve, kiosk, root):
    server = serve(lambda request: Reply(Think("Hm."), Say("ok")))
    driver = await kiosk()
    for version in range(6):
        write(root, "CLAUDE.md", f"version{version} " * 3000)
        await driver.say("next")
    assert max(sent(exchange).count("<kiosk-instructions") for exchange in server.exchanges) <= 3
    assert "version5" in sent(server.exchanges[-1]) and "piled up" in driver.of(Rebuild)[0].reason


async def test_the_agent_edits_its_own_instructions(serve, kiosk, root):
    write(root, "CLAUDE.md", "Use OLD.")
    edit = Call("Edit", {"file_path": "CLAUDE.md", "old_string": "OLD", "new_string": "NEW"})
    server = serve([Reply(edit), Reply(Call("Bash", {"command": "pwd"}))])
    driver = await kiosk()
    driver.session.briefing.watch()
    await driver.say("go")
    assert [news.change for news in driver.of(Instruction)] == ["changed"]
    assert "Use NEW." in server.exchanges[1].request["messages"][-1]["content"][-1]["text"]
    assert_cache_held(server)
