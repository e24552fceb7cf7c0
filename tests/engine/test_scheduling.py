"""Scheduled prompts through the engine, on a clock that the test moves."""

import asyncio
import json
import threading
import time
from datetime import UTC, datetime

import pytest

from kiosk_tui.commands.registry import COMMANDS
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import PermissionRequest
from kiosk_tui.contracts.records import Attachment, Prompt
from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.engine import scheduler
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.store.history import find_conversation
from kiosk_tui.store.jobs import next_firing
from tests.harness import Driver, assert_cache_held, results, sent, until, write

DAY = 86400


class Clock:
    def __init__(self):
        self.now, self.sleepers = datetime(2030, 3, 4, 9, 1).timestamp(), 0
        self._moved = asyncio.Event()

    def time(self):
        return self.now

    async def sleep(self, seconds):
        end, self.sleepers = self.now + seconds, self.sleepers + 1
        try:
            while self.now < end:
                await self._moved.wait()
        finally:
            self.sleepers -= 1

    async def advance(self, seconds, *drivers):
        """Returns when the drivers have done all that fell due."""
        await asyncio.sleep(0)
        self.now += seconds
        self._moved.set()
        self._moved.clear()
        await until(lambda: self._asleep_or_done(drivers))

    def _asleep_or_done(self, drivers):
        return all(
            not driver.session.busy and all(job.due > self.now for job in driver.workbench.scheduler.jobs())
            for driver in drivers
        )


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(scheduler, "Clock", clock := Clock())
    return clock


def create(cron, prompt, **more):
    return Call("CronCreate", {"cron": cron, "prompt": prompt, **more})


def firings(driver):
    return driver.notices().count("Scheduled by")


async def test_a_job_fires_between_turns_once_for_all_it_missed_until_it_expires(serve, kiosk, clock):
    slow = threading.Event()
    script = [Reply(create("*/5 * * * *", "check CI")), Reply(Say("Set.")), Reply(Say("Hm."), wait=slow)]
    server = serve(script)
    driver = await kiosk()
    assert not clock.sleepers
    await driver.say("watch CI")
    assert "next 2030-03-04 09:05" in results(server.exchanges[1])[0]

    driver.session.submit("think hard")
    await until(lambda: len(server.exchanges) == 3)
    await clock.advance(3600)
    await asyncio.sleep(0)
    assert not firings(driver)
    slow.set()
    await clock.advance(0, driver)
    assert firings(driver) == 1 and len(server.exchanges) == 4 and len(driver.of(Prompt)) == 2
    assert "not the user speaking" in sent(server.exchanges[3])

    driver = await kiosk(latest=True)
    assert "1 scheduled prompt will run here" in driver.notices()
    await clock.advance(DAY, driver)
    assert len(server.exchanges) == 5
    assert_cache_held(server)
    await clock.advance(7 * DAY, driver)
    assert "Expired after 7 days: check CI" in driver.notices()
    assert len(server.exchanges) == 5 and not clock.sleepers


async def test_the_models_prompt_has_only_the_models_rights(serve, kiosk, clock, root, home):
    write(root, ".claude/skills/deploy/SKILL.md", "---\ndisable-model-invocation: true\n---\nSHIP IT")
    write(root, "notes.txt", "inside")
    secret = write(home, "diary.txt", "outside")
    prompts = ["/clear", f"/deploy @notes.txt @{secret}"]
    server = serve([Reply(*(create("2 9 * * *", text, recurring=False) for text in prompts))])
    driver = await kiosk()
    await driver.say("go")
    await clock.advance(60, driver)
    assert firings(driver) == 2 and [each.label for each in driver.of(Attachment)] == ["notes.txt"]
    assert "SHIP IT" not in sent(server.exchanges[-1]) and not clock.sleepers
    assert_cache_held(server)

    await driver.command(f"/loop 90m /deploy @{secret}")
    await clock.advance(0, driver)
    assert "SHIP IT" in sent(server.exchanges[-1]) and driver.of(Attachment)[-1].label == "~/diary.txt"
    assert driver.workbench.scheduler.jobs()[0].due == clock.now + 90 * 60


async def test_a_durable_job_is_approved_kept_outside_and_fires_in_one_kiosk(serve, kiosk, clock, root):
    serve([Reply(create("0 * * * *", "hourly", durable=True))])
    first = await kiosk()
    await first.say("go")
    assert len(first.of(PermissionRequest)) == 1 and not list(root.iterdir())
    first.workbench.scheduler.at("30 9 * * *", "own", recurring=False, durable=False)
    copy = await Driver(root).open(find_conversation(root, ""))
    try:
        assert [job.prompt for job in copy.workbench.scheduler.jobs()] == ["hourly"]
        await clock.advance(3600, first, copy)
        assert (first.notices() + copy.notices()).count(": hourly") == 1
    finally:
        await copy.workbench.close()

    fresh = await kiosk()
    await clock.advance(3600, fresh)
    assert firings(fresh) == 1 and fresh.workbench.conversation.journal.stored

    headless = Workbench(Options(root=root), attended=False)
    await fresh.workbench.close()
    await headless.load()
    await headless.open(lambda event: None)
    await asyncio.sleep(0)
    assert headless.scheduler.jobs() and not clock.sleepers
    fresh.workbench, kept = headless, fresh.workbench
    with pytest.raises(KioskError, match="With -p"):
        await COMMANDS["loop"].run(fresh, "5m hi")
    fresh.workbench = kept
    await headless.close()


