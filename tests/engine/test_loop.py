import asyncio
import threading

import pytest

from kiosk_tui.contracts.events import Answer, CallRunning, Delta, PermissionRequest, TurnEnded
from kiosk_tui.contracts.records import CallStart, Result
from kiosk_tui.demo.replies import Call, Raw, Reply, Say, Think
from tests.harness import assert_cache_held, results, sent, until, write


def bash(command):
    return Call("Bash", {"command": command})


async def test_a_turn_reads_edits_and_verifies(serve, kiosk, root):
    write(root, "sum.sh", "echo $((1 - 1))\n")
    edit = Call("Edit", {"file_path": "sum.sh", "old_string": "1 - 1", "new_string": "1 + 1"})
    read = Call("Read", {"file_path": "sum.sh"})
    server = serve([Reply(Think("Look."), read), Reply(edit, bash("sh sum.sh")), Reply(Say("Fixed."))])
    driver = await kiosk()
    assert await driver.say("fix it") == "done"
    assert results(server.exchanges[2])[1].strip() == "2"
    asked = driver.of(PermissionRequest)
    assert [request.tool for request in asked] == ["Edit", "Bash"]
    assert "+echo $((1 + 1))" in asked[0].diff
    assert_cache_held(server)


async def test_the_default_request_asks_for_the_newest_sonnet_at_high_effort(serve, kiosk):
    server = serve([])
    await (await kiosk()).say("hi")
    request = server.exchanges[0].request
    assert request["model"] == "claude-sonnet-5-6"
    assert request["output_config"] == {"effort": "high"}
    assert request["thinking"] == {"type": "adaptive", "display": "summarized"}
    names = [tool["name"] for tool in request["tools"]]
    assert names == sorted(names)


async def test_reads_start_together_and_a_change_waits_for_them(serve, kiosk, root):
    write(root, "a", "old\n")
    read = Call("Read", {"file_path": "a"})
    edit = Call("Edit", {"file_path": "a", "old_string": "old", "new_string": "new"})
    server = serve([Reply(read, bash("cat a"), edit, read)])
    driver = await kiosk()
    await driver.say("go")
    order = [type(event) for event in driver.events if isinstance(event, CallStart | Result)]
    assert order == [CallStart, CallStart, Result, Result, CallStart, Result, CallStart, Result]
    first, second, _, last = results(server.exchanges[1])
    assert "old" in first and "old" in second and "new" in last


async def test_two_edits_of_one_file_both_land_and_a_write_may_follow(serve, kiosk, root):
    path = write(root, "a", "one\ntwo\n")
    edits = [
        Call("Edit", {"file_path": "a", "old_string": word, "new_string": word.upper()})
        for word in ("one", "two")
    ]
    serve(
        [
            Reply(Call("Read", {"file_path": "a"}), *edits),
            Reply(Say("ok")),
            Reply(Call("Write", {"file_path": "a", "content": "x"})),
        ]
    )
    await (await kiosk()).say("go")
    assert path.read_text() == "ONE\nTWO\n"
    await (await kiosk(latest=True)).say("what was seen is remembered")
    assert path.read_text() == "x"


async def test_many_parallel_calls_keep_the_cache(serve, kiosk, root):
    write(root, "a", "text\n")
    parts = [part for _ in range(15) for part in (Say("Next."), Call("Read", {"file_path": "a"}))]
    server = serve([Reply(*parts)])
    await (await kiosk()).say("go")
    assert_cache_held(server)


async def test_text_typed_during_a_turn_steers_the_next_request(serve, kiosk):
    go_on = threading.Event()
    server = serve([Reply(Say("Working."), bash("pwd"), after=1, wait=go_on)])
    driver = await kiosk()
    driver.session.submit("start")
    await until(lambda: driver.of(Delta))
    driver.session.submit("use tabs")
    go_on.set()
    assert await driver.ended() == "done"
    last = server.exchanges[1].request["messages"][-1]["content"]
    assert [block["type"] for block in last] == ["tool_result", "text"]
    assert last[1]["text"] == "use tabs"


async def test_an_interrupt_during_the_second_of_three_calls(serve, kiosk, root):
    server = serve(
        [Reply(bash("echo first | tee -a log"), bash("echo begun; sleep 90"), bash("touch third"))]
    )
    driver = await kiosk()
    driver.session.submit("go")
    await until(lambda: any("begun" in event.output for event in driver.of(CallRunning)))
    driver.session.interrupt()
    assert await driver.ended() == "interrupted"
    await driver.say("and now?")
    first, second, third = results(server.exchanges[1])
    assert "first" in first and "begun" in second and "ended before" in third
    assert (root / "log").read_text() == "first\n" and not (root / "third").exists()
    assert_cache_held(server)


