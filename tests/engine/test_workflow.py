"""Scripts in the real interpreter, with real subagents."""

import json
import re
import threading

import psutil
import pytest

from kiosk_tui.contracts.events import PermissionRequest
from kiosk_tui.contracts.records import Result
from kiosk_tui.demo.replies import Call, Failure, Reply, Say
from kiosk_tui.headless import doctor
from kiosk_tui.integrations import scripts
from kiosk_tui.tools import workflow_run
from tests.harness import sent, until, write


class Model:
    """The main conversation makes the call that it is handed; an agent shouts its task back."""

    def __init__(self):
        self.call, self.tasks, self.special, self.tools = None, [], {}, ""

    def __call__(self, request):
        texts = [block.get("text", "") for block in request["messages"][0]["content"]]
        task = next(text for text in texts if not text.startswith("<kiosk"))
        if task == "go":
            call, self.call = self.call, None
            return Reply(Say("Noted.") if call is None else Call("Workflow", call))
        self.tasks.append(task := task.split()[0])
        self.tools += json.dumps(request)
        return self.special.get(task) or Reply(Say(task.upper()))

    async def start(self, driver, **input):
        self.call = input
        await driver.say("go")
        return driver.of(Result)[-1].content[0]["text"]

    async def finish(self, driver, **input):
        """What the model hears of the run."""
        assert "Started" in await self.start(driver, **input)
        work = self.work(driver)
        await until(lambda: work.state != "running")
        await driver.ended()
        return next(text for text in reversed(self.notes()) if f"{work.id} {work.state}" in text)

    def work(self, driver):
        return [work for work in driver.session.background.board.works.values() if work.kind == "workflow"][
            -1
        ]

    def notes(self):
        messages = self.server.exchanges[-1].request["messages"]
        return [block.get("text", "") for message in messages for block in message["content"]]


@pytest.fixture
def model(serve):
    model = Model()
    model.server = serve(model)
    return model


async def test_a_script_orchestrates_agents_and_only_its_result_is_reported(model, kiosk):
    script = """# Survey it
phase("Find")
names = await agent("list", schema={"type": "array", "items": {"type": "string"}})
phase("Check")
pair = await parallel([agent("hidden"), lambda: agent("broken", label="The bad one")])
log("half", "way")
{"names": await pipeline(names + args, lambda name: agent(name), lambda said: said + "!"), "lost": pair[1]}"""
    model.special = {
        "list": Reply(Say("[1]")),
        "Restate": Reply(Say('Here:\n```json\n["a"]\n```')),
        "broken": Failure(400, "invalid_request_error", "No."),
    }
    driver = await kiosk()
    report = await model.finish(driver, script=script, args=["b"])
    assert '{"names": ["A!", "B!"], "lost": null}' in report and "The bad one failed" in report
    assert "HIDDEN" not in sent(model.server.exchanges[-1]) and "Workflow" not in model.tools
    (asked,) = driver.of(PermissionRequest)
    assert asked.target == "survey-it.py" and 'args: ["b"]' in asked.diff
    assert all(f"+{line}\n" in asked.diff for line in script.split("\n"))
    work = model.work(driver)
    assert work.doing == "Check · 4 done, 1 failed"
    assert "Find: 1 done\nCheck: 3 done, 1 failed" in work.detail and "half way" in work.detail


async def test_a_pattern_cannot_hold_kiosk_up(model, kiosk, monkeypatch):
    monkeypatch.setattr(workflow_run, "MATCH_SECONDS", 0.05)
    model.special = {"slow": Reply(Say(f'["{"a" * 60}!"]')), "Restate": Reply(Say('["aa"]'))}
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "pattern": "^(a|aa)+$",
        "items": {"$ref": "#"},
    }
    assert '["aa"]' in await model.finish(
        await kiosk(), script="await agent('slow', schema=args)", args=schema
    )


async def test_a_run_resumes_in_a_new_process_without_repeating_finished_agents(model, kiosk):
    script = 'import random\n[await agent(f"one {random.random()}"), '
    script += 'await agent("two"), await agent("two"), await agent("slow")]'
    model.special = {"slow": Reply(Say("never"), wait=(release := threading.Event()))}
    driver = await kiosk()
    id = re.search(r"wf_\w+", await model.start(driver, script=script))[0]
    await until(lambda: "slow" in model.tasks)
    assert "still running" in await model.start(driver, resumeFromRunId=id)
    workers = [child for child in psutil.Process().children() if child.name() == "monty"]
    assert workers
    driver = await kiosk()
    await until(lambda: not any(worker.is_running() for worker in workers))
    release.set()
    model.special = {}
    report = await model.finish(driver, resumeFromRunId=id)
    assert '["ONE", "TWO", "TWO", "SLOW"]' in report and "1 done, 3 reused" in report
    assert model.tasks == ["one", "two", "two", "slow", "slow"]


async def test_bad_calls_come_back_at_once_and_files_obey_the_read_rules(model, kiosk, root, home, capsys):
    write(root, "secret.py", "SECRET(")
    write(root, ".claude/workflows/old.js", "export const meta = {}")
    write(root, ".claude/workflows/both.py", "\ufeffx = 'project'\r\nx\r\n")
    write(home, ".claude/workflows/both.py", "'user'")
    write(home, ".claude/workflows/mine.py", "args")
    driver = await kiosk(disallowed=("Read(secret.py)",))
    for input, said in [
        ({"script": "x = 1\ny = = 2"}, "at line 2"),
        ({"name": "old"}, "JavaScript ones cannot run. Saved: both, mine"),
        ({"scriptPath": "secret.py"}, "Denied"),
        ({"scriptPath": "gone.py"}, "does not exist"),
        ({"resumeFromRunId": "../x"}, "no run"),
        ({}, "Give a script"),
    ]:
        assert said in await model.start(driver, **input)
    assert not driver.of(PermissionRequest) and "SECRET" not in sent(model.server.exchanges[-1])
    assert "project\n" in await model.finish(driver, name="Both")
    assert "given" in await model.finish(driver, name="mine", args="given")
    assert ["Workflow" in asked.verdict.reason for asked in driver.of(PermissionRequest)] == [True, True]
    doctor.main([], root)
    assert re.search(r"both +available.*\n.*old +not supported", capsys.readouterr().out)


async def test_a_script_is_confined(model, kiosk, root, monkeypatch):
    monkeypatch.setitem(scripts.LIMITS, "max_feed_duration_secs", 0.2)
    monkeypatch.setattr(workflow_run, "MAX_AGENTS", 1)
    driver = await kiosk(disallowed=("Agent(Plan)",))
    for script, said in [
        (f"\nopen({str(write(root, 'a.txt', 'x'))!r})", "at line 2: PermissionError"),
        ("while True: pass", "TimeoutError"),
        ("'a' * 10**9", "MemoryError"),
        ("await parallel(agent('a'), agent('b'))", "may have 1 agent"),
        ("await agent('a', type='Plan')", "A permission rule"),
        ("await agent('a', schema={'type': 'thing'})", "not a JSON Schema"),
        ("await agent('a', schema={'patternProperties': {}})", "cannot have patternProperties"),
    ]:
        assert said in await model.finish(driver, script=script)
        assert model.work(driver).state == "failed"
    assert not driver.session.background.running
