"""Spilling, clearing and compaction."""

import json
import re
import subprocess

import pytest
from PIL import Image

from kiosk_tui.contracts.records import Compaction, Rebuild, Result, Spend
from kiosk_tui.demo.replies import Call, Failure, Reply, Say, Think
from kiosk_tui.project.saved import save_setting
from tests.harness import extends, is_summary_request, results, sent, until, write


def module(root, n, tokens=2000):
    lines = f"def function_{n}(): pass\n" + "value = 'some ordinary code'\n" * (tokens // 13)
    return Call("Read", {"file_path": write(root, f"m{n}.py", f"{lines}# secret {n}.\n").name})


def working(calls, summary=Reply(Say("HANDOVER"))):  # noqa: B008
    """A model that makes these calls one at a time, thinking each time, and summarises when asked."""
    remaining = iter(calls)

    def script(request):
        if is_summary_request(request):
            return summary
        call = next(remaining, None)
        return Reply(Think("Next."), call or Say("Done."))

    return script


async def test_a_huge_result_goes_to_disk_before_it_is_sent(serve, kiosk):
    server = serve([Reply(Call("Bash", {"command": "seq 100000"}))])
    driver = await kiosk()
    await driver.say("go")
    (result,) = results(server.exchanges[1])
    assert len(result) <= 30_000 and result.startswith("1\n") and "100000" in result
    path = re.search(r"/\S+/output/\S+\w", result)[0]
    serve([Reply(Call("Read", {"file_path": path, "offset": 50_000, "limit": 1}))])
    driver = await kiosk(latest=True, answer=None)
    assert await driver.say("the middle?") == "done"
    assert "50000" in driver.of(Result)[0].content[0]["text"]


async def test_old_results_are_cleared_in_large_batches_that_keep_the_cleared_part_cached(serve, kiosk, root):
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    reads = [module(root, n) for n in range(110)]
    edit = Call("Edit", {"file_path": "m1.py", "old_string": "pass", "new_string": "..."})
    status = Call("Bash", {"command": "git status --short"})
    server = serve(working([status, *reads[:40], edit, *reads[40:]]))
    driver = await kiosk()
    await driver.say("go")
    rebuilds = driver.of(Rebuild)
    assert len(rebuilds) == 2 and all(len(rebuild.replaced) > 25 for rebuild in rebuilds)
    assert not driver.of(Compaction) and max(driver.workbench.conversation.ledger.sizes) < 125_000
    first, second = [
        b for a, b in zip(server.exchanges, server.exchanges[1:], strict=False) if not extends(a, b)
    ]
    assert "git status --short → exit 0: 110 untracked files: m0.py" in sent(first)
    assert re.search(r"Read m2.py → \d+ lines: function_2", sent(first))
    assert "secret 1." in sent(first), "the file is being edited"
    assert len(re.findall(r"secret \d+", sent(second))) == 20
    assert second.usage["cache_read_input_tokens"] > first.usage["cache_read_input_tokens"]
    assert [miss.cause for miss in driver.workbench.conversation.ledger.misses] == [
        r.reason for r in rebuilds
    ]


async def test_fewer_than_twenty_results_stay_when_they_alone_do_not_fit(serve, kiosk, root):
    server = serve([Reply(*(module(root, n, 9000) for n in range(25)))])
    driver = await kiosk()
    await driver.say("go")
    assert driver.window.used < 170_000 and len(re.findall(r"secret \d+", sent(server.exchanges[1]))) > 14


async def test_recall_finds_and_fetches_what_was_compacted(serve, kiosk, root):
    def recall(request):
        last = request["messages"][-1]["content"][0]
        if last["type"] != "tool_result":
            return Reply(Call("Recall", {"query": "secret 3."}))
        found = re.search(r"id (\d+), Read m3.py", last["content"][0]["text"])
        return Reply(Call("Recall", {"id": found[1]}) if found else Say("Found."))

    serve(working([module(root, n) for n in range(6)]))
    driver = await kiosk()
    await driver.say("go")
    original = driver.of(Result)[3].content
    await driver.command("/compact keep little")
    serve(recall)
    driver = await kiosk(latest=True)
    await driver.say("what was in m3?")
    assert driver.of(Result)[1].content == original


async def test_compacting_twice_keeps_pairs_whole_and_the_users_words(serve, kiosk, root):
    reads = [module(root, n) for n in range(24)]
    server = serve(working([*reads[:12], None, *reads[12:], None]))
    driver = await kiosk()
    for message in ("FIRST, exactly\n  so.", "SECOND"):
        await driver.say(message)
        await driver.command("/compact")
    asked, before = next(
        (b, a)
        for a, b in zip(server.exchanges, server.exchanges[1:], strict=False)
        if is_summary_request(b.request)
    )
    assert extends(before, asked) and asked.usage["cache_read_input_tokens"] > 25_000
    await (await kiosk(latest=True)).say("THIRD")
    last = sent(server.exchanges[-1])
    assert last.count("HANDOVER") == 1 and "FIRST, exactly\\n  so." in last and "SECOND" in last
    assert re.findall(r"secret (\d+)", last) == ["21", "22", "23"] and "signature" not in last


async def test_a_directive_keeps_no_steps_and_brings_back_what_it_should(serve, kiosk, root):
    write(root, "CLAUDE.md", "ALWAYS")
    write(root, ".claude/rules/m.md", "---\npaths: m0.py\n---\nSCOPED")
    small = [Call("Write", {"file_path": f"new{n}.txt", "content": f"BODY{n}"}) for n in range(5)]
    large = Call("Write", {"file_path": "large.txt", "content": "LARGE " * 3000})
    read = module(root, 0)
    server = serve(working([read, module(root, 1), *small, large, None, read]))
    driver = await kiosk()
    await driver.say("go")
    await driver.command(f"/pin {driver.of(Result)[1].n}")
    await driver.command("/compact focus on the tests")
    assert "focus on the tests" in sent(server.exchanges[-1])
    await driver.say("next")
    after, triggered = server.exchanges[-2:]
    assert [message["role"] for message in after.request["messages"]] == ["user"]
    assert after.request["system"] == server.exchanges[0].request["system"]
    assert "ALWAYS" in after.request["messages"][0]["content"][0]["text"]
    assert re.findall(r"BODY\d", sent(after)) == ["BODY4", "BODY3", "BODY2", "BODY1"]
    assert "large.txt" in sent(after) and "LARGE" not in sent(after) and "Working directory" in sent(after)
    assert json.dumps(driver.of(Result)[1].content[0]["text"])[1:-1] in sent(after)
    assert "SCOPED" not in sent(after) and "SCOPED" in sent(triggered)


async def test_the_users_messages_come_back_within_a_cap(serve, kiosk):
    server = serve(working([]))
    driver = await kiosk()
    for n in range(9):
        await driver.say(f"MESSAGE{n} " + "words " * 1250)
    await driver.command("/compact all")
    await driver.say("next")
    assert re.findall(r"MESSAGE(\d)", sent(server.exchanges[-1])) == ["0", "5", "6", "7", "8"]


async def test_the_summary_can_be_edited_and_the_compaction_undone(serve, kiosk, root):
    server = serve(working([module(root, 0)]))
    driver = await kiosk()
    await driver.say("go")
    assert "Summarised: " in await driver.command("/compact all")
    assert await driver.command("/summary") == "Summary\nHANDOVER"
    await driver.command("/summary edit BETTER")
    await driver.say("after")
    assert "BETTER" in sent(server.exchanges[-1]) and "HANDOVER" not in sent(server.exchanges[-1])
    await (await kiosk(latest=True)).command("/summary undo")
    await (await kiosk(latest=True)).say("undone")
    last = sent(server.exchanges[-1])
    assert "secret 0." in last and '"after"' in last and "BETTER" not in last and "signature" not in last


@pytest.mark.parametrize(
    "summary",
    [
        Reply(Say("half"), fault="silence", after=1),
        Reply(Say("half"), stop_reason="max_tokens"),
        Reply(stop_reason="refusal"),
        Failure(403, "permission_error", "no"),
    ],
    ids=["interrupted", "cut off", "declined", "failed"],
)
async def test_a_compaction_that_does_not_finish_changes_nothing(serve, kiosk, root, summary):
    server = serve(working([module(root, 0)], summary))
    driver = await kiosk()
    await driver.say("go")
    before = [item.data for item in driver.window]
    driver.session.compact("")
    if getattr(summary, "fault", None):
        await until(lambda: len(server.exchanges) == 3)
        driver.session.interrupt()
    assert await driver.ended() != "done"
    assert [item.data for item in driver.window] == before


async def test_the_model_can_ask_for_a_compaction(serve, kiosk, root):
    server = serve(working([module(root, 0), Call("Compact", {"instructions": "keep the plan"})]))
    driver = await kiosk(answer=None)
    assert await driver.say("go") == "done"
    assert "keep the plan" in sent(server.exchanges[2]) and "secret 0" not in sent(server.exchanges[3])


async def test_an_instruction_changed_in_a_long_turn_is_in_force_after_automatic_compaction(
    serve, kiosk, root
):
    write(root, "CLAUDE.md", "Use OLD.")
    save_setting("autocompact", "30k")
    change = Call("Bash", {"command": "echo 'Use NEW.' > CLAUDE.md"})
    server = serve(working([module(root, 0), change, *(module(root, n) for n in range(1, 16))]))
    driver = await kiosk()
    await driver.say("go")
    assert [record.reason for record in driver.of(Compaction)] == ["the window reached its budget"]
    assert 30_000 <= driver.of(Compaction)[0].before < 33_000
    assert "Use NEW." in sent(server.exchanges[-1]) and "Use OLD." not in sent(server.exchanges[-1])


async def test_a_refusal_as_too_long_compacts_with_results_cleared_and_teaches_the_window(serve, kiosk, root):
    server = serve(working([module(root, n) for n in range(40)]), window=30_000, refusals=2)
    driver = await kiosk()
    assert await driver.say("go") == "done"
    assert driver.statuses() == ["ok"] * 40 and driver.session.room.budget == 24_000
    summaries = [exchange for exchange in server.exchanges if is_summary_request(exchange.request)]
    assert "[Cleared" in sent(summaries[0]) and "[Cleared" not in sent(summaries[1])


async def test_a_conversation_too_long_for_one_request_is_summarised_in_parts(serve, kiosk):
    serve(working([]))
    driver = await kiosk()
    for n in range(6):
        await driver.say(f"TOPIC{n} " + "words " * 4000)
    server = serve(working([]), window=25_000, refusals=2)
    driver = await kiosk(latest=True)
    await driver.command("/compact all")
    assert len(server.exchanges) > 2 and "HANDOVER" in sent(server.exchanges[1])
    assert (
        len({topic for exchange in server.exchanges for topic in re.findall(r"TOPIC\d", sent(exchange))}) == 6
    )
    assert await driver.say("next") == "done"


@pytest.mark.parametrize(("window", "refusals", "ending"), [(None, 0, "done"), (30_000, 1, "error")])
async def test_oversized_instructions_are_named_and_cause_no_loop(
    serve, kiosk, root, window, refusals, ending
):
    write(root, "CLAUDE.md", "A rule. " * 12_000)
    save_setting("autocompact", "30k")
    serve(working([Call("Bash", {"command": "pwd"})] * 5), window=window, refusals=refusals)
    driver = await kiosk()
    assert await driver.say("KEPT") == ending
    assert driver.notices().count("The largest part is CLAUDE.md") == 1 + refusals
    assert not [spend for spend in driver.of(Spend) if spend.purpose != "main"]
    assert "KEPT" in [item.text for item in driver.window]


async def test_the_oldest_images_go_before_the_limit_and_are_named_as_the_cause(serve, kiosk, root):
    Image.new("RGB", (8, 8)).save(root / "a.png")
    look = Reply(*[Call("Read", {"file_path": "a.png"})] * 40)
    server = serve([look, look, look])
    driver = await kiosk(model="haiku-4-5")
    assert await driver.say("go") == "done"
    assert sent(server.exchanges[-1]).count('"base64"') < 100
    assert "oldest images" in driver.workbench.conversation.ledger.misses[-1].cause


async def test_a_thousand_steps_finish_in_a_70k_window(serve, kiosk, root):
    reads = [module(root, n, 600) for n in range(10)]
    save_setting("context_window", 70_000)
    serve(working(reads * 100), window=70_000)
    driver = await kiosk()
    driver.session.submit("go")
    await driver.session.finished()
    assert driver.statuses() == ["ok"] * 1000 and await driver.ended() == "done"


async def test_a_message_that_can_never_fit_does_not_jam_the_conversation(serve, kiosk):
    server = serve([], window=30_000, refusals=1)
    driver = await kiosk()
    assert await driver.say("word " * 20_000) == "error" and "Save it as a file" in driver.notices()
    assert await driver.say("a short one") == "done" and "word word" not in sent(server.exchanges[0])


async def test_compacting_on_a_cold_cache_does_not_pay_to_cache_the_old_history(serve, kiosk, root):
    now = [0]
    server = serve(working([module(root, n) for n in range(5)]), clock=lambda: now[0])
    driver = await kiosk()
    await driver.say("go")
    now[0], driver.workbench.conversation.ledger.expires = 1000, 0
    await driver.command("/compact all of it")
    usage = server.exchanges[-1].usage
    assert usage["input_tokens"] > 10_000 > usage["cache_creation_input_tokens"]