async def test_an_interrupt_keeps_the_text_so_far_and_hands_back_what_was_queued(serve, kiosk):
    server = serve([Reply(Think("Hm."), Say("Half an answer"), bash("touch x"), fault="silence", after=4)])
    driver = await kiosk()
    driver.session.submit("go")
    await until(lambda: any(delta.kind == "input" for delta in driver.of(Delta)))
    driver.session.submit("queued")
    driver.session.interrupt()
    await driver.ended()
    assert driver.of(TurnEnded) == [TurnEnded("interrupted", ("queued",))]
    await driver.say("again")
    said = server.exchanges[1].request["messages"][1]["content"]
    assert [block["type"] for block in said] == ["thinking", "text"]
    assert "queued" not in sent(server.exchanges[1])


async def test_stopping_when_only_thinking_has_arrived(serve, kiosk):
    server = serve([Reply(Think("Deep."), Say("never"), fault="silence", after=2)])
    driver = await kiosk()
    driver.session.submit("go")
    await until(lambda: driver.of(Delta))
    driver.session.interrupt()
    await driver.ended()
    assert await driver.say("again") == "done"
    assert [message["role"] for message in server.exchanges[1].request["messages"]] == ["user"]


async def test_empty_text_is_not_sent_back_and_other_blocks_are(serve, kiosk):
    redacted = Raw({"type": "redacted_thinking", "data": "opaque"})
    server = serve(
        [Reply(Think("Hm."), redacted, Say(""), Say(" \n"), bash("pwd")), Reply(), Reply(Say("ok"))]
    )
    driver = await kiosk()
    assert await driver.say("go") == await driver.say("anything?") == "done"
    said = server.exchanges[2].request["messages"][1]["content"]
    assert [block["type"] for block in said] == ["thinking", "redacted_thinking", "tool_use"]


async def test_a_write_cut_off_by_the_output_limit_never_runs_and_is_not_retried_for_ever(serve, kiosk, root):
    path = write(root, "big.py", "intact")
    cut = Reply(Call("Write", '{"file_path": "big.py", "content": "half'), stop_reason="max_tokens")
    server = serve(lambda request: cut)
    driver = await kiosk()
    assert await driver.say("write") == "error"
    assert path.read_text() == "intact"
    assert "Split the work" in results(server.exchanges[1])[0]
    assert len(server.exchanges) == 4 and "max_tokens" in driver.notices()


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (Call("Read", "{oops"), "not a valid JSON"),
        (Call("Read", '{"file_path": NaN}'), "not a valid JSON"),
        (Call("Read", '{"limit": 1e999}'), "not a valid JSON"),
        (Call("Read", {}), "file_path"),
        (Call("Read", {"file_path": "a\0b"}), "null"),
        (Call("Teleport", {}), "no tool named Teleport"),
    ],
)
async def test_a_bad_call_gets_an_error_that_says_why(serve, kiosk, call, told):
    server = serve([Reply(call)])
    assert await (await kiosk()).say("go") == "done"
    assert told.lower() in results(server.exchanges[1])[0].lower().replace("nul ", "null ")


@pytest.mark.parametrize(
    ("reply", "ending", "last_role", "requests"),
    [
        (Reply(Say("a"), stop_reason="stop_sequence"), "done", "user", 1),
        (Reply(Say("a"), stop_reason="some_future_reason"), "done", "user", 1),
        (Reply(Say("a"), Think("cut"), stop_reason="max_tokens"), "done", "user", 2),
        (Reply(Say("a"), stop_reason="pause_turn"), "done", "assistant", 2),
        (Reply(bash("touch x"), stop_reason="schema_enforcement_failed"), "done", "user", 2),
        (Reply(Say("a"), bash("touch x"), stop_reason="refusal"), "error", "user", 1),
    ],
    ids=lambda value: getattr(value, "stop_reason", ""),
)
async def test_each_stop_reason(serve, kiosk, root, reply, ending, last_role, requests):
    server = serve([reply])
    driver = await kiosk()
    assert await driver.say("go") == ending
    assert len(server.exchanges) == requests
    assert server.exchanges[-1].request["messages"][-1]["role"] == last_role
    assert await driver.say("more") == "done"
    assert not (root / "x").exists()


