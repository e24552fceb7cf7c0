"""Pins, drops, changes of model, side questions and what they cost."""

import contextlib
import json
import random
import threading
import time

import pytest

from kiosk_tui.context.items import items_of
from kiosk_tui.context.ledger import UNEXPLAINED
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Delta
from kiosk_tui.contracts.records import Compaction, Prompt, Rebuild, Result
from kiosk_tui.contracts.records import Reply as Stored
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from kiosk_tui.project.saved import save_setting
from kiosk_tui.store.history import find_conversation
from tests.harness import assert_cache_held, extends, is_summary_request, sent, until, write

READ = Call("Read", {"file_path": "a.txt"})


def thinking(request):
    return Reply(Think("Hm."), Say("Answer."))


def causes(driver):
    return [miss.cause for miss in driver.workbench.conversation.ledger.misses]


async def test_a_drop_frees_what_it_quoted_and_a_restore_brings_the_bytes_back(serve, kiosk, root):
    write(root, "a.txt", "SECRET words\n" * 500)
    server = serve([Reply(Think("One."), READ), Reply(Think("Two."), Say("Read."))])
    driver = await kiosk()
    await driver.say("go")
    id, used = driver.of(Result)[0].n, driver.window.used
    assert "frees 3" in (quoted := await driver.command(f"/drop {id}")) and "$" in quoted
    assert 3000 < used - driver.window.used < 4000
    await driver.say("next")
    assert ["SECRET" in (text := sent(server.exchanges[-1])), "One." in text, "Two." in text] == [
        False,
        True,
        False,
    ]
    await driver.command(f"/restore {id}")
    await driver.say("again")
    assert (
        server.exchanges[-1].request["messages"][2]["content"][0]["content"] == driver.of(Result)[0].content
    )
    assert causes(driver) == ["you dropped 1 item"], "the restored start was still in the cache"


async def test_a_reload_a_new_tool_set_and_a_drop_leave_no_lasting_refusal(serve, kiosk, root):
    write(root, "a.txt", "text")
    server = serve([Reply(Think("One."), READ), *[thinking(None)] * 5])
    await (await kiosk()).say("go")
    write(root, "CLAUDE.md", "NEW")
    driver = await kiosk(latest=True)
    await driver.say("reloaded")
    assert_cache_held(server)
    tool, result = (
        next(item for item in driver.window if item.label.startswith(name)) for name in ("Glob", "Read a")
    )
    for item in (tool, result):
        await driver.command(f"/drop {item.id}")
        assert await driver.say("dropped") == "done"
    assert "Glob" not in [tool["name"] for tool in server.exchanges[-1].request["tools"]]


async def test_a_dropped_instruction_file_stays_out_until_restored(serve, kiosk, root):
    write(root, "CLAUDE.md", "OLD")
    server = serve(thinking)
    driver = await kiosk()
    await driver.say("go")
    id = next(item.id for item in driver.window if item.kind == "instruction")
    await driver.command(f"/drop {id}")
    write(root, "CLAUDE.md", "NEW")
    await driver.say("next")
    assert "OLD" not in sent(server.exchanges[-1]) and "NEW" not in sent(server.exchanges[-1])
    await driver.command(f"/restore {id}")
    await driver.say("again")
    assert "NEW" in sent(server.exchanges[-1])


async def test_changes_made_while_the_model_writes_wait_behind_its_reply(serve, kiosk, root):
    go_on = threading.Event()
    write(root, "CLAUDE.md", "OLD")
    server = serve(
        [thinking(None), Reply(Think("Slow."), Call("Bash", {"command": "pwd"}), after=1, wait=go_on)]
    )
    driver = await kiosk()
    await driver.say("first")
    write(root, "CLAUDE.md", "SENT")
    driver.events.clear()
    driver.session.submit("second")
    await until(lambda: driver.of(Delta))
    write(root, "CLAUDE.md", "LATE")
    driver.session.briefing.sync()
    assert "Done." in await driver.command("/btw what now?", wait=False)
    go_on.set()
    assert await driver.ended() == "done"
    assert "LATE" in json.dumps(server.exchanges[-1].request["messages"][-1]) and "Slow." in sent(
        server.exchanges[-1]
    )
    assert extends(server.exchanges[1], server.exchanges[-1]) and "what now?" not in sent(
        server.exchanges[-1]
    )


