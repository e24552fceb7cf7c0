"""SIGKILL at seeded points of a busy conversation. KIOSK_FAULTS=all runs 200 of them."""

import json
import os
import random
import signal
import subprocess
import threading
from collections import Counter
from pathlib import Path

import pytest

from kiosk_tui.contracts import records
from kiosk_tui.contracts.events import Delta
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from tests.faults.apart import engine
from tests.harness import is_summary_request, sent, until, write

LONG, SHORT = "a long first line\n" + "body\n" * 3000, "short\n" + "body\n" * 3000
VERSIONS = {
    "plain": [LONG, SHORT],
    "linked": [LONG, SHORT],
    "agents": [LONG, SHORT],
    "deep/new": [None, "new\n" * 20_000],
}
# How often the conversation passes each kind of point, at least.
PASSES = {"journal": 65, "event": 79, "delta": 42, "spawn": 3, "sync": 9, "rename": 2, "in place": 2}
SAMPLE = [("in place", 2, 0), ("rename", 1, 0), ("spawn", 2, 0), ("journal", 44, 0)]


def points():
    """The kind of point, which pass of it, and the seconds by which the kill comes later."""
    if os.environ.get("KIOSK_FAULTS") != "all":
        return SAMPLE
    rng = random.Random(8)
    every = [(kind, number + 1, 0) for kind, passes in PASSES.items() for number in range(passes)]
    every.sort(key=lambda point: (PASSES[point[0]] > 10, rng.random()))  # the rare kinds are all kept
    late = [(kind, number, round(rng.uniform(0.001, 0.05), 4)) for kind, number, _ in rng.sample(every, 50)]
    return every[:150] + late


def shorten(name):
    return Call("Edit", {"file_path": name, "old_string": "a long first line", "new_string": "short"})


def busy_model():
    steps = {
        "first": [
            [Think("Where to start?"), Say("Editing."), shorten("plain"), shorten("linked")],
            [Call("Bash", {"command": "setsid sleep 100 & sleep 100", "run_in_background": True})],
            [Think("A helper."), Call("Agent", {"description": "help", "prompt": "errand"})],
        ],
        "errand": [[shorten("agents"), Call("Bash", {"command": "sleep 100 & echo started"})]],
        "second": [
            [Call("Write", {"file_path": "deep/new", "content": VERSIONS["deep/new"][1]})],
            [Call("Bash", {"command": "mkdir made"}), Call("Grep", {"pattern": "short"})],
        ],
    }

    def script(request):
        if is_summary_request(request):
            return Reply(Say("The summary."))
        blocks = [block for message in request["messages"] for block in message["content"]]
        prompt = [block["text"] for block in blocks if block.get("text") in (*steps, "resumed")][-1]
        if not steps.get(prompt):
            return Reply(Think("That is all."), Say(f"Done with {prompt}."))
        return Reply(*steps[prompt].pop(0), chunk=8000 if prompt == "second" else 16)

    return script


async def live(witness, kind, number, delay):
    passes, real_write = Counter(), os.write

    def point(here, first=lambda: None):
        passes[here] += 1
        if (here, passes[here]) != (kind, number):
            return
        if delay:
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()
        else:
            first()
            os.kill(os.getpid(), signal.SIGKILL)

    def torn(descriptor, data):
        if data.startswith(b'{"type"'):
            point(
                "journal", lambda: real_write(descriptor, data[: random.Random(number).randint(0, len(data))])
            )
        return real_write(descriptor, data)

    def spawn(self, arguments, real=subprocess.Popen.__init__, **options):
        real(self, arguments, **options)
        if arguments[0] == "bash":
            point("spawn")

    def rename(self, target, real=Path.replace):
        if target.is_relative_to(Path.cwd()):
            point("rename")
        return real(self, target)

    def opened(self, mode="r", *rest, real=Path.open, **options):
        file = real(self, mode, *rest, **options)
        if mode == "r+b":
            point("in place", lambda: real_write(file.fileno(), SHORT[:99].encode()))
        return file

    os.write, subprocess.Popen.__init__, Path.replace, Path.open = torn, spawn, rename, opened
    os.fsync = lambda descriptor: point("sync")
    async with engine() as driver:
        conversation, log = driver.workbench.conversation, os.open(witness, os.O_WRONLY)

        def emit(event, real=conversation.emit):
            if isinstance(event, records.Record) and conversation.journal.stored:
                real_write(log, f"{event.n} {type(event).__name__}\n".encode())
            point("delta" if isinstance(event, Delta) else "event")
            real(event)

        conversation.emit = emit
        await driver.say("first")
        await driver.command("/compact")
        await driver.say("second")
        await until(lambda: not delay)
        return passes


@pytest.mark.parametrize("point", points(), ids=str)
async def test_a_killed_kiosk_leaves_nothing_broken_and_resumes(serve, apart, kiosk, root, tmp_path, point):
    for name in ("plain", "linked", "agents"):
        write(root, name, LONG)
    for name in ("linked", "agents"):
        (root / f"{name}.twin").hardlink_to(root / name)
    server, witness = serve(busy_model()), write(tmp_path, "witness", "")
    assert apart(server, live, witness, *point) is None, "it never came to that point"
    assert apart.process.exitcode == -signal.SIGKILL
    await until(lambda: not apart.left_behind())

    finished = witness.read_text().splitlines()
    driver = await kiosk(latest=bool(finished))
    stored = [event for event in driver.replayed if isinstance(event, records.Record)]
    assert set(finished) <= {f"{record.n} {type(record).__name__}" for record in stored}
    assert await driver.say("resumed") == "done"
    assert not driver.of(records.CallStart), "a call ran again by itself"
    request = sent(server.exchanges[-1])
    for record in reversed(stored):
        if isinstance(record, records.Compaction):
            break
        if isinstance(record, records.Prompt | records.Reply | records.Result):
            blocks = getattr(record, "content", None) or [{"text": record.text}]
            assert all(
                json.dumps(block["text"], ensure_ascii=False) in request
                for block in blocks
                if "text" in block
            )

    files = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}
    for name, versions in VERSIONS.items():
        whole = files.pop(name, None) in versions
        assert whole, f"{name} is half-written"
    assert sorted(files) == ["agents.twin", "linked.twin"]
    assert all((root / name).samefile(root / name.removesuffix(".twin")) for name in files)