async def test_a_self_paced_loop_goes_on_while_the_model_asks(serve, kiosk, clock, root):
    def again(prompt, seconds):
        call = Call("ScheduleWakeup", {"delaySeconds": seconds, "reason": "waiting", "prompt": prompt})
        return [Reply(call), Reply(Say("Later."))]

    stop = Reply(Call("ScheduleWakeup", {}), Call("ScheduleWakeup", {"stop": True}))
    serve([*again("tidy", 5), *again("something else", 1e9), *again("more", 60), stop])
    driver = await kiosk()
    await driver.command("/loop tidy")
    for seconds in (0, 60, 3600):
        await clock.advance(seconds, driver)
    assert [line.split(",")[0] for line in driver.notices().splitlines() if "Scheduled" in line] == [
        "Scheduled by you",
        "Scheduled by you",
        "Scheduled by the model",
    ]
    await driver.say("enough")
    assert driver.statuses()[-2:] == ["error", "ok"] and not driver.workbench.scheduler.jobs()

    write(root, ".claude/loop.md", "Sweep up.")
    await driver.command("/loop")
    await clock.advance(0, driver)
    assert driver.of(Attachment)[0].label == ".claude/loop.md" and not clock.sleepers


async def test_jobs_are_listed_cancelled_and_limited(serve, kiosk, clock):
    bad = [create(cron, "x") for cron in ("* * * *", "61 * * * *", "0 0 30 2 *", "0 0 1 1 *")]
    server = serve([Reply(*bad, create("* * * * *", " "), Call("CronDelete", {"id": "nope"}))])
    driver = await kiosk()
    await driver.say("go")
    assert driver.statuses() == ["error"] * 6 and "Bad minute" in results(server.exchanges[1])[1]
    for text, problem in (("5m /clear", "built-in"), ("5m /nope", "no command"), ("8d hi", "7 days")):
        with pytest.raises(KioskError, match=problem):
            await driver.command(f"/loop {text}")

    jobs = driver.workbench.scheduler
    ids = [jobs.at("0 12 * * *", f"job {n}", True, False).id for n in range(scheduler.MAX_JOBS)]
    with pytest.raises(KioskError, match="limit"):
        await driver.command("/loop 1h one more")
    server = serve([Reply(Call("CronDelete", {"id": ids[0]}), Call("CronList", {}))])
    driver = await kiosk(latest=True)
    await driver.say("drop the first")
    listed = results(server.exchanges[1])[1]
    assert ids[0] not in listed and ids[1] in listed
    driver.choice = 1
    await driver.command("/cron")
    assert f"Cancelled {ids[1]}" in driver.notices()
    await driver.command("/cron cancel all")
    assert "Nothing is scheduled" in await driver.command("/loop stop")
    await driver.command("/loop look at the logs every 30 seconds")
    await clock.advance(0, driver)
    assert "Scheduled by you, every 1 minute: look at the logs" in driver.notices()


async def test_a_loop_that_the_user_stops_leaves_them_a_minute(serve, kiosk, clock):
    server = serve([Reply(Say("Hm."), fault="silence")])
    driver = await kiosk()
    await driver.command("/loop 1m look", wait=False)
    await until(lambda: server.exchanges)
    clock.now += 300
    driver.session.interrupt()
    await until(lambda: clock.sleepers)
    assert firings(driver) == 1
    await clock.advance(60, driver)
    assert firings(driver) == 2


async def test_a_hook_can_keep_a_scheduled_prompt_back(serve, kiosk, clock, home):
    hook = {"hooks": [{"type": "command", "command": "echo not now >&2; exit 2"}]}
    write(home, ".claude/settings.json", json.dumps({"hooks": {"UserPromptSubmit": [hook]}}))
    server = serve([])
    driver = await kiosk()
    await driver.command("/loop 5m look")
    await clock.advance(0, driver)
    assert "not now" in driver.notices() and not server.exchanges


def test_times_are_local_and_never_in_the_past_when_the_clocks_go_back(monkeypatch):
    def utc(hour, minute, day=3):
        return int(datetime(2030, 11, day, hour, minute, tzinfo=UTC).timestamp())

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        daily, in_second_one_oclock = (
            next_firing("30 1 * * *", utc(5, 30)),
            next_firing("*/5 * * * *", utc(6, 12)),
        )
    time.tzset()
    assert daily == utc(6, 30, day=4) and in_second_one_oclock == utc(6, 15)