async def test_side_questions_recaps_modes_and_effort_keep_the_cache(serve, kiosk):
    server = serve(thinking)
    driver = await kiosk()
    await driver.say("go")
    assert await driver.command("/btw why?") == "btw: why?\nAnswer."
    assert await driver.command("/recap") == "Recap\nAnswer."
    assert all(exchange.usage["cache_read_input_tokens"] for exchange in server.exchanges[1:])
    driver.session.gate.set_mode("plan")
    assert "the cache holds" in await driver.command("/effort low")
    await driver.say("next")
    driver = await kiosk(latest=True)
    await driver.say("resumed")
    last = server.exchanges[-1]
    assert {"role": "system", "content": [], "output_config": {"effort": "low"}} in last.request["messages"]
    assert "why?" not in sent(last) and causes(driver) == []
    assert await driver.command("/btw") == "btw: why?\nAnswer."


@pytest.mark.parametrize(
    ("model", "command", "cause", "shows"),
    [
        ("sonnet", "/model opus", "the model changed", "claude-opus-5-6"),
        ("sonnet-5", "/effort low", "the effort changed", '"effort": "low"'),
        ("opus-5", "/fast", "fast mode was turned on", '"speed": "fast"'),
        ("sonnet", "/config outputStyle=explanatory", "the output style changed", "# Style"),
    ],
)
async def test_a_change_that_costs_the_cache_asks_first_and_is_named(
    serve, kiosk, model, command, cause, shows
):
    server = serve(thinking)
    driver = await kiosk(model=model)
    await driver.say("go " * 2000)
    driver.agrees = False
    assert "The cache is warm" in (asked := await driver.command(command)) and "$0.0" in asked
    await driver.say("unchanged")
    assert causes(driver) == [] and shows not in json.dumps(server.exchanges[-1].request)
    driver.agrees = True
    await driver.command(command)
    driver = await kiosk(latest=True)
    await driver.say("changed")
    assert causes(driver) == [cause] and shows in json.dumps(server.exchanges[-1].request)


@pytest.mark.parametrize(("setting", "hours"), [(None, [0, 0, 1, 1]), ("5m", [0] * 4), ("1h", [1] * 4)])
async def test_the_cache_lives_an_hour_once_it_has_expired(serve, kiosk, monkeypatch, setting, hours):
    real, later = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + later[0])
    save_setting("cache_ttl", setting)
    server = serve(thinking, clock=time.time)
    driver = await kiosk()
    for pause in (0, 400, 0, 400):
        later[0] += pause
        await driver.say("go")
    assert [int(b'"ttl":"1h"' in exchange.raw) for exchange in server.exchanges] == hours
    assert causes(driver) == ["the cache had expired"] * {None: 1, "5m": 2, "1h": 0}[setting]


async def test_usage_reports_the_bill_the_cache_and_the_day(serve, kiosk):
    server = serve(thinking)
    driver = await kiosk()
    await driver.say("go " * 50_000)
    await driver.command("/btw " + "why " * 20_000)
    await driver.command("/model haiku")
    await driver.say("again")
    report = await driver.command("/cost")
    sonnet = [exchange.usage for exchange in server.exchanges[:2]]
    prices = {"input_tokens": 2, "cache_creation_input_tokens": 2.5, "cache_read_input_tokens": 0.1}
    expected = sum(usage[name] * price for usage in sonnet for name, price in prices.items()) / 1e6
    assert driver.workbench.conversation.ledger.bill.accounts["claude-sonnet-5-6"].cost == pytest.approx(
        expected, abs=0.002
    )
    lines = [" ".join(line.split()) for line in report.split("\n")]
    assert any(
        line.startswith("Prompt cache (main) 0% from cache") and "1 miss · warm" in line for line in lines
    )
    assert any(line.endswith("because the model changed") for line in lines)
    assert any(line.startswith("side question") and line.endswith("over 10%") for line in lines)


async def test_an_unknown_price_is_never_zero(serve, kiosk):
    serve(thinking)
    driver = await kiosk()
    await driver.say("go")
    usage = {"input_tokens": 10, "output_tokens": 5}
    driver.workbench.conversation.record(
        Stored(id="", model="qwen", content=[], stop_reason="", usage=usage, seconds=0)
    )
    report = await driver.command("/usage w")
    assert "price unknown for 2 requests" in report and "1 request of unknown price" in report


async def test_the_spending_limit_is_never_passed(serve, kiosk, root):
    write(root, "a.txt", "some words\n" * 1500)
    server = serve(lambda request: Reply(READ))
    driver = await kiosk(max_budget_usd=0.15)
    assert await driver.say("go") == "max_budget_usd"
    await (ledger := driver.workbench.conversation.ledger).load_prices()
    assert 0.1 < ledger.bill.cost <= 0.15 and server.exchanges[-1].request["max_tokens"] < 5000
    await driver.command("/clear")
    await driver.say("a new conversation does not start the count again")
    assert ledger.bill.cost + driver.workbench.conversation.ledger.bill.cost <= 0.15