async def test_max_turns_stops_a_model_that_never_does(serve, kiosk):
    server = serve(lambda request: Reply(bash("pwd")))
    assert await (await kiosk(max_turns=3)).say("go") == "max_turns"
    assert len(server.exchanges) == 3


async def test_a_denial_ends_the_turn_unless_it_gives_a_reason(serve, kiosk, root):
    server = serve([Reply(bash("touch a"), bash("touch b")), Reply(bash("touch c"))])
    driver = await kiosk(answer=Answer(allow=False))
    assert await driver.say("go") == "interrupted"
    assert driver.statuses() == ["denied", "interrupted"]
    driver.answer = Answer(allow=False, reason="use make")
    assert await driver.say("go on") == "done"
    assert "use make" in results(server.exchanges[2])[0]
    assert list(root.iterdir()) == []


@pytest.mark.parametrize(("save", "prompts_after_restart"), [(True, 0), (False, 1)])
async def test_always_holds_for_the_project_or_the_conversation(
    serve, kiosk, root, save, prompts_after_restart
):
    serve([Reply(bash("touch a"), bash("touch b")), Reply(Say("ok")), Reply(bash("touch c"))])
    driver = await kiosk(answer=Answer(allow=True, rules=("Bash(touch *)",), save=save))
    await driver.say("go")
    assert len(driver.of(PermissionRequest)) == 1
    driver = await kiosk()
    await driver.say("go")
    assert len(driver.of(PermissionRequest)) == prompts_after_restart
    assert sorted(path.name for path in root.iterdir()) == ["a", "b", "c"]


async def test_a_failing_edit_outside_the_project_reveals_nothing_unasked(serve, kiosk, tmp_path):
    secret = write(tmp_path, "secret.txt", "password = hunter2\n")
    server = serve(
        [
            Reply(
                Call(
                    "Edit", {"file_path": str(secret), "old_string": "password = hunter", "new_string": "x"}
                ),
                Call(
                    "Edit", {"file_path": str(secret), "old_string": "password = hunter3", "new_string": "x"}
                ),
            )
        ]
    )
    await (await kiosk(answer=Answer(allow=False, reason="no"))).say("go")
    assert "hunter2" not in sent(server.exchanges[1])


async def test_children_do_not_get_the_credentials(serve, kiosk):
    server = serve([Reply(bash("env"))])
    await (await kiosk()).say("go")
    assert "HOME=" in results(server.exchanges[1])[0] and "ANTHROPIC_API_KEY" not in sent(server.exchanges[1])


async def test_broken_unicode_from_anywhere_reaches_the_api_and_the_journal_as_valid_text(serve, kiosk, root):
    (root / "caf\udce9.txt").write_text("x")
    server = serve([Reply(Say("half \ud83e"), Call("Glob", {"pattern": "*"}), bash(r"printf 'a\xf0\x9f'"))])
    driver = await kiosk()
    assert await driver.say("typed \ud83e") == "done"
    assert "caf" in results(server.exchanges[1])[0]
    driver.workbench.conversation.journal.path.read_bytes().decode("utf-8")
    assert await (await kiosk(latest=True)).say("again") == "done"
    assert_cache_held(server)


async def test_after_each_reply_the_window_equals_the_count_of_the_api(serve, kiosk, root):
    write(root, "a", "word " * 2000)
    server = serve([Reply(Call("Read", {"file_path": "a"}))])
    driver = await kiosk()
    assert not any(item.exact for item in driver.window)
    await driver.say("go")
    usage = driver.workbench.conversation.journal.read(driver.window.items[-1].n).usage
    counted = sum(value for name, value in usage.items() if name.endswith("_tokens"))
    assert driver.window.used == sum(item.tokens for item in driver.window) == counted
    assert all(item.exact for item in driver.window) and len(server.exchanges) == 2


async def test_esc_stops_a_request_at_whichever_moment_it_comes(serve, kiosk):
    serve(lambda request: Reply(Say("Never ends."), fault="silence"))
    driver = await kiosk()
    await driver.session.asker.client.connected()
    for pauses in range(40):
        driver.session.submit("go")
        for _ in range(pauses):
            await asyncio.sleep(0)
        driver.session.interrupt()
        assert await driver.ended() == "interrupted"
