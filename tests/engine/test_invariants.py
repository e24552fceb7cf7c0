"""The four invariants, over seeded runs of turns, interrupts, crashes, reloads and resumes."""

import asyncio
import itertools
import json
import random
import shutil

import pytest

from kiosk_tui.contracts.events import Answer, PermissionRequest, TurnEnded
from kiosk_tui.contracts.records import CallStart, Prompt, Result
from kiosk_tui.contracts.records import Reply as Stored
from kiosk_tui.demo.replies import Call, Failure, Reply, Say, Think
from tests.harness import Driver, extends, sent, write


def random_model(rng):
    numbers = itertools.count()

    def call():
        n = next(numbers)
        return rng.choice(
            [
                Call("Read", {"file_path": rng.choice(["notes.txt", "db/a.sql", "absent"])}),
                Call("Write", {"file_path": f"{rng.choice(['out', 'db'])}/made{n}", "content": "x"}),
                Call("Bash", {"command": f"touch out/made{n}"}),
                Call("Bash", "{broken"),
            ]
        )

    def script(request):
        if rng.random() < 0.08:
            return Failure(529, "overloaded_error", "busy", {"retry-after-ms": "1"})
        parts = [Think(f"thought {next(numbers)}")] * rng.randrange(2)
        parts += [Say(rng.choice(["", "Some words. " * 5]))] * rng.randrange(2)
        parts += [call() for _ in range(rng.choice([0, 0, 1, 3]))]
        return Reply(*parts, stop_reason=rng.choice([None] * 8 + ["max_tokens", "refusal"]))

    return script


class Unruly(Driver):
    """Answers at random, and presses Esc after some number of events."""

    def __init__(self, root, rng, **options):
        super().__init__(root, answer=None, **options)
        self.rng, self.root, self.fuse, self.allowed = rng, root, -1, set()

    def _receive(self, event):
        self.events.append(event)
        self.fuse -= 1
        if self.fuse == 0:
            asyncio.get_running_loop().call_soon(self.session.interrupt)
        if isinstance(event, PermissionRequest):
            name = event.target.rpartition("/")[2]
            assert not list(self.root.rglob(name)), "it acted before the verdict"
            allow = self.rng.random() < 0.6
            self.allowed |= {name} if allow else set()
            event.answer.set_result(Answer(allow, reason=self.rng.choice(["", "not that"])))


@pytest.fixture
def project(root):
    write(root, "notes.txt", "some notes\n")
    write(root, "db/a.sql", "select 1;\n")
    write(root, "out/keep", "")
    write(root, ".claude/rules/db.md", "---\npaths: db/**\n---\nA rule.\n")
    return root


async def live(rng, project, steps):
    """Returns every event, the names that the user allowed, and the messages that they typed."""
    events, allowed, typed = [], set(), []
    for run in range(3):
        driver = await Unruly(project, rng, latest=bool(run)).open()
        for step in range(steps):
            if rng.random() < 0.3:
                write(project, "CLAUDE.md", f"Instructions {rng.randrange(3)}")
            driver.fuse = rng.randrange(1, 30) if step and rng.random() < 0.5 else -1
            for _ in range(rng.choice([1, 1, 2])):
                typed.append(f"message {len(typed)}.")
                driver.session.submit(typed[-1])
            await driver.ended()
        driver.fuse = -1
        await driver.workbench.close()
        events += driver.events
        allowed |= driver.allowed
    return events, allowed, typed


@pytest.mark.parametrize("seed", range(6))
async def test_requests_are_valid_and_extend_the_last_answered_one(serve, project, seed):
    server = serve(random_model(random.Random(seed)))
    events, _, _ = await live(random.Random(seed), project, 8)
    assert {"done", "interrupted"} <= {event.ending for event in events if isinstance(event, TurnEnded)}
    stored = {event.id for event in events if isinstance(event, Stored)}
    answered = None
    for exchange in server.exchanges:
        assert answered is None or extends(answered, exchange)
        answered = exchange if exchange.message_id in stored else answered
    assert answered and not server.refusals


@pytest.mark.parametrize("seed", range(6, 10))
async def test_nothing_acts_without_a_verdict_and_no_message_is_lost(serve, project, seed):
    serve(random_model(random.Random(seed)))
    events, allowed, typed = await live(random.Random(seed), project, 8)
    made = {path.name for path in project.rglob("made*")}
    assert made and made <= allowed
    started = {event.call_id for event in events if isinstance(event, CallStart)}
    assert {
        event.call_id for event in events if isinstance(event, Result) and event.status == "ok"
    } <= started
    kept = [event.text for event in events if isinstance(event, Prompt)]
    handed_back = [text for event in events if isinstance(event, TurnEnded) for text in event.unsent]
    assert sorted(kept + handed_back) == sorted(typed)


async def test_a_change_finds_its_own_call_in_the_journal(serve, kiosk):
    server = serve(
        [Reply(Call("Bash", {"command": "tail -n 1 ~/.local/share/kiosk/*/*/*/*/journal.jsonl; touch x"}))]
    )
    await (await kiosk()).say("go")
    assert "CallStart" in sent(server.exchanges[1])


@pytest.mark.parametrize("seed", range(10, 13))
async def test_a_crash_at_any_byte_resumes_with_every_finished_message(serve, kiosk, project, seed):
    rng = random.Random(seed)
    script = [random_model(random.Random(seed))]
    server = serve(lambda request: script[0](request))
    await live(rng, project, 3)
    script[0] = lambda request: Reply(Say("ok"))
    journal = (await kiosk(latest=True)).workbench.conversation.journal
    whole = journal.path.read_bytes()
    for attempt in range(12):
        left = whole[: rng.randrange(whole.index(b'"Reply"'), len(whole))]
        copy = shutil.copytree(journal.folder, journal.folder.with_name(f"crash{attempt:02}"))
        (copy / "journal.jsonl").write_bytes(left)
        driver = await kiosk(resume=copy.name)
        assert await driver.say("go on") == "done"
        assert not driver.of(CallStart), "a call ran again by itself"
        request = sent(server.exchanges[-1])
        for record in map(json.loads, left.split(b"\n")[:-1]):
            blocks = record.get("content", []) + [record] * (record["type"] == "Prompt")
            assert all(
                json.dumps(block["text"], ensure_ascii=False) in request
                for block in blocks
                if "text" in block
            )