async def test_clear_names_the_old_conversation(serve, kiosk, root):
    serve([])
    driver = await kiosk()
    await driver.say("go")
    old = driver.workbench.conversation.journal.id
    await driver.command("/new Payment work")
    assert find_conversation(root, "payment work").id == old != driver.workbench.conversation.journal.id


@pytest.mark.parametrize("seed", range(5))
async def test_whatever_happens_every_miss_is_named_and_every_original_can_be_recalled(
    serve, kiosk, root, seed
):
    rng, model_rng = random.Random(seed), random.Random(seed)
    write(root, "a.txt", "some words in a file\n" * 900)
    save_setting("autocompact", "120k")

    def script(request):
        if is_summary_request(request):
            return Reply(Think("Hm."), Say("HANDOVER"))
        calls = [READ] * 6 + [Call("Bash", {"command": "seq 20000"}), Call("Compact", {})]
        return Reply(
            Think("Hm."),
            Say("Words."),
            *model_rng.choices(calls, k=model_rng.choice([0, 0, 2, 5])),
            chunk=999,
        )

    server = serve(script)
    driver, events = await kiosk(), []
    await driver.say("start")
    for step in range(45):
        item = rng.choice(
            [item for item in driver.window if rng.random() < 0.7 or item.state] or driver.window.items
        )
        commands = [f"/{verb} {item.id}" for verb in ("pin", "drop", "drop", "restore", "unpin")]
        commands += ["/compact", "/compact briefly", "/summary undo", "/summary edit EDITED", "/recap"]
        commands += [
            f"/model {rng.choice(['opus', 'sonnet', 'sonnet-5'])}",
            f"/effort {rng.choice(['low', 'high'])}",
        ]
        match rng.choice(["turn", "turn", "interrupt", "reload", "command", "command", "command", "resume"]):
            case "turn":
                assert await driver.say(f"message {step}") == "done"
            case "interrupt":
                driver.session.submit(f"message {step}")
                enough = len(driver.events) + rng.randrange(20)
                await until(lambda: len(driver.events) > enough or not driver.session.busy)  # noqa: B023
                driver.session.interrupt()
                await driver.ended()
            case "reload":
                write(root, "CLAUDE.md", f"Instructions {step}")
            case "command":
                with contextlib.suppress(KioskError):  # not every command fits every moment
                    await driver.command(rng.choice(commands))
            case "resume":
                events += driver.events
                before = [item.data for item in driver.window if item.kind != "instruction"]
                driver = await kiosk(latest=True)
                assert [item.data for item in driver.window if item.kind != "instruction"] == before
        assert driver.window.used == sum(item.tokens for item in driver.window)
    events += driver.events
    assert {Rebuild, Compaction} <= set(map(type, events)) and not server.refusals
    assert causes(driver) and UNEXPLAINED not in causes(driver)
    archive = driver.session.toolbox.get("Recall").archive
    for record in events:
        if isinstance(record, Result):
            assert archive.fetch(str(record.n)) == record.content
        elif isinstance(record, Prompt | Stored):
            assert all(archive.fetch(item.id)[0]["text"] == item.text for item in items_of(record))


async def test_what_was_dropped_stays_out_of_rewinds_compactions_and_searches(serve, kiosk, root):
    write(root, "a.txt", "SECRET " * 100), write(root, "CLAUDE.md", "UNWANTED")
    search = Reply(Call("Recall", {"query": "secret"}))
    server = serve([Reply(READ), *[Reply(Say("ok"))] * 4, search])
    driver = await kiosk()
    await driver.say("read it")
    await driver.say("second")
    ids = [item.id for item in driver.window if item.label in ("Read a.txt", "CLAUDE.md", "Glob")]
    await driver.command(f"/drop {' '.join(ids)}")
    await driver.command("/rewind 1 conversation")
    await driver.say("third")
    await driver.command("/compact all")
    await driver.command("/config outputStyle=concise")
    await driver.say("fourth")
    assert len(server.exchanges) == 7
    for exchange in server.exchanges[3:]:
        assert not any(word in exchange.raw for word in (b"SECRET", b"UNWANTED", b'"name":"Glob"'))


async def test_a_rewind_to_before_a_change_of_model_leaves_side_requests_valid(serve, kiosk):
    serve(thinking)
    driver = await kiosk()
    for step in ("one", "/effort low", "two", "three", "/model sonnet-4-6", "four", "/rewind 2 conversation"):
        await (driver.command(step) if step.startswith("/") else driver.say(step))
    assert "Answer." in await driver.command("/recap")
